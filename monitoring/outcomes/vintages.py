"""Each origination cohort's cumulative default rate by months on book. No model enters into it."""

from datetime import date
from typing import Any

import numpy as np

from spillover.features.days import NEVER, add_months, month_of, to_day
from spillover.features.history.labels import default_days, has_default_dates
from spillover.monitoring.context import MonthContext

MOST_COHORTS = 12
# With a longer horizon, so few quarters would all be young, and cohorts are years.
LONGEST_QUARTERLY_HORIZON = 24


def vintages(context: MonthContext) -> list[dict[str, Any]]:
    """The newest cohorts, oldest first. None without default dates."""
    if not has_default_dates(context.book):
        return []
    days, horizon, covered = context.applications.days, context.bundle.horizon_months, context.scored.coverage
    # A later default may not have been reported yet, and counting those that were would make recent months look safe.
    known_through = min(to_day(context.as_of) - 1, to_day(covered.complete_through or context.as_of))
    usable = (context.exclusions == "") & (days >= to_day(covered.complete_from or date.min))
    span = 3 if horizon <= LONGEST_QUARTERLY_HORIZON else 12
    cohorts, defaulted, found = context.months // span, default_days(context.book, horizon), []
    for cohort in np.unique(cohorts[usable & (days < known_through)])[-MOST_COHORTS:]:
        rows = np.flatnonzero(usable & (cohorts == cohort))
        rates = cumulative_defaults(
            days[rows], defaulted[rows], known_through, horizon, context.weights(rows)
        )
        year, month = divmod(int(cohort) * span, 12)
        name = f"{1970 + year}" + f" Q{month // 3 + 1}" * (span == 3)
        if len(rates) > 1:
            found.append({"cohort": name, "loans": len(rows), "rates": rates})
    return found


def cumulative_defaults(
    days: np.ndarray,
    defaulted: np.ndarray,
    known_through: int,
    horizon_months: int,
    weights: np.ndarray | None,
) -> list[float]:
    """Kaplan and Meier's estimate after 0, 1, ... months, as far as half of the loans have aged.

    A month counts only the loans whose whole month is known, whether or not they defaulted in it.
    """
    weights = np.ones(len(days)) if weights is None else weights
    aged = month_of(known_through) - month_of(days)
    aged -= add_months(days, aged) > known_through
    # The month on book that holds the default. The first also holds the loan's own day.
    fell = month_of(np.minimum(defaulted, known_through + 1)) - month_of(days)
    fell = np.where(defaulted <= known_through, (fell + (add_months(days, fell) < defaulted)).clip(1), NEVER)
    surviving = [1.0]
    for month in range(1, horizon_months + 1):
        if 2 * weights[aged >= month].sum() < weights.sum():
            break
        at_risk = (aged >= month) & (fell >= month)
        hazard = np.average(fell[at_risk] == month, weights=weights[at_risk]) if at_risk.any() else 0
        surviving.append(surviving[-1] * (1 - float(hazard)))
    return [1 - share for share in surviving]
