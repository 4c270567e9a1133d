"""From a request's applications to its answer, which is logged before anyone sees it."""

import json
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import accumulate
from typing import Any

import msgpack
import numpy as np

from spillover.core.errors import InputError
from spillover.features.dataset.assemble import Applications, snapshot_months
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.days import day_name, first_day, to_days
from spillover.models.explain import neighbour_effects, similar_borrowers
from spillover.serving import limits
from spillover.serving.decision_log.decisions import Decision, DecisionLog, Entry, Exchange
from spillover.serving.decision_log.retries import as_logged, fingerprint
from spillover.serving.endpoint.batching import each_apart
from spillover.serving.endpoint.live import Champion
from spillover.serving.endpoint.requests import SCORING, Options, as_applications, faulty_option
from spillover.serving.forms import Fields
from spillover.serving.ids import AmbiguousId
from spillover.serving.limits import Refusal
from spillover.serving.reasons.wording import describe
from spillover.serving.scorer import Scorer, Scores
from spillover.serving.what_if import WhatIf


@dataclass(frozen=True)
class Question:
    champion: Champion
    body: bytes
    rows: list[Fields]
    days: list[str]
    months: list[int]
    options: Options
    # The request's `Idempotency-Key`.
    key: str | None = None

    @classmethod
    def read(
        cls,
        champion: Champion,
        body: bytes,
        most: int = limits.APPLICATIONS,
        key: str | None = None,
        allowed: Sequence[str] = SCORING,
    ) -> "Question":
        feature_version, today = champion.scorer.feature_version, date.today().isoformat()
        rows, options = champion.form.read(body, most, today, allowed)
        days = [row.get("date") or today for row in rows]
        months = snapshot_months(feature_version, to_days(days)).tolist()
        if sum(not feature_version.snapshot_path(month) for month in set(months)) > limits.COMPUTED_MONTHS:
            raise Refusal(
                413,
                "too_many_months",
                f"`date` spans over {limits.COMPUTED_MONTHS} months that have no stored snapshot. "
                "Send fewer at a time, or use `spillover score`.",
            )
        return cls(champion, body, rows, days, months, options, key)

    @property
    def applications(self) -> Applications:
        return _applications([self])

    @property
    def is_online(self) -> bool:
        return set(self.months) == {self.champion.scorer.feature_version.month}


def decide(questions: Sequence[Question], log: DecisionLog) -> list[Entry | Exception]:
    """Score like requests together, and log all in one commit. Each gets its entry, or its own error.

    One whose key another request took meanwhile gets that one's exchange, and no decisions.
    """
    alike, found = defaultdict[object, list[int]](list), dict[int, Entry | Exception]()
    for at, question in enumerate(questions):
        joins = question.champion.scorer.bundle.model.exact_in_any_batch
        alike[(id(question.champion), repr(question.options)) if joins else at].append(at)
    for places in alike.values():
        found |= zip(places, each_apart(_scored, [questions[at] for at in places]), strict=True)
    outcomes = [found[at] for at in range(len(questions))]
    entries = {at: entry for at, entry in enumerate(outcomes) if isinstance(entry, Entry)}
    if not entries:
        return outcomes
    for (at, entry), logged in zip(entries.items(), log.append_all([*entries.values()]), strict=True):
        if logged is not entry.exchange:
            outcomes[at] = Entry(logged, [], entry.key)
    return outcomes


def _applications(questions: Sequence[Question]) -> Applications:
    rows = [row for question in questions for row in question.rows]
    days = [day for question in questions for day in question.days]
    try:
        return as_applications(questions[0].champion.scorer, rows, days)
    except AmbiguousId as error:
        fault = {"row": error.row, "application_id": error.application_id, "field": error.field}
        raise Refusal(422, "invalid_field", str(error), [fault | {"message": error.WHY}]) from None


def _scored(questions: Sequence[Question]) -> list[Entry]:
    """They have one champion, and the same options."""
    scorer, options = questions[0].champion.scorer, questions[0].options
    scores = scorer.score(_applications(questions), horizons=options.horizons, language=options.language)
    firsts = accumulate((len(question.rows) for question in questions), initial=0)
    return [_entry(question, scores, first) for question, first in zip(questions, firsts, strict=False)]


