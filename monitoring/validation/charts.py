"""How PDs rank and fit their outcomes, for the validation report and the Models screen.

Each chart takes rows with `default`, and `models`: by each model's name, the column that has its PDs.
"""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd

from spillover.core.charts import COLOURS, INK, Spec, category, chart, guide, layer, number, series
from spillover.monitoring.promotion.comparison import mean_of, weights_of
from spillover.monitoring.validation.performance import rate_interval

POINTS = 200
SIDE = 230
SHARE = {"domain": [0, 1]}
# Without `order`, the points would be joined from left to right.
LINE = {"type": "line", "order": False, "strokeWidth": 1.5}
ROOT_TICKS = [0, 0.01, 0.05, 0.15, 0.3, 0.6, 1]


def roc(rows: pd.DataFrame, models: Mapping[str, str], portfolio: bool) -> Spec:
    from sklearn.metrics import roc_curve

    curves = {
        name: roc_curve(rows["default"], rows[column], sample_weight=weights_of(rows))[:2]
        for name, column in models.items()
    }
    goods = "sound borrowers flagged" if portfolio else "good loans declined"
    x, y = _share("x", f"Share of {goods}"), _share("y", "Share of defaults caught")
    return chart("ROC", _diagonal(1), _lines(curves, x, y), width=SIDE, height=SIDE)


def precision_recall(rows: pd.DataFrame, models: Mapping[str, str]) -> Spec:
    from sklearn.metrics import precision_recall_curve

    curves = {}
    for name, column in models.items():
        precision, recall, _ = precision_recall_curve(
            rows["default"], rows[column], sample_weight=weights_of(rows), drop_intermediate=True
        )
        curves[name] = recall[:-1], precision[:-1]
    x, y = _share("x", "Share of defaults caught"), _share("y", "Default rate above the cut-off")
    level = guide(y=mean_of(rows, "default"))
    return chart("Precision-recall", level, _lines(curves, x, y), width=SIDE, height=SIDE)


def calibration(rows: pd.DataFrame, models: Mapping[str, str]) -> Spec:
    tenths = pd.DataFrame(
        [
            (name, mean_of(inside, column), mean_of(inside, "default"), *rate_interval(inside))
            for name, column in models.items()
            for _, inside in rows.groupby(np.ceil(rows[column].rank(pct=True) * 10))
        ],
        columns=["model", "mean_pd", "rate", "low", "high"],
    )
    top = float(max(tenths["mean_pd"].max(), tenths["high"].max(), 0.05))
    x, colour = root_scale("mean_pd", "Mean PD (square-root scale)", top), _colours(models)
    y, low = (root_scale(field, "Default rate", top) for field in ("rate", "low"))
    return chart(
        "Calibration, by tenth of PD",
        _diagonal(top),
        layer({"type": "rule", "tooltip": False}, tenths, x=x, y=low, y2={"field": "high"}, color=colour),
        layer("point", tenths, x=x, y=y, color=colour),
        width=SIDE,
        height=SIDE,
    )


def grade_moves(grades: Mapping[str, list], champion: str, challenger: str) -> Spec:
    """`grades` is as `gate.grade_moves` gives it."""
    scale = grades["scale"]
    cells = [
        {"before": scale[row], "after": scale[column], "count": count}
        | {"move": "Same grade" if row == column else "Better" if column < row else "Worse"}
        for row, counts in enumerate(grades["counts"])
        for column, count in enumerate(counts)
        if count
    ]
    place = {
        "x": category("after", f"Grade under version {challenger}", scale={"domain": scale}),
        "y": category("before", f"Grade under version {champion}", scale={"domain": scale}),
    }
    tints = series("move", {"Better": "#bfe5cf", "Same grade": "#e5e9ef", "Worse": "#f6c9d0"})
    squares = layer({"type": "rect", "stroke": "white", "tooltip": False}, cells, **place, fill=tints)
    count = {"field": "count", "type": "quantitative", "format": ",.0f", "title": "Count"}
    counts = layer({"type": "text", "fontSize": 10, "color": INK}, cells, **place, text=count)
    return chart("Grade moves", squares, counts, width=SIDE, height=SIDE)


def root_scale(field: str, title: str, top: float = 1) -> Spec:
    """Most PDs are small, and a logarithm would have no place for a rate of zero."""
    axis = {"values": [tick for tick in ROOT_TICKS if tick <= top], "format": ".0%", "labelOverlap": False}
    return number(field, title, ".2%", scale={"type": "sqrt", "domain": [0, top], "nice": False}, axis=axis)


def _lines(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], x: Spec, y: Spec) -> Spec:
    points = [
        {"model": name, "x": round(across[at], 4), "y": round(up[at], 4)}
        # The first model is drawn last, so that it lies on top.
        for name, (across, up) in reversed(list(curves.items()))
        for at in np.unique(np.linspace(0, len(up) - 1, POINTS).astype(int))
    ]
    return layer(LINE, points, x=x, y=y, color=_colours(curves))


def _colours(models: Mapping[str, object]) -> Spec:
    return series("model", dict(zip(models, cycle(COLOURS))), columns=2)


def _share(field: str, title: str) -> Spec:
    return number(field, title, ".0%", scale=SHARE)


def _diagonal(top: float) -> Spec:
    return guide(x=0, y=0, x2=top, y2=top)
