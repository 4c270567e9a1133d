"""The report's pictures, each as the source of an <img>."""

import numpy as np
import pandas as pd

from spillover.core.pages import chart
from spillover.monitoring.promotion.comparison import mean_of, weights_of
from spillover.monitoring.validation.performance import outline
from spillover.monitoring.validation.rows import MODEL

POINTS = 300
SIZE = 3.6, 3.3
GUIDE = {"color": "#9aa5b1", "linestyle": ":", "linewidth": 1}


def curves(test: pd.DataFrame, selected: str) -> dict[str, str]:
    from sklearn.metrics import precision_recall_curve, roc_curve

    others = [
        name.removeprefix(MODEL) for name in test if name.startswith(MODEL) and name != MODEL + selected
    ]
    styles = {selected: {"linewidth": 2, "zorder": 3}} | {name: {"linewidth": 0.9} for name in others}
    with chart(*SIZE) as roc:
        for name, style in styles.items():
            false, true, _ = roc_curve(test["default"], test[MODEL + name], sample_weight=weights_of(test))
            roc.axes.plot(_thinned(false), _thinned(true), label=name, **style)
        roc.axes.plot([0, 1], [0, 1], **GUIDE)
        roc.axes.set(title="ROC", xlabel="Share of good loans declined", ylabel="Share of defaults caught")
        roc.axes.legend(loc="lower right")
    with chart(*SIZE) as recalled:
        for name, style in styles.items():
            precision, recall, _ = precision_recall_curve(
                test["default"], test[MODEL + name], sample_weight=weights_of(test), drop_intermediate=True
            )
            recalled.axes.plot(_thinned(recall[:-1]), _thinned(precision[:-1]), **style)
        recalled.axes.axhline(mean_of(test, "default"), **GUIDE)
        recalled.axes.set(
            title="Precision-recall",
            xlabel="Share of defaults caught",
            ylabel="Default rate of the declined",
            ylim=(0, 1.02),
        )
    return {"ROC curves": roc.source, "Precision-recall curves": recalled.source, "Calibration": _fit(test)}


def _fit(test: pd.DataFrame) -> str:
    tenth = np.ceil(test["pd"].rank(pct=True) * 10)
    bins = [outline(inside) for _, inside in test.groupby(tenth)]
    pds, rates, ends = (
        np.array([found[key] for found in bins]) for key in ("mean_pd", "rate", "rate_interval")
    )
    with chart(*SIZE) as drawn:
        drawn.axes.errorbar(
            pds, rates, abs(ends.T - rates), fmt="o", markersize=3.5, linewidth=0.9, clip_on=False
        )
        top = max(pds.max(), ends.max(), 0.05)
        drawn.axes.plot([0, top], [0, top], **GUIDE)
        drawn.axes.set(
            title="Calibration, by tenth of PD", xlabel="Mean PD (square-root scale)", ylabel="Default rate"
        )
        # Most tenths have a small PD, and a logarithm would have no place for a rate of zero.
        for scale in (drawn.axes.set_xscale, drawn.axes.set_yscale):
            scale("function", functions=(lambda rate: np.sqrt(np.maximum(rate, 0)), np.square))
        ticks = [tick for tick in (0, 0.01, 0.05, 0.15, 0.3, 0.6, 1) if tick <= top]
        drawn.axes.set(xticks=ticks, yticks=ticks, xlim=(0, 1.05 * top), ylim=(0, 1.05 * top))
        for axis in (drawn.axes.xaxis, drawn.axes.yaxis):
            axis.set_major_formatter("{x:.0%}")
    return drawn.source


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[np.unique(np.linspace(0, len(values) - 1, POINTS).astype(int))]
