"""The default rate and AUC that PDs imply before any outcome is known, beside what each month then showed.

This is confidence-based performance estimation: each loan counts as a default by its PD, and as good by the rest.
It takes the PDs to be right, so it follows a change in who borrows, and is blind to a change in how they default.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from spillover.features.days import NEVER, month_name
from spillover.features.history.labels import default_days
from spillover.models.metrics import auc, effective_weights, placements
from spillover.monitoring.context import MonthContext
from spillover.monitoring.outcomes.cohorts import once_per_horizon

MATURE_MONTHS = 12
# Each month's rows are scored again in every run, so a large month is thinned.
MOST_MONTH_ROWS = 5_000
Z = float(special.ndtri(0.975))


class Expected(NamedTuple):
    value: float
    # Chance alone leaves the observed figure between these 95 times in 100.
    low: float
    high: float


def expected_performance(pds: np.ndarray, counts: np.ndarray) -> tuple[Expected, Expected]:
    """The default rate and the AUC, where each PD stands for `counts` loans that default independently."""
    bad, good = counts * pds, counts * (1 - pds)
    outranked, outranking = placements(np.repeat([1, 0], len(pds)), np.tile(pds, 2), np.append(bad, good))
    area = float(np.average(outranked, weights=bad))

    def with_band(value: float, effects: np.ndarray | float) -> Expected:
        """`effects` are how far each loan's default would move the figure."""
        reach = Z * float(np.sqrt(np.sum(bad * (1 - pds) * effects**2)))
        return Expected(value, max(value - reach, 0.0), min(value + reach, 1.0))

    return (
        with_band(float(np.average(pds, weights=counts)), 1 / counts.sum()),
        with_band(area, (outranked - area) / bad.sum() - (outranking - area) / good.sum()),
    )


def estimates(context: MonthContext) -> list[dict[str, Any]]:
    """One for each month of loans that the champion never learned from: the newest mature ones, and all since."""
    outcomes, days, horizon = (
        context.scored.outcomes,
        context.applications.days,
        context.bundle.horizon_months,
    )
    usable = (context.exclusions == "") & context.unseen & (context.months <= context.month)
    months, mature = (
        np.unique(context.months[usable]),
        np.unique(context.months[usable & ~np.isnan(outcomes)]),
    )
    defaulted, found = default_days(context.book, horizon) < NEVER, []
    for month in months[months >= mature[-MATURE_MONTHS:][0]] if len(mature) else months:
        rows = np.flatnonzero(context.months == month)
        rows = rows[:: -(-len(rows) // MOST_MONTH_ROWS)]
        # A mature month's loans with no recorded outcome would be in the expected figures only.
        rows = rows[usable[rows] & ~(np.isnan(outcomes[rows]) & (month in mature))]
        rows = rows[once_per_horizon(context.firms[rows], days[rows], horizon)]
        rows = rows[context.pds(rows) < 1]
        if len(rows) < 2:
            continue
        pds, weights, seen = context.pds(rows), context.weights(rows), outcomes[rows]
        rate, area = expected_performance(pds, effective_weights(defaulted[rows], weights))
        found.append(
            {
                "month": month_name(month),
                "loans": len(rows),
                "defaults": int(seen.sum()) if month in mature else None,
                "default_rate": _beside(rate, np.average(seen, weights=weights)),
                "auc": _beside(area, auc(seen, pds, weights)),
            }
        )
    return found


def _beside(expected: Expected, observed: float) -> dict[str, Any]:
    known = not np.isnan(observed)
    return {
        "expected": expected.value,
        "low": expected.low,
        "high": expected.high,
        "observed": float(observed) if known else None,
        "outside": bool(known and not expected.low <= observed <= expected.high),
    }
