"""The promotion gate. A verdict is plain JSON, since the ledger records it.

Its rows have `default`, the challenger's `pd`, `champion_pd`, the segments and perhaps `firm_id` and `weight`.
Any `purged` marks the loans whose default the challenger learned from another loan of the same firm.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.settings.risk import Promotion
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.bundle import Bundle
from spillover.models.calibration import Calibration
from spillover.models.metrics import beats_chance
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring import segments, statistics
from spillover.monitoring.promotion import holdout
from spillover.monitoring.promotion.comparison import (
    MONTH,
    auc_of,
    calibration_loss,
    count_of,
    defaults_in,
    level_gap,
    mean_of,
    rows_per_default,
    weights_of,
)

Verdict = dict[str, Any]

CHAMPION_PD = "champion_pd"
FEWEST_SEGMENT_DEFAULTS = 10
DECLINED_SHARE = 0.1
# A first champion has no rival that met the same economy, so its PDs may miss by as much as the cycle can explain.
# At Basel's asset correlation of 0.12, the worst year in a hundred has about four times the usual odds of default.
CYCLE_ODDS = 4


def meet(
    project: Project,
    champion: Version | None,
    challenger: Bundle,
    applications: pd.DataFrame,
    rows: pd.DataFrame,
    feature_version: FeatureVersion,
) -> tuple[Verdict, np.ndarray]:
    """Judge `rows`, which the challenger never learned from. `applications` are the same rows of the book,
    in order of date and without the lender's own columns.

    Also gives the champion's PDs, which are NaN in the rows that the gate left out.
    """
    pds = np.full(len(rows), np.nan)
    if champion is None:
        return {"champion": None} | first_champion(rows, project.settings.promotion), pds
    head = {"champion": champion.version}
    try:
        bundle = _comparable(project, champion, challenger, feature_version)
        fair = holdout.unseen_by(project, champion, feature_version, applications)
    except InputError as error:
        return head | _verdict("not_comparable", f"Cannot be compared with the champion. {error}"), pds
    examples = holdout.examples_for(project, bundle, applications[fair], feature_version)
    pds[fair] = np.concatenate([np.empty(0), *map(bundle.pds, examples)])
    verdict = compare(
        rows.assign(**{CHAMPION_PD: pds})[fair], challenger.calibration, project.settings.promotion
    )
    pds[_purged(rows)] = np.nan
    return head | verdict | {"left_out": len(rows) - verdict["rows"]}, pds


def first_champion(rows: pd.DataFrame, policy: Promotion) -> Verdict:
    """The rule while there is no champion: enough defaults, a ranking above chance and a credible level."""
    if lacking := _insufficient(rows, policy, "of the test window"):
        return lacking
    kept, gap, limit = rows[~_purged(rows)], level_gap(rows), np.log(CYCLE_ODDS)
    defaults, pds = kept["default"].to_numpy(), kept["pd"].to_numpy()
    ranks = auc_of(kept).lower() > 0.5 if MONTH in rows else beats_chance(defaults, pds, weights_of(kept))
    fits = bool(gap.lower(policy.confidence) < limit and gap.upper(policy.confidence) > -limit)
    level = {"mean_pd": mean_of(rows, "pd"), "default_rate": mean_of(rows, "default")}
    fit, extent = "consistent with", ""
    if not fits or gap.lower() > 0 or gap.upper() < 0:
        fit = "below" if gap.value > 0 else "above"
        extent = f", {'but not ' * fits}by significantly more than the credit cycle can explain"
    summary = (
        f"There is no champion to compare with. The {'purged ' * (len(kept) < len(rows))}test AUC of "
        f"{auc_of(kept).value:.3f} is {'' if ranks else 'not '}significantly above 0.5. In calibration, "
        f"the mean PD of {level['mean_pd']:.1%} is {fit} the default rate of {level['default_rate']:.1%}{extent}."
    )
    version = "challenger" + " --portfolio" * (MONTH in rows)
    remedies = [
        "Add history, or columns and tables that tell more about the borrower, and retrain." * (not ranks),
        "Check that defaults are complete and defined alike in the validation and test windows. If the level has "
        f"truly moved, set it with `spillover recalibrate {version} --default-rate RATE --by NAME`."
        * (not fits),
    ]
    verdict = _verdict("passed" if ranks and fits else "failed", summary, " ".join(filter(None, remedies)))
    return verdict | _judged(rows) | {"level": level | {"passed": fits}}


def with_leaks(verdict: Verdict, leaks: list[dict[str, Any]]) -> Verdict:
    """A suspected leak fails the gate, since it flatters every figure that the gate reads."""
    if not leaks:
        return verdict
    summary = " ".join(["Suspected leak.", *(leak["message"] for leak in leaks)])
    remedy = leaks[0]["remedy"]
    return verdict | _verdict("suspected_leak", summary, remedy) | {"but_for_leak": verdict["summary"]}


def compare(rows: pd.DataFrame, scale: Calibration, policy: Promotion) -> Verdict:
    if lacking := _insufficient(rows, policy, "that neither model learned from"):
        return lacking
    size, calibration, rows = _judged(rows), _calibration(rows, policy), rows[~_purged(rows)]
    ranking = _ranking(rows, policy)
    summary = (
        f"AUC {ranking['challenger']:.3f} against the champion's {ranking['champion']:.3f}; "
        f"the difference's lower bound, {ranking['lower_bound']:+.3f}, "
        f"is {'' if ranking['passed'] else 'not '}above {-policy.auc_margin:+g}; "
        f"calibration is {'not ' if calibration['passed'] else ''}significantly worse."
    )
    return (
        _verdict("passed" if ranking["passed"] and calibration["passed"] else "failed", summary)
        | size
        | {
            "policy": policy.model_dump(),
            "auc": ranking,
            "calibration": calibration,
            "worst_segment": _worst_segment(rows),
            "grades": grade_moves(rows, scale),
            "flips": _flips(rows, policy),
        }
    )


def cutoff(pds: pd.Series, policy: Promotion, weights: np.ndarray | None = None) -> float:
    """The PD from which an application counts as declined."""
    method: Any = "linear" if weights is None else "inverted_cdf"
    return policy.cutoff or float(np.quantile(pds, 1 - DECLINED_SHARE, method=method, weights=weights))


def _comparable(
    project: Project, champion: Version, challenger: Bundle, feature_version: FeatureVersion
) -> Bundle:
    bundle = Registry(project).load(champion)
    if bundle.horizon_months != challenger.horizon_months:
        raise InputError(
            f"Version {champion.version} predicts default within {bundle.horizon_months} months, "
            f"and this one within {challenger.horizon_months}."
        )
    if missing := holdout.missing_input(bundle, feature_version.schema):
        raise InputError(f"Version {champion.version} reads {missing}, which this book does not have.")
    return bundle


def _verdict(status: str, summary: str, remedy: str = "") -> Verdict:
    return {"passed": status == "passed", "status": status, "summary": summary, "remedy": remedy}


def _purged(rows: pd.DataFrame) -> np.ndarray:
    return rows["purged"].to_numpy(bool) if "purged" in rows else np.zeros(len(rows), bool)


def _judged(rows: pd.DataFrame) -> Verdict:
    return _size(rows[~_purged(rows)]) | {"purged": int(_purged(rows).sum())}


def _insufficient(rows: pd.DataFrame, policy: Promotion, which: str) -> Verdict | None:
    """Defaults are counted before the purge, as the split counts them. The tests allow for the fewer that remain."""
    size, defaults, fewest = _judged(rows), defaults_in(rows), policy.fewest_defaults
    if MONTH in rows:
        # These windows come purged, so they need only the share that the applications' must keep after their purge.
        fewest = max(math.ceil(fewest / 3), 2)
    fewest_kept = min(fewest, FEWEST_SEGMENT_DEFAULTS)
    found = f"Insufficient data: the {len(rows):,} mature outcomes {which} hold {defaults:,} defaults"
    if min(defaults, (rows["default"] == 0).sum()) < fewest:
        noun = "borrower-months" if MONTH in rows else "loans"
        summary = f"{found}. The gate needs {fewest}, and as many good {noun}."
        remedy = f"Retrain on more mature {noun}, or lower `fewest_defaults` under [promotion] and retrain."
    elif size["defaults"] < fewest_kept:
        summary = (
            f"{found}, but the model learned {size['purged']:,} of them from other loans of the same firms. "
            f"The gate needs {fewest_kept} that it did not."
        )
        remedy = "Set `gap_months` under [split], which keeps the windows' horizons apart, and retrain."
    else:
        return None
    return _verdict("insufficient_data", summary, remedy) | size


def _size(rows: pd.DataFrame) -> Verdict:
    size: Verdict = {"rows": len(rows), "defaults": defaults_in(rows)}
    if "date" in rows and len(rows):
        size |= {"first": f"{rows['date'].min():%Y-%m-%d}", "last": f"{rows['date'].max():%Y-%m-%d}"}
    return size


def _aucs(rows: pd.DataFrame) -> Verdict:
    difference = auc_of(rows, minus=CHAMPION_PD)
    return {
        "challenger": auc_of(rows).value,
        "champion": auc_of(rows, CHAMPION_PD).value,
        "difference": difference.value,
        "error": difference.error,
    }


def _ranking(rows: pd.DataFrame, policy: Promotion) -> Verdict:
    bound = auc_of(rows, minus=CHAMPION_PD).lower(policy.confidence)
    return _aucs(rows) | {"lower_bound": bound, "passed": bound > -policy.auc_margin}


def _calibration(rows: pd.DataFrame, policy: Promotion) -> Verdict:
    # The purge takes out only defaults. Both models' odds fall in step, or the one with lower PDs would gain.
    kept = rows[~_purged(rows)]
    fall = np.log(count_of(kept[kept["default"] == 1]) / count_of(rows[rows["default"] == 1]))
    kept = kept.assign(
        **{name: special.expit(special.logit(kept[name]) + fall) for name in ("pd", CHAMPION_PD)}
    )
    extra = calibration_loss(kept, minus=CHAMPION_PD)
    # Two near-twins differ consistently, so a paired test alone would flag a gap too small to see.
    # The gap must also exceed the loss that chance gives to PDs that are exactly right.
    noise = float(special.chdtri(2, 1 - policy.confidence)) * rows_per_default(kept)
    bound = extra.lower(policy.confidence)
    return {
        "default_rate": mean_of(rows, "default"),
        **{
            name: {"mean_pd": mean_of(rows, column), "loss": calibration_loss(kept, column).value}
            for name, column in (("challenger", "pd"), ("champion", CHAMPION_PD))
        },
        "difference": extra.value,
        "lower_bound": bound,
        "noise": noise,
        "passed": not (bound > 0 and extra.value > noise),
    }


def _worst_segment(rows: pd.DataFrame) -> Verdict | None:
    found = [
        {"by": title, "segment": value} | _size(inside) | _aucs(inside)
        for title, value, inside in segments.parts(rows)
        if FEWEST_SEGMENT_DEFAULTS <= defaults_in(inside) <= len(inside) - FEWEST_SEGMENT_DEFAULTS
    ]
    return min(found, key=lambda segment: segment["difference"], default=None)


def grade_moves(rows: pd.DataFrame, scale: Calibration) -> Verdict:
    grades = pd.Index(list(scale.grades))
    before, after = (grades.get_indexer(scale.grade(rows[name].to_numpy())) for name in (CHAMPION_PD, "pd"))
    return {
        "scale": list(grades),
        "counts": statistics.migration_counts(before, after, len(grades), weights=weights_of(rows)).tolist(),
        "better": round(count_of(rows[after < before])),
        "worse": round(count_of(rows[after > before])),
        "two_or_more": round(count_of(rows[abs(after - before) > 1])),
    }


def _flips(rows: pd.DataFrame, policy: Promotion) -> Verdict:
    limit = cutoff(rows[CHAMPION_PD], policy, weights_of(rows))
    was, now = rows[CHAMPION_PD] >= limit, rows["pd"] >= limit
    flips = {"now_declined": now & ~was, "now_accepted": was & ~now}
    return {"cutoff": limit} | {
        name: {
            "rows": round(count_of(rows[inside])),
            "defaults": round(count_of(rows[inside & (rows["default"] == 1)])),
        }
        for name, inside in flips.items()
    }
