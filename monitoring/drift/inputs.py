"""Drift in what the champion reads, and in the PDs that it gives."""

from dataclasses import asdict

import numpy as np

from features import names
from monitoring.alerts import WARNING, Alert, Check
from monitoring.drift.columns import ColumnDrift, has_fallen, judge
from monitoring.drift.sharing import design_effects
from monitoring.reference import lenders_columns, watched_values
from monitoring.statistics import concentration, concentration_against_initial
from monitoring.watch import Watch

SCORE = "pd"
RECENT_MONTHS = 3
# Until the book is this old, its features still change too fast to compare even with the months just before.
SETTLING_MONTHS = 12


def check_columns(watch: Watch) -> Check:
    """The lender's columns are compared with training.

    Derived features also grow with the length of history, so they must differ from the months just before
    as well. A longer history never lowers a degree, so such a fall is compared with training alone.
    """
    if not len(watch.rows):
        return Check({"columns": []}, lacking=watch.too_few)
    reference, own = watch.reference, lenders_columns(watch.bundle.layout)
    values, earlier = watched_values(watch.current, watch.bundle), None
    effects, rows, alerts = design_effects(watch.current), [], []
    for name in sorted(values, key=lambda name: -reference.importance.get(name, 0)):
        bins, others = reference.columns[name], None
        if name not in own and not (name.startswith(names.DEGREE) and has_fallen(bins, values[name])):
            earlier = _baselines(watch) if earlier is None else earlier
            others = {baseline: found[name] for baseline, found in earlier.items()}
        drift = judge(name, bins, values[name], watch.policy, tests(watch), others, effects.get(name, 1))
        in_network = watch.bundle.layout.roles.get(name, "own") != "own"
        alerts.append(drift.alert("network_drift" if in_network else "feature_drift", watch.words(name)))
        importance = reference.importance.get(name, 0) / (sum(reference.importance.values()) or 1)
        rows.append(asdict(drift) | {"words": watch.words(name), "importance": importance})
    return Check({"columns": rows}, [alert for alert in alerts if alert], watch.too_few)


def check_scores(watch: Watch) -> Check:
    if not len(watch.rows):
        return Check(lacking=watch.too_few)
    pds, initial = watch.pds(watch.rows), watch.reference.grades
    drift = score_drift(watch, SCORE, pds)
    way = "lower" if has_fallen(watch.reference.scores, pds) else "higher"
    alerts = [alert] if (alert := drift.alert("score_drift", f"the PD, which is now {way}")) else []
    loans = np.bincount(watch.ranks(watch.rows), minlength=len(initial))
    crowding = concentration_against_initial(loans, concentration(initial).cv)
    if crowding.p < watch.policy.significance and not watch.too_few:
        message = f"Applications have crowded into fewer grades (p = {crowding.p:.2g})."
        alerts.append(Alert("concentration", SCORE, concentration(loans).herfindahl, message, WARNING))
    figures = {
        "drift": asdict(drift),
        "mean_pd": pds.mean(),
        "grades": dict(zip(watch.grades, loans, strict=True)),
        "initial_grades": initial,
        "herfindahl": concentration(loans).herfindahl,
        "initial_herfindahl": concentration(initial).herfindahl,
        "concentration_p": crowding.p,
    }
    return Check(figures, alerts, watch.too_few)


def score_drift(watch: Watch, name: str, pds: np.ndarray) -> ColumnDrift:
    return judge(name, watch.reference.scores, pds, watch.policy, tests(watch))


def tests(watch: Watch) -> int:
    """How many distributions share the chance of a false alarm: the columns, and the PD in book and log."""
    return len(watch.reference.columns) + 2


def _baselines(watch: Watch) -> dict[str, dict[str, np.ndarray]]:
    month, enough = watch.month, watch.policy.fewest_applications
    recent = watch.rows_of(month - RECENT_MONTHS, month - 1)
    if len(recent) < enough or month - watch.months.min() < SETTLING_MONTHS:
        return {}
    spans = {
        f"the {RECENT_MONTHS} months before": recent,
        "a year before": watch.rows_of(month - 12, month - 12),
    }
    return {
        name: watched_values(watch.examples(rows), watch.bundle)
        for name, rows in spans.items()
        if len(rows) >= enough
    }
