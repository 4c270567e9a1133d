"""Recomputes a logged decision from its own version and feature version."""

import math
from contextlib import closing
from typing import Any

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.serving.curves import COLUMN
from spillover.serving.decision_log.decisions import DecisionLog, has_log
from spillover.serving.decision_log.expiry import why_gone
from spillover.serving.endpoint.answers import pack_features, unpack_features
from spillover.serving.endpoint.requests import as_applications
from spillover.serving.model_cache import ModelCache
from spillover.serving.scorer import Scorer, Scores

# Another processor, or another release of a library, adds 32-bit numbers in another order. These allow for that.
# In log-odds, so that no PD may move by more than 1e-5.
PD_TOLERANCE = 4e-5
# Of a PD at another horizon, whose logarithm can move twice as far.
CURVE_TOLERANCE = 2 * PD_TOLERANCE
# Impacts are logged rounded, and noise can tip the last digit.
IMPACT_TOLERANCE = 1e-3
FEATURE_TOLERANCE = 1e-5


def replay(project: Project, decision_id: str) -> dict[str, Any]:
    together, answered = [], []
    if has_log(project):
        with closing(DecisionLog(project)) as log:
            if together := log.made_with(decision_id):
                answered = log.answer_to(decision_id)["scores"]
    if not together:
        raise InputError(
            why_gone(project, decision_id)
            or f"The log has no decision `{decision_id}`. Use the `decision_id` of an answer."
        )
    at = [made.decision_id for made in together].index(decision_id)
    logged = together[at]
    scorer = ModelCache(project).scorer(logged.model_version, logged.generation)
    # With the rest of its request, since the size of a batch can move a sum's last bit.
    scores = scorer.score(
        as_applications(scorer, [d.request for d in together], [d.date for d in together]),
        horizons=[int(named[1]) for named in map(COLUMN.fullmatch, answered[at]) if named],
        # These need no catalogue, so not even a faulty one keeps a decision from being replayed.
        analyst=True,
    )
    curve = {name: float(pds[at]) for name, pds in scores.curves.items()}
    then = {
        "pd": logged.pd,
        **{name: answered[at][name] for name in curve},
        "grade": logged.grade,
        "reasons": logged.reasons,
    }
    now = {
        "pd": float(scores.pds[at]),
        **curve,
        "grade": scores.grades[at],
        "reasons": _reasons(scorer, scores, at, logged.reasons),
    }
    used, found = (
        unpack_features(packed, scorer.bundle.spec)
        for packed in (logged.features, pack_features(scores.examples, at))
    )
    pd = float(scores.pds[at])
    agrees = {
        "pd": abs(pd - logged.pd) <= PD_TOLERANCE * pd * (1 - pd),
        **{name: math.isclose(then[name], curve[name], rel_tol=CURVE_TOLERANCE) for name in curve},
        "grade": logged.grade == now["grade"],
        "reasons": _same_reasons(logged.reasons, now["reasons"]),
    } | {f"feature {name}": _close(used[name], found[name], FEATURE_TOLERANCE) for name in used}
    differences = [name for name, same in agrees.items() if not same]
    facts = (
        "decision_id",
        "logged_at",
        "application_id",
        "date",
        "model_version",
        "book",
        "generation",
        "request",
    )
    return {name: getattr(logged, name) for name in facts} | {
        "matches": not differences,
        "differences": differences,
        "logged": then | {"warnings": logged.warnings, "features": used},
        "recomputed": now,
    }


def _reasons(scorer: Scorer, scores: Scores, row: int, logged: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """In the built-in words, withholding what was withheld then, whatever the lender discloses today."""
    codes = {reason.get("code") for reason in logged}
    # Release 0.1.0 had no codes, and withheld no cause.
    if None in codes:
        return [scorer.disclosure.specific(cause)._asdict() for cause in scores.causes[row]]
    told = scorer.disclosure.reasons(
        scores.causes[row], is_shown=lambda cause: cause.finding.code in codes - {cause.finding.general}
    )
    return [reason._asdict() for reason in told]


def _same_reasons(logged: list[dict[str, Any]], found: list[dict[str, Any]]) -> bool:
    """Apart from their words, which the lender may have changed since."""
    return len(logged) == len(found) and all(
        all(then.get(name, now[name]) == now[name] for name in ("feature", "direction", "code"))
        and all(
            _close(then.get(name, now[name]), now[name], FEATURE_TOLERANCE) for name in ("value", "usual")
        )
        and _close(then["impact"], now["impact"], IMPACT_TOLERANCE)
        for then, now in zip(logged, found, strict=True)
    )


def _close(logged: object, found: object, tolerance: float) -> bool:
    if isinstance(logged, float) and isinstance(found, float):
        return math.isclose(logged, found, rel_tol=FEATURE_TOLERANCE, abs_tol=tolerance)
    return logged == found
