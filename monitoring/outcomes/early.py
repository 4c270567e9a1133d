"""Defaults among loans that have not yet matured, against what their PDs lead one to expect by now."""

from datetime import date
from typing import Any

import numpy as np

from spillover.features.days import DAYS_IN_MONTH, month_name, to_day
from spillover.features.history.labels import has_default_dates
from spillover.models.metrics import effective_weights
from spillover.monitoring.alerts import OK, Alert, Check
from spillover.monitoring.context import MonthContext
from spillover.monitoring.outcomes.cohorts import caveat, excess_status, unseen_loans
from spillover.monitoring.reference import news_days

CURVES = 4


def check_early_defaults(context: MonthContext) -> Check:
    curve, horizon = np.array(context.reference.default_curve), context.bundle.horizon_months
    if not len(curve) or not has_default_dates(context.book):
        return Check(lacking="The book has no default dates, so a default shows only once its horizon ends.")
    days = context.applications.days
    defaulted = news_days(context.book.applications, context.book.schema, context.episodes, context.firms)
    covered = context.scored.coverage
    known_through = min(to_day(context.as_of) - 1, to_day(covered.news_through or context.as_of))
    ages = (known_through - days) / DAYS_IN_MONTH
    rows = unseen_loans(
        context, (ages > 0) & (ages < horizon) & (days >= to_day(covered.complete_from or date.min))
    )
    if not len(rows):
        return Check(lacking="No loan that the champion never learned from is still within its horizon.")

    ages, pds, bad = ages[rows], context.pds(rows), defaulted[rows] <= known_through
    timing, weights = curve / curve[-1], effective_weights(bad, context.weights(rows))
    expected = float((weights * pds) @ np.interp(ages, np.arange(len(curve)), timing))
    # The figures count rows, and a default's row may stand for more or fewer than one effective loan.
    each = float(weights[bad].mean()) if bad.any() else 1.0
    expected /= each
    waited = np.where(bad, (defaulted[rows] - days[rows]) / DAYS_IN_MONTH, np.inf)
    figures = {
        "loans": len(rows),
        "defaults": int(bad.sum()),
        "expected": expected,
        "expected_curve": np.average(pds, weights=weights) * timing,
        "curves": _curves(context.months[rows], ages, waited, weights),
    }
    fewest = context.policy.fewest_defaults
    if max(expected, bad.sum()) < fewest:
        return Check(figures, lacking=f"Young loans have {bad.sum()} defaults, and a verdict needs {fewest}.")
    expected = max(expected, 0.5)
    if (status := excess_status(context, weights.sum(), each * bad.sum(), each * expected)) == OK:
        return Check(figures)
    counted = "borrowers" if context.portfolio else "loans"
    message = (
        f"{bad.sum():,} of {len(rows):,} {counted} that are still within their horizon have defaulted, "
        f"where their PDs expect {expected:,.0f} by now.{caveat(context, status)}"
    )
    return Check(figures, [Alert("early_defaults", None, bad.sum() / expected, message, status)])


def _curves(
    months: np.ndarray, ages: np.ndarray, waited: np.ndarray, weights: np.ndarray
) -> list[dict[str, Any]]:
    """Each cohort's cumulative default rate by months on book, as far as half of its loans have aged."""
    curves = []
    for span in np.array_split(np.unique(months), min(CURVES, len(np.unique(months)))):
        inside = np.isin(months, span)
        age, wait = ages[inside], waited[inside]
        added = [
            np.average(np.ceil(wait[age >= month]).clip(1) == month, weights=weights[inside][age >= month])
            for month in range(1, int(np.median(age)) + 1)
        ]
        name = " to ".join(dict.fromkeys(map(month_name, span[[0, -1]])))
        curves.append({"cohort": name, "loans": int(inside.sum()), "rates": np.cumsum([0, *added])})
    return curves
