"""PD curves against the observed cumulative incidence, by grade."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spillover.core.charts import Spec, chart, layer, number, series
from spillover.features.dataset.follow_up import DEFAULT_MONTH, FOLLOWED
from spillover.features.days import to_days
from spillover.features.keys import NO_KEY, text_keys
from spillover.models.bundle import Bundle
from spillover.monitoring.outcomes.cohorts import once_per_horizon
from spillover.monitoring.promotion.comparison import weights_of
from spillover.monitoring.statistics import Cohort, jeffreys_interval
from spillover.monitoring.validation.charts import root_scale
from spillover.monitoring.validation.performance import FEWEST_DEFAULTS, Figures

REPORTED_MONTHS = (3, 6, 12, 18, 24, 36, 48, 60)
ALL = "All"
COLUMNS = ["month", "grade", "rows", "defaults", "predicted", "observed", "low", "high", "fit"]


def incidence(bundle: Bundle, rows: pd.DataFrame, months: Sequence[int]) -> pd.DataFrame:
    """`COLUMNS` for each month and grade, then for `ALL`. `rows` are in order of date, and are a report's.

    A month counts the rows that could be followed through it, closed or not, and each firm once in such a span.
    That choice depends only on dates, so censoring does not bias it.
    """
    firms = text_keys(rows["firm_id"]) if "firm_id" in rows else np.full(len(rows), NO_KEY)
    days, found = to_days(rows["date"]), []
    for month in months:
        at = np.flatnonzero(rows[FOLLOWED] >= month)
        if not len(at):
            continue
        counted = rows.iloc[at[once_per_horizon(firms[at], days[at], month)]]
        counted = counted.assign(
            default=counted[DEFAULT_MONTH].between(1, month).astype(int),
            pd=bundle.curves(counted["pd"].to_numpy(), [month])[:, 0],
        )
        parts = [(grade, counted[counted["grade"] == grade]) for grade in bundle.calibration.grades]
        found += [(month, name, *_compared(part)) for name, part in [*parts, (ALL, counted)] if len(part)]
    return pd.DataFrame(found, columns=COLUMNS)


def report_curves(bundle: Bundle, test: pd.DataFrame) -> Figures | None:
    if not bundle.hazard:
        return None
    table = incidence(bundle, test, sorted({*REPORTED_MONTHS, bundle.horizon_months}))
    return {"table": table.to_dict("records"), "chart": _chart(bundle, test, table)}


def _compared(rows: pd.DataFrame) -> tuple:
    cohort = Cohort.of(rows["default"].to_numpy(), rows["pd"].to_numpy(), weights_of(rows))
    low, high = map(float, jeffreys_interval(cohort.loans, cohort.defaults))
    fit = "PD too low" if cohort.mean_pd < low else "PD too high" if cohort.mean_pd > high else "consistent"
    if max(cohort.defaults, cohort.expected) < FEWEST_DEFAULTS:
        fit = "too few"
    return len(rows), int(rows["default"].sum()), cohort.mean_pd, cohort.rate, low, high, fit


def _chart(bundle: Bundle, test: pd.DataFrame, table: pd.DataFrame) -> Spec:
    months, observed = list(range(1, bundle.curve_months + 1)), bundle.observed_months
    graded = {grade: test[test["grade"] == grade] for grade in bundle.calibration.grades}
    curves = pd.DataFrame(
        {"grade": grade, "month": month, "pd": mean}
        for grade, rows in graded.items()
        if len(rows)
        for means in [np.average(bundle.curves(rows["pd"].to_numpy(), months), 0, weights_of(rows))]
        for month, mean in zip(months, means, strict=True)
    )
    seen = table[(table["grade"] != ALL) & (table["fit"] != "too few")]
    shared = {"x": number("month", "Months", scale={"nice": False}), "color": series("grade", orient="right")}

    def at(field: str) -> Spec:
        return root_scale(field, "Cumulative PD (square-root scale)")

    return chart(
        "Cumulative PD by month and grade",
        layer("line", curves[curves["month"] <= observed], y=at("pd"), **shared),
        layer(
            {"type": "line", "strokeDash": [2, 3]}, curves[curves["month"] >= observed], y=at("pd"), **shared
        ),
        layer("rule", seen, y=at("low"), y2={"field": "high"}, **shared),
        layer("point", seen, y=at("observed"), **shared),
        width=540,
        height=260,
    )
