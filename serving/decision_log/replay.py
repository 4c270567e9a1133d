"""Recomputes a logged decision from its own version and feature version."""

from contextlib import closing
from typing import Any

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.serving.decision_log.decisions import DecisionLog, has_log
from spillover.serving.endpoint.answers import pack_features, unpack_features
from spillover.serving.endpoint.requests import as_applications
from spillover.serving.model_cache import ModelCache


def replay(project: Project, decision_id: str) -> dict[str, Any]:
    together = []
    if has_log(project):
        with closing(DecisionLog(project)) as log:
            together = log.made_with(decision_id)
    if not together:
        raise InputError(f"The log has no decision `{decision_id}`. Use the `decision_id` of an answer.")
    at = [made.decision_id for made in together].index(decision_id)
    logged = together[at]
    scorer = ModelCache(project).scorer(logged.model_version, logged.generation)
    # With the rest of its request, since the size of a batch can move a sum's last bit.
    scores = scorer.score(as_applications(scorer, [d.request for d in together], [d.date for d in together]))
    then = {"pd": logged.pd, "grade": logged.grade, "reasons": logged.reasons}
    now = {
        "pd": float(scores.pds[at]),
        "grade": scores.grades[at],
        "reasons": [reason._asdict() for reason in scores.reasons[at]],
    }
    used, found = (
        unpack_features(packed, scorer.bundle.spec)
        for packed in (logged.features, pack_features(scores.examples, at))
    )
    differences = [name for name in ("pd", "grade") if then[name] != now[name]]
    differences += ["reasons"] * (_substance(logged.reasons) != _substance(now["reasons"]))
    differences += [f"feature {name}" for name in used if used[name] != found[name]]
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


def _substance(reasons: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without their words, which follow today's labels."""
    return [reason | {"text": ""} for reason in reasons]
