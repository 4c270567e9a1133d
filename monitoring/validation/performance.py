"""How the PDs rank and fit the outcomes, from the exported rows alone."""

from typing import Any

import numpy as np
import pandas as pd

from spillover.features.days import DAYS_IN_MONTH, add_months, to_days
from spillover.models.catalogue import MODELS, WITHOUT_NETWORK
from spillover.models.training.split import WINDOWS
from spillover.monitoring import segments, statistics
from spillover.monitoring.promotion.comparison import (
    auc_of,
    count_of,
    defaults_in,
    rows_per_default,
    weights_of,
)
from spillover.monitoring.promotion.gate import FEWEST_SEGMENT_DEFAULTS
from spillover.monitoring.validation.network_lift import twins
from spillover.monitoring.validation.rows import MODEL, SHUFFLED

Figures = dict[str, Any]

# The models that read only the firm's own features.
BASELINES = ("logistic", "scorecard", "random-forest", "xgboost", "dnn")
# With fewer defaults than this, both expected and seen, a grade's test says nothing.
FEWEST_DEFAULTS = 5


def windows(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    """Each window's first and last date. Empty for a book without dates."""
    if "date" not in rows:
        return {}
    dates = rows.groupby("split")["date"]
    return {
        name: {"first": f"{dates.min()[name]:%Y-%m-%d}", "last": f"{dates.max()[name]:%Y-%m-%d}"}
        for name in WINDOWS
    }


def overlaps(rows: pd.DataFrame, horizon_months: int) -> list[Figures]:
    """How far the outcomes of each earlier window reach into the test window."""
    if "date" not in rows:
        return []
    days = to_days(rows["date"])
    reach = add_months(days, horizon_months) - days[rows["split"] == "test"].min()
    return [
        {"window": name, "months": max(part.max(), 0) / DAYS_IN_MONTH, "share": (part >= 0).mean()}
        for name in WINDOWS[:2]
        for part in [reach[rows["split"] == name]]
    ]


def outline(rows: pd.DataFrame) -> Figures:
    """What every table says of a set of rows. With too few defaults it gives no AUC."""
    bad, cohort = defaults_in(rows), _cohort(rows)
    return {
        "rows": len(rows),
        "defaults": bad,
        "rate": cohort.rate,
        "rate_interval": rate_interval(rows),
        "mean_pd": cohort.mean_pd,
        "auc": auc_of(rows) if min(bad, len(rows) - bad) >= FEWEST_SEGMENT_DEFAULTS else None,
    }


def rate_interval(rows: pd.DataFrame) -> tuple[float, float]:
    cohort, repeats = _cohort(rows), rows_per_default(rows)
    low, high = statistics.jeffreys_interval(cohort.loans / repeats, cohort.defaults / repeats)
    return float(low), float(high)


def discrimination(rows: pd.DataFrame) -> Figures:
    from sklearn.metrics import average_precision_score, brier_score_loss, roc_curve

    found = outline(rows) | {"auc": auc_of(rows)}
    if np.isnan(found["auc"].value):
        return found | dict.fromkeys(("ks", "average_precision", "brier"))
    false, true, _ = roc_curve(rows["default"], rows["pd"], sample_weight=weights_of(rows))
    return found | {
        "ks": (true - false).max(),
        "average_precision": average_precision_score(
            rows["default"], rows["pd"], sample_weight=weights_of(rows)
        ),
        "brier": brier_score_loss(rows["default"], rows["pd"], sample_weight=weights_of(rows)),
    }


def candidates(rows: pd.DataFrame, selected: str) -> list[Figures]:
    validation, test = rows[rows["split"] == "validation"], rows[rows["split"] == "test"]
    return [
        {
            "name": name,
            # None for a user's own model, which may read anything.
            "own_only": name in (*BASELINES, *WITHOUT_NETWORK.values()) if name in MODELS else None,
            "validation": auc_of(validation, MODEL + name),
            "test": auc_of(test, MODEL + name),
            "new_firms": auc_of(test[test["new_firm"]], MODEL + name),
            "purged": auc_of(test[~test["purged"]], MODEL + name),
            "behind": None if name == selected else auc_of(test, MODEL + name, minus="pd"),
        }
        for name in (column.removeprefix(MODEL) for column in rows if column.startswith(MODEL))
    ]


def lifts(test: pd.DataFrame, models: list[Figures], selected: str) -> list[Figures]:
    """Paired gains of each model over itself without the network, and of the selected one over itself shuffled."""
    found = [
        {
            "name": f"{graph} over {twin}",
            "whole": auc_of(test, MODEL + graph, MODEL + twin),
            "new_firms": auc_of(test[test["new_firm"]], MODEL + graph, MODEL + twin),
        }
        for graph, twin in twins([model["name"] for model in models], selected)
    ]
    if SHUFFLED in test:
        some = test.dropna(subset=SHUFFLED)
        found.append(
            {
                "name": f"{selected} over itself with the network shuffled",
                "whole": auc_of(some, minus=SHUFFLED),
                "new_firms": auc_of(some[some["new_firm"]], minus=SHUFFLED),
            }
        )
    return found


def backtest(test: pd.DataFrame, scale: dict[str, float]) -> Figures:
    rows = test[test["in_backtest"].astype(bool)]
    graded = {grade: rows[rows["grade"] == grade] for grade in scale}
    grades = [
        _tested(inside) | {"name": grade, "highest_pd": scale[grade]} for grade, inside in graded.items()
    ]
    return {
        "grades": grades,
        "total": _tested(rows) | {"name": "All", "highest_pd": None},
        "hosmer_lemeshow": statistics.hosmer_lemeshow(*np.transpose(list(map(_cohort, graded.values())))),
        "concentration": statistics.concentration(list(map(count_of, graded.values()))),
    }


def by_segment(test: pd.DataFrame) -> list[Figures]:
    return [
        {"by": title, "name": value} | outline(inside) | _fit(inside[inside["in_backtest"].astype(bool)])
        for title, value, inside in segments.parts(test)
    ]


def _tested(rows: pd.DataFrame) -> Figures:
    return outline(rows) | _fit(rows)


def _cohort(rows: pd.DataFrame) -> statistics.Cohort:
    return statistics.Cohort.of(rows["default"].to_numpy(), rows["pd"].to_numpy(), weights_of(rows))


def _fit(rows: pd.DataFrame) -> Figures:
    counts = _cohort(rows)
    if not len(rows) or max(counts.defaults, counts.expected) < FEWEST_DEFAULTS:
        return {"jeffreys": None, "binomial": None, "fit": "too few"}
    p = float(statistics.jeffreys(*counts))
    fit = "PD too low" if p < 0.025 else "PD too high" if p > 0.975 else "consistent"
    return {"jeffreys": p, "binomial": float(statistics.binomial(*counts)), "fit": fit}
