"""Drift in what the champion reads, and in the PDs that it gives."""

from dataclasses import asdict

import numpy as np

from spillover.features import names
from spillover.monitoring.alerts import WARNING, Alert, Check
from spillover.monitoring.context import MonthContext
from spillover.monitoring.drift.columns import ColumnDrift, has_fallen, judge
from spillover.monitoring.drift.sharing import design_effects
from spillover.monitoring.reference import lenders_columns, watched_values
from spillover.monitoring.statistics import concentration, concentration_against_initial

SCORE = "pd"
RECENT_MONTHS = 3
# Until the book is this old, its features still change too fast to compare even with the months just before.
SETTLING_MONTHS = 12


def check_columns(context: MonthContext) -> Check:
    """The lender's columns are compared with training.

    Derived features also grow with the length of history, so they must differ from the months just before
    as well. A longer history never lowers a degree, so such a fall is compared with training alone.
    """
    if not len(context.rows):
        return Check({"columns": []}, lacking=context.too_few)
    reference, own = context.reference, lenders_columns(context.bundle.spec)
    values, earlier = watched_values(context.current, context.bundle), None
    effects, rows, alerts = design_effects(context.current), [], []
    for name in sorted(values, key=lambda name: -reference.importance.get(name, 0)):
        bins, others = reference.columns[name], None
        if name not in own and not (name.startswith(names.DEGREE) and has_fallen(bins, values[name])):
            earlier = _baselines(context) if earlier is None else earlier
            others = {baseline: found[name] for baseline, found in earlier.items()}
        drift = judge(name, bins, values[name], context.policy, tests(context), others, effects.get(name, 1))
        in_network = context.bundle.spec.roles.get(name, "own") != "own"
        alerts.append(drift.alert("network_drift" if in_network else "feature_drift", context.words(name)))
        importance = reference.importance.get(name, 0) / (sum(reference.importance.values()) or 1)
        rows.append(asdict(drift) | {"words": context.words(name), "importance": importance})
    return Check({"columns": rows}, [alert for alert in alerts if alert], context.too_few)


def check_scores(context: MonthContext) -> Check:
    if not len(context.rows):
        return Check(lacking=context.too_few)
    pds, initial = context.pds(context.rows), context.reference.grades
    drift = score_drift(context, SCORE, pds)
    way = "lower" if has_fallen(context.reference.scores, pds) else "higher"
    alerts = [alert] if (alert := drift.alert("score_drift", f"the PD, which is now {way}")) else []
    loans = np.bincount(context.ranks(context.rows), minlength=len(initial))
    crowding = concentration_against_initial(loans, concentration(initial).cv)
    if crowding.p < context.policy.significance and not context.too_few:
        message = f"{context.noun.capitalize()}s have crowded into fewer grades (p = {crowding.p:.2g})."
        alerts.append(Alert("concentration", SCORE, concentration(loans).herfindahl, message, WARNING))
    figures = {
        "drift": asdict(drift),
        "mean_pd": pds.mean(),
        "grades": dict(zip(context.grades, loans, strict=True)),
        "initial_grades": initial,
        "herfindahl": concentration(loans).herfindahl,
        "initial_herfindahl": concentration(initial).herfindahl,
        "concentration_p": crowding.p,
    }
    return Check(figures, alerts, context.too_few)


def score_drift(context: MonthContext, name: str, pds: np.ndarray) -> ColumnDrift:
    return judge(name, context.reference.scores, pds, context.policy, tests(context))


def tests(context: MonthContext) -> int:
    """How many distributions share the chance of a false alarm: the columns, and the PD in book and log."""
    return len(context.reference.columns) + 2


def _baselines(context: MonthContext) -> dict[str, dict[str, np.ndarray]]:
    month, enough = context.month, context.policy.fewest_applications
    recent = context.rows_of(month - RECENT_MONTHS, month - 1)
    if len(recent) < enough or month - context.months.min() < SETTLING_MONTHS:
        return {}
    spans = {
        f"the {RECENT_MONTHS} months before": recent,
        "a year before": context.rows_of(month - 12, month - 12),
    }
    return {
        name: watched_values(context.examples(rows), context.bundle)
        for name, rows in spans.items()
        if len(rows) >= enough
    }
