"""What a request may hold, from the book's own columns. Values are read as a file's cells would be."""

import json
import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from typing import Any

import numpy as np

from book.contracts import CONTRACTS, Type, column_name, nearest
from book.reading.conversion import FIRST_DAY, LAST_DAY
from book.reading.dates import parse_date
from book.reading.text import YES_NO, parse_text
from book.settings.tables import TableSettings
from features.assemble import Applications
from features.days import to_days
from features.keys import text_keys
from serving import limits
from serving.limits import Refusal
from serving.scorer import Scorer

Fields = dict[str, Any]
ISO_DAY = r"^\d{4}-\d\d-\d\d([T ].+)?$"
NUMERAL = re.compile(r"-?[\d.]+")


@dataclass(frozen=True)
class Kind:
    # Gives the value in the book's type, or raises ValueError with what it must be.
    read: Callable[[Any], Any]
    schema: dict[str, Any]


class Form:
    """`unused` names the columns that are accepted although this version does not read them."""

    def __init__(self, scorer: Scorer, unused: Collection[str] = ()) -> None:
        settings = scorer.project.settings.tables.applications
        self.required = scorer.required
        self.kinds = dict.fromkeys([*CONTRACTS["applications"].columns, *unused], UNUSED) | {
            name: _kind(kind, settings, scorer.bundle.seen.get(name, ()))
            for name, kind in scorer.types.items()
        }
        theirs = {column_name(header): name for name, header in settings.columns.items()}
        self._name = lru_cache(4096)(lambda sent: theirs.get(column_name(sent), column_name(sent)))

    def read(self, body: bytes, most: int) -> list[Fields]:
        rows = _rows(body, most)
        faults: list[dict] = []
        read = []
        for at, sent in enumerate(rows):
            fields, wrong = self._application(sent)
            read.append(fields)
            faults += [
                {"row": at, "application_id": fields.get("application_id"), "field": name, "message": message}
                for name, message in wrong
            ]
            if len(faults) >= limits.FAULTS:
                break
        if faults:
            first = faults[0]
            where = f"applications[{first['row']}]" + (
                f" ({first['application_id']})" * bool(first["application_id"])
            )
            about = f"`{first['field']}` " if first["field"] is not None else ""
            raise Refusal(
                422, "invalid_field", f"{where}: {about}{first['message']}", faults[: limits.FAULTS]
            )
        return read

    def _application(self, sent: Any) -> tuple[Fields, list[tuple[str | None, str]]]:
        if not isinstance(sent, _Pairs):
            return {}, [(None, "must be an object of fields.")]
        fields: Fields = {}
        wrong: list[tuple[str | None, str]] = []
        for key, value in sent:
            name = self._name(key) if len(key) <= limits.TEXT_CHARACTERS else ""
            if name not in self.kinds:
                like = nearest(name, self.kinds, 0.6)
                advice = f"Did you mean `{like}`?" if like else "See /openapi.json."
                wrong.append((key[:100], f"is not a column of the book. {advice}"))
            elif name in fields:
                wrong.append((key, "is given twice."))
            else:
                fields[name] = None
                try:
                    fields[name] = None if value is None else self.kinds[name].read(value)
                except ValueError as error:
                    wrong.append((key, f"must be {error}, or null."))
            if len(wrong) >= limits.FAULTS:
                return fields, wrong
        absent = [name for name in self.required if name not in fields]
        return fields, wrong + [(name, "is missing. Send null when there is no value.") for name in absent]


def as_applications(scorer: Scorer, rows: Sequence[Fields], days: Sequence[str]) -> Applications:
    values = {
        name: np.array([row.get(name) for row in rows], float if kind in ("number", "yes_no") else object)
        for name, kind in scorer.types.items()
        if kind not in ("id", "date") and any(name in row for row in rows)
    }
    return Applications(text_keys([row.get("firm_id") for row in rows]), to_days(days), values)