def _entry(question: Question, scores: Scores, first: int) -> Entry:
    """What is logged of a request, whose applications are the rows of `scores` from `first` on."""
    scorer, feature_version = question.champion.scorer, question.champion.scorer.feature_version
    entries: list[dict[str, Any]] = [
        {"decision_id": _new_id()} | entry for entry in _entries(question, scores, first)
    ]
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    decisions = [
        Decision(
            logged_at=now,
            application_id=row.get("application_id"),
            firm_id=row.get("firm_id"),
            date=question.days[at],
            model_version=scorer.version,
            book=feature_version.book,
            generation=feature_version.id,
            challenger_version=question.champion.state.challenger,
            request={name: value for name, value in row.items() if name in question.champion.logged},
            features=pack_features(scores.examples, first + at),
            **{name: entry[name] for name in ("decision_id", "pd", "grade", "reasons", "warnings")},
        )
        for at, (row, entry) in enumerate(zip(question.rows, entries, strict=True))
    ]
    return Entry(Exchange(question.body, _answer(scorer, entries)), decisions, question.key)


def repeat(logged: Exchange, body: bytes) -> bytes:
    """The logged answer, for a retry of the same request. A client may space or order its JSON anew."""
    if body != logged.body and fingerprint(body) != as_logged(logged.body):
        raise Refusal(
            409, "key_reused", "This `Idempotency-Key` was used for another request. Use a new one."
        )
    return logged.answer


def explain(question: Question) -> bytes:
    """For analysts: every attribution and neighbour. It names other firms, and is no decision."""
    scorer = question.champion.scorer
    bundle, labels = scorer.bundle, scorer.project.settings.labels
    scores = scorer.score(question.applications, horizons=question.options.horizons, analyst=True)
    moves, around = bundle.attributions(scores.examples), neighbour_effects(bundle, scores.examples)
    similar = similar_borrowers(bundle, scores.examples)
    read = np.isin(bundle.spec.factors, list(bundle.model.inputs))
    entries = _entries(question, scores)
    for at, entry in enumerate(entries):
        values = unpack_features(pack_features(scores.examples, at), bundle.spec)
        entry["attributions"] = [
            {
                "feature": (factor := bundle.spec.factors[place]),
                "text": describe(factor, bundle.spec, labels),
                "value": values.get(factor),
                "impact": moves[at, place],
            }
            for place in np.argsort(-abs(moves[at]), kind="stable")
            if read[place]
        ]
        mine = around[around["row"] == at].drop(columns="row")
        entry["neighbours"] = mine.astype(object).where(mine.notna(), None).to_dict("records")
        entry["similar_borrowers"] = similar[similar["row"] == at].drop(columns="row").to_dict("records")
    return _answer(scorer, entries)


def what_if(question: Question) -> bytes:
    """It is no decision either, and tells no more than a few calls of /score would."""
    scorer = question.champion.scorer
    try:
        search = WhatIf(scorer, str(question.options.grade))
    except InputError as error:
        raise faulty_option("grade", str(error)) from None
    ids = (row.get("application_id") or str(at + 1) for at, row in enumerate(question.rows))
    found = zip(ids, search(question.applications), strict=True)
    return _answer(scorer, [{"application_id": name, **answer} for name, answer in found])


def pack_features(examples: Examples, row: int) -> bytes:
    return msgpack.packb([examples.table[row].astype("<f4").tobytes(), examples.categories[row].tolist()])


def unpack_features(packed: bytes, spec: FeatureSpec) -> dict[str, Any]:
    numbers, categories = msgpack.unpackb(packed)
    values = [None if np.isnan(value) else float(str(value)) for value in np.frombuffer(numbers, "<f4")]
    return dict(zip(spec.factors, values + categories, strict=False))


def _entries(question: Question, scores: Scores, first: int = 0) -> list[dict[str, Any]]:
    dated = question.champion.scorer.feature_version.dated
    snapshots = {month: day_name(first_day(month)) if dated else None for month in set(question.months)}
    return [
        {
            "application_id": row.get("application_id") or str(at - first + 1),
            "pd": float(scores.pds[at]),
            "grade": scores.grades[at],
            **{name: float(pds[at]) for name, pds in scores.curves.items()},
            "snapshot_date": snapshots[question.months[at - first]],
            "reasons": [reason._asdict() for reason in scores.reasons[at]],
            "warnings": scores.warnings.of(at),
        }
        for at, row in enumerate(question.rows, first)
    ]


def _answer(scorer: Scorer, entries: list[dict[str, Any]]) -> bytes:
    return json.dumps({"model_version": scorer.version, "scores": entries}, allow_nan=False).encode()


def _new_id() -> str:
    """Begins with the time, so that the log's index grows at its end."""
    return f"{int(datetime.now(UTC).timestamp()):08x}{uuid.uuid4().hex[8:]}"
