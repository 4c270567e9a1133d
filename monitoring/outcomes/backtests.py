"""Back-tests of the newest mature cohorts: calibration, ranking and grade migration."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from spillover.features.days import add_months, month_name
from spillover.features.keys import NO_KEY
from spillover.monitoring import statistics
from spillover.monitoring.alerts import ALERT, INSUFFICIENT, OK, WARNING, Alert, Check
from spillover.monitoring.context import MonthContext
from spillover.monitoring.outcomes.cohorts import caveat, excess_status, unseen_loans
from spillover.monitoring.statistics import Cohort

# A book with few defaults may pool up to three years, as the ECB allows.
WINDOWS_MONTHS = (12, 24, 36)
EXITS, BORROWER_EXITS = ["default", "no new application"], ["default", "repaid"]
FEWEST_GRADE_DEFAULTS = 5


def check_cohorts(context: MonthContext) -> Check:
    outcomes = context.scored.outcomes
    mature, fewest = ~np.isnan(outcomes), context.policy.fewest_defaults
    for months in WINDOWS_MONTHS:
        rows = unseen_loans(
            context, mature & (context.months > context.months[mature].max(initial=-1200) - months)
        )
        if outcomes[rows].sum() >= fewest:
            break
    if not len(rows):
        return Check(lacking="No cohort that the champion never learned from has matured yet.")
    defaults, pds, ranks = outcomes[rows], context.pds(rows), context.ranks(rows)
    expected = Cohort.of(defaults, pds, context.weights(rows)).expected
    judged = fewest <= defaults.sum() <= len(rows) - fewest or expected >= fewest
    figures = {
        "from": month_name(context.months[rows].min()),
        "to": month_name(context.months[rows].max()),
        "from_test_window": int((context.applications.days[rows] <= context.reference.tested_through).sum()),
        **_calibration(context, rows, defaults, pds, ranks, judged),
        "ranking": _ranking(context, rows, defaults, ranks),
        "migration": _migration(context, rows, defaults, ranks),
    }
    lacking, ranking = "", figures["ranking"]
    if not judged:
        lacking = f"The mature cohorts have {defaults.sum():.0f} defaults, and a verdict needs {fewest}."
    elif ranking["status"] == INSUFFICIENT:
        lacking = (
            f"The PDs' level was tested, but not their ranking. That needs {fewest} defaults and {fewest} survivors "
            f"after the test window, where {ranking['defaults']:,} of {ranking['loans']:,} have defaulted."
        )
    return Check(figures, list(_alerts(context, figures)), lacking)


def _calibration(
    context: MonthContext,
    rows: np.ndarray,
    defaults: np.ndarray,
    pds: np.ndarray,
    ranks: np.ndarray,
    judged: bool,
) -> dict[str, Any]:
    def test(inside: np.ndarray) -> tuple[Cohort, dict[str, Any]]:
        cohort = Cohort.of(defaults[inside], pds[inside], context.weights(rows[inside]))
        return cohort, {
            "loans": int(inside.sum()),
            "defaults": int(defaults[inside].sum()),
            "default_rate": cohort.rate,
            "mean_pd": cohort.mean_pd,
            "jeffreys_p": statistics.jeffreys(*cohort),
            "binomial_p": statistics.binomial(*cohort),
        }

    policy, (whole, portfolio) = context.policy, test(ranks >= 0)
    status = excess_status(context, whole.loans, whole.defaults, whole.expected)
    portfolio["status"] = status if judged else INSUFFICIENT
    # A few validation defaults cannot fix each grade's PD exactly, and a larger cohort will always show that.
    # So these verdicts take the cohort to be only as large as a comparison of the two samples allows.
    weight = 1 / (1 + whole.expected / context.reference.calibration_defaults)
    held, grades, cohorts = np.unique(ranks), [], []
    for rank in held:
        cohort, row = test(ranks == rank)
        chance = statistics.jeffreys(weight * cohort.loans, weight * cohort.defaults, cohort.mean_pd)
        if not judged or max(cohort.defaults, cohort.expected) < FEWEST_GRADE_DEFAULTS:
            row["status"] = INSUFFICIENT
        else:
            many = cohort.defaults >= (1 + policy.excess_defaults) * cohort.expected
            row["status"] = WARNING if many and chance < policy.significance / len(held) else OK
        grades.append({"grade": context.grades[rank], **row})
        cohorts.append(cohort)
    fit = statistics.hosmer_lemeshow(*np.transpose(cohorts))
    # The statistic over the expected defaults is the mean squared relative error.
    poor = fit.statistic >= policy.excess_defaults**2 * whole.expected
    poor &= special.chdtrc(len(grades), weight * fit.statistic) < policy.significance
    # Chi-square does not hold where a grade's few defaults were expected not to come at all.
    fragile = any(of.expected < 1 and 0 < of.defaults < FEWEST_GRADE_DEFAULTS for of in cohorts)
    status = INSUFFICIENT if not judged or (poor and fragile) else WARNING if poor else OK
    return {"portfolio": portfolio, "grades": grades, "hosmer_lemeshow": fit._asdict() | {"status": status}}


def _ranking(
    context: MonthContext, rows: np.ndarray, defaults: np.ndarray, ranks: np.ndarray
) -> dict[str, Any]:
    """Test the AUC, using only loans after the test window, which gave the initial AUC."""
    reference, policy = context.reference, context.policy
    later = context.applications.days[rows] > reference.tested_through
    bad = int(defaults[later].sum())
    weights = context.weights(rows[later])
    found = (
        statistics.auc_against_initial(defaults[later], ranks[later], reference.auc, weights) if bad else None
    )
    figures = {"loans": int(later.sum()), "defaults": bad, "initial": reference.auc, "auc": None, "p": None}
    if found is None or min(bad, later.sum() - bad) < policy.fewest_defaults:
        return figures | {"status": INSUFFICIENT}
    fall, z = reference.auc - found.auc, -special.ndtri(policy.significance)
    if fall < max(policy.auc_fall, z * found.error):
        status = OK
    else:
        # The ECB's test takes the initial AUC as exact. An alert also allows for its error.
        status = ALERT if fall > z * np.hypot(found.error, reference.auc_error) else WARNING
    return figures | {"auc": found.auc, "error": found.error, "p": found.p, "status": status}


def _migration(
    context: MonthContext, rows: np.ndarray, defaults: np.ndarray, ranks: np.ndarray
) -> dict[str, Any] | None:
    """From each counted loan's grade to that of its firm's last application within the horizon."""
    firms, days, size = context.firms, context.applications.days, len(context.grades)
    ends = pd.DataFrame({"firm": firms[rows], "day": add_months(days[rows], context.bundle.horizon_months)})
    every = pd.DataFrame({"firm": firms, "day": days, "row": np.arange(len(days))})
    last = pd.merge_asof(ends, every, on="day", by="firm")["row"].to_numpy(int)
    again = (firms[rows] != NO_KEY) & (days[last] > days[rows]) & (defaults == 0)
    if context.portfolio:
        # A borrower that has no row at the horizon's end has left the book.
        again &= days[last] == ends["day"].to_numpy()
    if not again.any():
        return None
    after = np.where(defaults == 1, size, size + 1)
    after[again] = context.ranks(last[again])
    weights = context.weights(rows)
    if weights is not None:
        # Down to Kish's size, since the z tests take the cells for counts.
        weights = weights * weights.sum() / (weights**2).sum()
    counts = statistics.migration_counts(ranks, after, size, len(EXITS), weights)
    downgrades, upgrades = statistics.migration_bandwidths(counts)
    return {
        "grades": context.grades,
        "exits": BORROWER_EXITS if context.portfolio else EXITS,
        "counts": counts,
        "p": statistics.migration_z(counts)[1],
        "upper_bandwidth": downgrades,
        "lower_bandwidth": upgrades,
    }


def _alerts(context: MonthContext, figures: dict[str, Any]) -> Iterator[Alert]:
    cohorts = ("Borrowers of " if context.portfolio else "Loans of ") + " to ".join(
        dict.fromkeys([figures["from"], figures["to"]])
    )
    for row in (figures["portfolio"], *figures["grades"]):
        if row["status"] in (ALERT, WARNING):
            rate, where = (
                row["default_rate"],
                f" in grade {row['grade']}" if "grade" in row else "",
            )
            message = (
                f"{cohorts}{where} defaulted at {rate:.1%}, against a mean PD of {row['mean_pd']:.1%} "
                f"(Jeffreys p = {row['jeffreys_p']:.2g})."
            )
            message += "" if where else caveat(context, row["status"])
            yield Alert("calibration", None, rate / row["mean_pd"], message, row["status"])
    if (fit := figures["hosmer_lemeshow"])["status"] == WARNING:
        worst = max(figures["grades"], key=_misfit)
        message = (
            f"{cohorts}: the grades' PDs do not fit their defaults (Hosmer-Lemeshow p = {fit['p']:.2g}). "
            f"Grade {worst['grade']} is furthest off, with {worst['defaults']:,} defaults "
            f"where its PDs expect {_expected(worst):,.1f}."
        )
        yield Alert("calibration", None, fit["statistic"], message, WARNING)
    if (ranking := figures["ranking"])["status"] in (ALERT, WARNING):
        message = f"The grades' AUC on mature loans has fallen from {ranking['initial']:.3f} to {ranking['auc']:.3f}."
        if ranking["status"] == WARNING:
            error = context.reference.auc_error
            message += f" The first has a standard error of {error:.3f}, so it may have been too high from the start."
        yield Alert("auc_fall", None, ranking["auc"], message, ranking["status"])


def _expected(grade: dict[str, Any]) -> float:
    """The defaults that its PDs expect among its rows, which in a sampled book are fewer than its loans."""
    return grade["mean_pd"] * (
        grade["defaults"] / grade["default_rate"] if grade["defaults"] else grade["loans"]
    )


def _misfit(grade: dict[str, Any]) -> float:
    return (grade["defaults"] - _expected(grade)) ** 2 / (_expected(grade) * (1 - grade["mean_pd"]))