class _Pairs(list):
    """A JSON object that keeps repeated names, which a dict would silently drop."""


def _rows(body: bytes, most: int) -> list[Any]:
    try:
        sent = json.loads(body, object_pairs_hook=_Pairs)
    except RecursionError:
        raise Refusal(400, "too_deep", "The body is nested too deeply. Fields hold single values.") from None
    except ValueError as error:
        raise Refusal(400, "invalid_json", f"The body is not JSON: {error}") from None
    keys = [key for key, _ in sent] if isinstance(sent, _Pairs) else []
    if keys != ["applications"] or type(rows := sent[0][1]) is not list or not rows:
        field = next((key[:100] for key in keys if key != "applications"), "applications")
        message = 'The body must be {"applications": [...]}, with at least one application and nothing else.'
        fault = {"row": None, "application_id": None, "field": field, "message": message}
        raise Refusal(422, "invalid_body", message, [fault])
    if len(rows) > most:
        message = f"`applications` has {len(rows):,} rows, and the limit is {most:,}. Send fewer at a time."
        raise Refusal(413, "too_many_applications", message)
    return rows


def _kind(kind: Type, settings: TableSettings, seen: Collection[str]) -> Kind:
    if kind == "date":
        day = {
            "type": ["string", "null"],
            "pattern": ISO_DAY,
            "description": "YYYY-MM-DD. Defaults to today.",
        }
        return Kind(partial(_day, settings.model_copy(update={"date_format": None})), day)
    if kind == "number":
        return Kind(_number, {"type": ["number", "null"]})
    if kind == "yes_no":
        return Kind(
            _yes_no, {"type": ["number", "boolean", "string", "null"], "description": "1, 0, yes or no."}
        )
    # Only where the book's own codes look like numbers can a number be meant as one.
    coded = kind == "id" or any(NUMERAL.fullmatch(value) for value in seen)
    numeric = ["integer" if kind == "id" else "number"] * coded
    schema = {"type": ["string", *numeric, "null"], "maxLength": limits.TEXT_CHARACTERS}
    return Kind(partial(_text, settings.missing, numeric), schema)


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) < 1e308:
        raise ValueError("a finite number")
    return float(value)


def _yes_no(value: Any) -> float:
    if isinstance(value, str):
        if (word := value.strip().casefold()) not in YES_NO:
            raise ValueError("1, 0, true, false, yes or no")
        return YES_NO[word]
    return _number(int(value) if isinstance(value, bool) else value)


def _text(missing: Collection[str], numeric: list[str], value: Any) -> str | None:
    if (
        numeric
        and type(value) is float
        and abs(value) < 2**53
        and (value.is_integer() or "number" in numeric)
    ) or (numeric and type(value) is int):
        value = str(value)
    if not _is_text(value):
        raise ValueError(f"text of at most {limits.TEXT_CHARACTERS:,} characters")
    return parse_text(value, missing)


def _day(settings: TableSettings, value: Any) -> str:
    day: date | None = None
    if _is_text(value) and re.match(ISO_DAY, value):
        day = parse_date(value, settings=settings)
    if day is None or not FIRST_DAY <= np.datetime64(day) <= LAST_DAY:
        raise ValueError("a date from 1900 to 2199, as YYYY-MM-DD")
    return day.isoformat()


def _single(value: Any) -> Any:
    if not (_is_text(value) or (isinstance(value, int | float) and abs(value) < math.inf)):
        raise ValueError(
            f"a finite number, true, false or text of at most {limits.TEXT_CHARACTERS:,} characters"
        )
    return value


def _is_text(value: Any) -> bool:
    # JSON can spell half of a surrogate pair, which no encoding can store.
    return (
        isinstance(value, str)
        and len(value) <= limits.TEXT_CHARACTERS
        and not re.search("[\ud800-\udfff]", value)
    )


UNUSED = Kind(
    _single, {"type": ["string", "number", "boolean", "null"], "description": "Accepted and not used."}
)
