"""PD curves against the observed cumulative incidence, by grade."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spillover.core.pages import chart, chart_label
from spillover.features.dataset.follow_up import DEFAULT_MONTH, FOLLOWED
from spillover.features.days import to_days
from spillover.features.keys import NO_KEY, text_keys
from spillover.models.bundle import Bundle
from spillover.monitoring.outcomes.cohorts import once_per_horizon
from spillover.monitoring.promotion.comparison import weights_of
from spillover.monitoring.statistics import Cohort, jeffreys_interval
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


def _chart(bundle: Bundle, test: pd.DataFrame, table: pd.DataFrame) -> str:
    months, observed = np.arange(1, bundle.curve_months + 1), bundle.observed_months
    with chart(7.2, 3.8) as drawn:
        for grade in bundle.calibration.grades:
            if (rows := test[test["grade"] == grade]).empty:
                continue
            curves = bundle.curves(rows["pd"].to_numpy(), months.tolist())
            curve = np.average(curves, axis=0, weights=weights_of(rows))
            (line,) = drawn.axes.plot(months[:observed], curve[:observed], label=chart_label(grade, 12))
            drawn.axes.plot(months[observed - 1 :], curve[observed - 1 :], ":", color=line.get_color())
            seen = table[(table["grade"] == grade) & (table["fit"] != "too few")]
            drawn.axes.plot(seen["month"], seen["observed"], "o", markersize=3.5, color=line.get_color())
            drawn.axes.vlines(seen["month"], seen["low"], seen["high"], line.get_color(), linewidth=0.8)
        drawn.axes.set_yscale("function", functions=(lambda rate: np.sqrt(np.maximum(rate, 0)), np.square))
        drawn.axes.set(xlabel="Months", ylabel="Cumulative PD (square-root scale)", ylim=(0, 1))
        drawn.axes.set_yticks([0, 0.01, 0.05, 0.15, 0.3, 0.6, 1])
        drawn.axes.yaxis.set_major_formatter("{x:.0%}")
        drawn.axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return drawn.source
