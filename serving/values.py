"""The types of a request's single values, which pydantic reads as a file's cells would be read."""

import re
from collections.abc import Collection
from datetime import date
from functools import lru_cache, partial
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

from spillover.core.contracts import Type
from spillover.core.settings.table import TableSettings
from spillover.data.parsing.conversion import FIRST_DAY, LAST_DAY
from spillover.data.parsing.dates import UNREADABLE, parse_date
from spillover.data.parsing.numbers import LARGEST, placeholders
from spillover.data.parsing.own_dates import as_numbers
from spillover.data.parsing.text import YES_NO, is_missing, parse_text
from spillover.serving import limits
from spillover.serving.forms import FieldType

ISO_DAY = r"^\d{4}-\d\d-\d\d([T ].+)?$"
NUMERAL = re.compile(r"-?[\d.]+")

Text = Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)]
Day = Annotated[Text, Field(json_schema_extra={"pattern": ISO_DAY})]
TEXT = f"text of at most {limits.TEXT_CHARACTERS:,} characters"
UNUSED = FieldType(
    Text | int | FiniteFloat | bool, f"a finite number, true, false or {TEXT}", "Accepted and not used."
)


def kind_of(name: str, kind: Type, settings: TableSettings, seen: Collection[str] = ()) -> FieldType:
    missing = settings.missing_in(name)
    if kind in ("date", "day"):
        given = settings.model_copy(update={"date_format": None}), missing
        read = AfterValidator(lru_cache(256)(partial(_day if kind == "date" else _own_day, *given)))
        if kind == "day":
            return FieldType(Annotated[Day, read], "a date, as YYYY-MM-DD", "YYYY-MM-DD.")
        expected = "a date from 1900 to 2199, as YYYY-MM-DD"
        return FieldType(Annotated[Day, read], expected, "YYYY-MM-DD. Defaults to today.")
    blank = AfterValidator(partial(_number, placeholders(missing, settings.decimal or ".")))
    number = Annotated[FiniteFloat, Field(ge=-LARGEST, le=LARGEST), blank]
    if kind == "number":
        return FieldType(number, f"a number without quotes, from {-LARGEST:g} to {LARGEST:g}")
    if kind == "yes_no":
        word = Annotated[Text, AfterValidator(partial(_yes_no, missing))]
        either: Any = number | Annotated[bool, blank] | word
        return FieldType(either, "1, 0, true, false, yes or no", "1, 0, yes or no.")
    # Codes repeat, and ids do not.
    parse = lru_cache(0 if kind == "id" else 256)(lambda value: parse_text(value, missing))
    text: Any = Annotated[Text, AfterValidator(parse)]
    # Only where the book's own codes look like numbers can a number be meant as one.
    if kind == "id" or any(NUMERAL.fullmatch(value) for value in seen):
        sent = Text | (int if kind == "id" else float)
        text = Annotated[text, BeforeValidator(partial(_spelled, kind != "id"), sent)]
    return FieldType(text, TEXT)


def as_column(values: list[Any], kind: Type) -> np.ndarray:
    """One field of several applications, as the book holds it."""
    if kind == "day":
        return as_numbers(np.array(values, "datetime64[D]"))
    return np.array(values, float if kind in ("number", "yes_no") else object)


def _number(blanks: list[float], value: float) -> float | None:
    return None if value in blanks else value + 0.0


def _yes_no(missing: Collection[str], value: str) -> float | None:
    if is_missing(value, missing):
        return None
    if (word := value.strip().casefold()) not in YES_NO:
        raise ValueError
    return YES_NO[word]


def _spelled(fractions: bool, value: Any) -> Any:
    exact = type(value) is float and abs(value) < 2**53 and (fractions or value.is_integer())
    return str(value) if exact or type(value) is int else value


def _day(settings: TableSettings, missing: Collection[str], value: str) -> str:
    day: date | None = (
        parse_date(value, settings=settings, missing=missing) if re.match(ISO_DAY, value) else None
    )
    if day is None or not FIRST_DAY <= np.datetime64(day) <= LAST_DAY:
        raise ValueError
    return day.isoformat()


def _own_day(settings: TableSettings, missing: Collection[str], value: str) -> str | None:
    if is_missing(value, missing):
        return None
    day = parse_date(value, settings=settings) if re.match(ISO_DAY, value) else None
    if not day or day == UNREADABLE:
        raise ValueError
    return day.isoformat()
