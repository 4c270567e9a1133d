"""A request's single values, read as a file's cells would be."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import numpy as np

from spillover.core.contracts import Type, nearest
from spillover.core.settings.tables import TableSettings
from spillover.data.parsing.conversion import FIRST_DAY, LAST_DAY
from spillover.data.parsing.dates import UNREADABLE, parse_date
from spillover.data.parsing.numbers import LARGEST, placeholders
from spillover.data.parsing.own_dates import as_numbers
from spillover.data.parsing.text import YES_NO, is_missing, parse_text
from spillover.serving import limits

Fields = dict[str, Any]
# Each faulty field's name, and what is wrong with it.
Wrong = list[tuple[str | None, str]]
ISO_DAY = r"^\d{4}-\d\d-\d\d([T ].+)?$"
NUMERAL = re.compile(r"-?[\d.]+")


@dataclass(frozen=True)
class FieldType:
    # Gives the value in the book's type, or raises ValueError with what it must be.
    read: Callable[[Any], Any]
    schema: dict[str, Any]


class Pairs(list):
    """A JSON object that keeps repeated names, which a dict would silently drop."""


def read_object(
    sent: Any, kinds: dict[str, FieldType], name_of: Callable[[str], str], what: str
) -> tuple[Fields, Wrong]:
    """`what` says what a field's name should have been."""
    if not isinstance(sent, Pairs):
        return {}, [(None, "must be an object of fields.")]
    fields: Fields = {}
    wrong: Wrong = []
    for key, value in sent:
        name = name_of(key) if len(key) <= limits.TEXT_CHARACTERS else ""
        if name not in kinds:
            like = nearest(name, kinds, 0.6)
            advice = f"Did you mean `{like}`?" if like else "See /openapi.json."
            wrong.append((key[:100], f"is not {what}. {advice}"))
        elif name in fields:
            wrong.append((key, "is given twice."))
        else:
            fields[name] = None
            try:
                fields[name] = None if value is None else kinds[name].read(value)
            except ValueError as error:
                wrong.append((key, f"must be {error}, or null."))
        if len(wrong) >= limits.FAULTS:
            break
    return fields, wrong


def kind_of(name: str, kind: Type, settings: TableSettings, seen: Collection[str] = ()) -> FieldType:
    missing = settings.missing_in(name)
    if kind in ("date", "day"):
        day = {
            "type": ["string", "null"],
            "pattern": ISO_DAY,
            "description": "YYYY-MM-DD." + " Defaults to today." * (kind == "date"),
        }
        read = _day if kind == "date" else _own_day
        return FieldType(partial(read, settings.model_copy(update={"date_format": None}), missing), day)
    number = partial(_number, placeholders(missing, settings.decimal or "."))
    if kind == "number":
        return FieldType(number, {"type": ["number", "null"], "minimum": -LARGEST, "maximum": LARGEST})
    if kind == "yes_no":
        schema = {"type": ["number", "boolean", "string", "null"], "description": "1, 0, yes or no."}
        return FieldType(partial(_yes_no, missing, number), schema)
    # Only where the book's own codes look like numbers can a number be meant as one.
    coded = kind == "id" or any(NUMERAL.fullmatch(value) for value in seen)
    numeric = ["integer" if kind == "id" else "number"] * coded
    text = {"type": ["string", *numeric, "null"], "maxLength": limits.TEXT_CHARACTERS}
    return FieldType(partial(_text, missing, numeric), text)


def _number(blanks: list[float], value: Any) -> float | None:
    if type(value) not in (int, float) or not abs(value) <= LARGEST:
        raise ValueError(f"a number without quotes, from {-LARGEST:g} to {LARGEST:g}")
    return None if value in blanks else float(value) + 0.0


def _yes_no(missing: Collection[str], number: Callable[[Any], float | None], value: Any) -> float | None:
    if not isinstance(value, str):
        return number(int(value) if isinstance(value, bool) else value)
    if _is_text(value) and is_missing(value, missing):
        return None
    if (word := value.strip().casefold()) not in YES_NO:
        raise ValueError("1, 0, true, false, yes or no")
    return YES_NO[word]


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


def _day(settings: TableSettings, missing: Collection[str], value: Any) -> str:
    day: date | None = None
    if _is_text(value) and re.match(ISO_DAY, value):
        day = parse_date(value, settings=settings, missing=missing)
    if day is None or not FIRST_DAY <= np.datetime64(day) <= LAST_DAY:
        raise ValueError("a date from 1900 to 2199, as YYYY-MM-DD")
    return day.isoformat()


def _own_day(settings: TableSettings, missing: Collection[str], value: Any) -> str | None:
    if _is_text(value) and is_missing(value, missing):
        return None
    if _is_text(value) and re.match(ISO_DAY, value):
        day = parse_date(value, settings=settings)
        if day and day != UNREADABLE:
            return day.isoformat()
    raise ValueError("a date, as YYYY-MM-DD")


def as_column(values: list[Any], kind: Type) -> np.ndarray:
    """One field of several applications, as the book holds it."""
    if kind == "day":
        return as_numbers(np.array(values, "datetime64[D]"))
    return np.array(values, float if kind in ("number", "yes_no") else object)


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


UNUSED = FieldType(
    _single, {"type": ["string", "number", "boolean", "null"], "description": "Accepted and not used."}
)
