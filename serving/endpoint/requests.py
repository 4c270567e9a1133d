"""What a request may hold, from the book's own columns."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from spillover.core.contracts import CONTRACTS, column_name
from spillover.core.errors import InputError
from spillover.features.dataset.assemble import Applications
from spillover.features.days import to_days
from spillover.features.keys import text_keys
from spillover.models.bundle import Bundle
from spillover.serving import limits
from spillover.serving.curves import read_horizons
from spillover.serving.forms import Faulty, Fields, Form, Pairs, Wrong
from spillover.serving.ids import with_book_ids
from spillover.serving.limits import Refusal
from spillover.serving.links import LINKS, as_declared, links_field, links_of, strays
from spillover.serving.scorer import Scorer
from spillover.serving.values import UNUSED, as_column, kind_of

# What a body may have beside its applications.
SCORING, WHAT_IF = ("horizons", "language"), ("grade",)


@dataclass(frozen=True)
class Options:
    horizons: list[int]
    language: str | None = None
    grade: str | None = None


class RequestReader:
    """`unused` names the columns that are accepted although this version does not read them."""

    def __init__(self, scorer: Scorer, unused: Collection[str] = ()) -> None:
        settings = scorer.input_settings
        self._feature_version, self._bundle, self._languages = (
            scorer.feature_version,
            scorer.bundle,
            scorer.languages,
        )
        accepted = [*CONTRACTS["applications"].columns, *CONTRACTS["firms"].columns, *unused]
        read = {
            name: kind_of(name, kind, settings, scorer.bundle.seen.get(name, ()))
            for name, kind in scorer.types.items()
        }
        # A lender's own column of that name wins.
        kinds = {LINKS: links_field(scorer)} | dict.fromkeys(accepted, UNUSED) | read
        theirs = {column_name(header): name for name, header in settings.columns.items()}
        name_of = lru_cache(4096)(lambda sent: theirs.get(column_name(sent), column_name(sent)))
        labels = scorer.project.settings.labels
        self.application = Form(
            "Application", kinds, scorer.required, name_of, "a column of the book", labels
        )

    def read(
        self, body: bytes, most: int, today: str, allowed: Sequence[str] = SCORING
    ) -> tuple[list[Fields], Options]:
        rows, given = _body(body, most, allowed)
        options = self._options(given, allowed)
        read: list[Fields] = []
        faults: list[dict] = []
        links = 0
        for at, sent in enumerate(rows):
            try:
                read.append(fields := self.application.read(sent))
            except Faulty as faulty:
                fields = {"application_id": self.application.salvage(sent, "application_id")}
                faults += _faults(at, fields, faulty.wrong)
            if len(faults) >= limits.FAULTS:
                break
            if (links := links + len(links_of(fields))) > limits.REQUEST_LINKS:
                message = f"The request has over {limits.REQUEST_LINKS:,} `links`. Send fewer applications at a time."
                raise Refusal(413, "too_many_links", message)
        if links and not faults:
            days = to_days([row.get("date") or today for row in read])
            for at, stray in strays(self._feature_version, read, days):
                faults += _faults(at, read[at], [stray])
        if faults:
            first = faults[0]
            where = f"applications[{first['row']}]" + (
                f" ({first['application_id']})" * bool(first["application_id"])
            )
            about = f"`{first['field']}` " if first["field"] is not None else ""
            raise Refusal(
                422, "invalid_field", f"{where}: {about}{first['message']}", faults[: limits.FAULTS]
            )
        return read, options

    def _options(self, given: dict[str, Any], allowed: Sequence[str]) -> Options:
        horizons, language, grade = map(given.get, ("horizons", "language", "grade"))
        if horizons is not None and type(horizons) is not list:
            raise faulty_option("horizons", "`horizons` must be a list of months, such as [6, 12, 24].")
        if "grade" in allowed and type(grade) is not str:
            raise faulty_option("grade", 'Give the `grade` to reach as text, such as "C".')
        if language is not None:
            if type(language) is not str:
                raise faulty_option("language", '`language` must be text, such as "en".')
            try:
                self._languages(language)
            except InputError as error:
                raise faulty_option("language", str(error)) from None
        return Options(checked_horizons(self._bundle, horizons), language, grade)


def as_applications(scorer: Scorer, rows: Sequence[Fields], days: Sequence[str]) -> Applications:
    values = {
        name: as_column([row.get(name) for row in rows], kind)
        for name, kind in scorer.types.items()
        if name not in ("firm_id", "date") and any(name in row for row in rows)
    }
    firms = text_keys([row.get("firm_id") for row in rows])
    applications = Applications(firms, to_days(days), values, as_declared(rows))
    ids = [row.get("application_id") or str(at + 1) for at, row in enumerate(rows)]
    return with_book_ids(scorer.feature_version, applications, ids)


def checked_horizons(bundle: Bundle, sent: Any) -> list[int]:
    try:
        bundle.check_horizons(horizons := read_horizons(sent))
    except InputError as error:
        raise faulty_option("horizons", str(error)) from None
    return horizons


def faulty_option(name: str, message: str) -> Refusal:
    fault = {"row": None, "application_id": None, "field": name, "message": message}
    return Refusal(422, f"invalid_{name}", message, [fault])


def _faults(row: int, fields: Fields, wrong: Wrong) -> list[dict]:
    return [
        {"row": row, "application_id": fields.get("application_id"), "field": name, "message": message}
        for name, message in wrong
    ]


def _body(body: bytes, most: int, allowed: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    """Its `applications`, and all of its fields, as they were sent."""
    try:
        sent = json.loads(body, object_pairs_hook=Pairs)
    except RecursionError:
        raise Refusal(400, "too_deep", "The body is nested too deeply. Fields hold single values.") from None
    except ValueError as error:
        raise Refusal(400, "invalid_json", f"The body is not JSON: {error}") from None
    given = dict(sent) if isinstance(sent, Pairs) else {}
    rows, unknown = (
        given.get("applications"),
        [key for key in given if key not in ("applications", *allowed)],
    )
    if unknown or type(rows) is not list or not rows or len(given) < len(sent):
        field = unknown[0][:100] if unknown else "applications"
        others = " and ".join(f"`{name}`" for name in allowed)
        message = f'The body must be {{"applications": [...]}}, with at least one application, and may have {others}.'
        fault = {"row": None, "application_id": None, "field": field, "message": message}
        raise Refusal(422, "invalid_body", message, [fault])
    if len(rows) > most:
        message = f"`applications` has {len(rows):,} rows, and the limit is {most:,}. Send fewer at a time."
        raise Refusal(413, "too_many_applications", message)
    return rows, given
