"""The model against the score that the lender uses today, on the same test rows. Results are plain JSON."""

from typing import Any

import numpy as np
import pandas as pd

from spillover.monitoring.promotion.comparison import auc_of
from spillover.monitoring.validation.rows import BENCHMARK

Figures = dict[str, Any]

RISK = "benchmark_risk"


def against_benchmark(test: pd.DataFrame, column: str, higher_is: str) -> Figures:
    """Both are judged on the rows that have a score: a blank is no rank, and filling it in would decide the result.

    The verdict is the purged rows', as the gate's is: the model has learned the other defaults, and the score has not.
    """
    blank = test[BENCHMARK].isna()
    scored = test[~blank].assign(**{RISK: test[BENCHMARK][~blank] * (-1 if higher_is == "safer" else 1)})
    kept = scored[~scored["purged"]]
    whole, purged = _paired(scored), _paired(kept)
    blanks = _size(test[blank]) | {"model_auc": _plain(auc_of(test[blank]).value)}
    if purged["difference_low"] is None:
        verdict = "insufficient_data"
        summary = (
            f"Too few of the test window's defaults and good loans have a `{column}` to compare with it."
        )
    elif auc_of(kept, RISK).upper() < 0.5:
        verdict = "reversed"
        summary = (
            f"With higher values taken as {higher_is}, `{column}` ranks worse than chance (AUC {purged['auc']:.3f}). "
            "Check `higher_is` under [benchmark]."
        )
    else:
        low, high = purged["difference_low"], purged["difference_high"]
        verdict = "better" if low > 0 else "worse" if high < 0 else "no_significant_difference"
        words = (
            f"significantly {verdict}" if low > 0 or high < 0 else "neither significantly better nor worse"
        )
        summary = (
            f"The model ranks {words} than `{column}`: {'purged ' * (len(kept) < len(scored))}test AUC "
            f"{purged['model_auc']:.3f} against {purged['auc']:.3f}, a paired difference of "
            f"{purged['difference']:+.3f} ({low:+.3f} to {high:+.3f})."
        )
    if blank.any():
        summary += (
            f" {blanks['rows']:,} of the {len(test):,} test rows, with {blanks['defaults']:,} of the defaults, "
            "have no score and are left out for both."
        )
    head = {"column": column, "higher_is": higher_is, "verdict": verdict, "summary": summary}
    return head | whole | {"purged": purged, "blank": blanks}


def _paired(rows: pd.DataFrame) -> Figures:
    """`auc` is the benchmark's, and `difference` the model's less that, with its 95% interval and two-sided p."""
    difference = auc_of(rows, minus=RISK)
    figures = {
        "auc": auc_of(rows, RISK).value,
        "model_auc": auc_of(rows).value,
        "difference": difference.value,
        "difference_low": difference.lower(),
        "difference_high": difference.upper(),
        "p": difference.p,
    }
    return _size(rows) | {name: _plain(value) for name, value in figures.items()}


def _size(rows: pd.DataFrame) -> Figures:
    return {"rows": len(rows), "defaults": int(rows["default"].sum())}


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
