"""One application from a request, read by the same rules as a row of a file."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from book import limits
from book.contracts import Type
from book.errors import InputError
from book.reading import dates, numbers
from book.reading.applications import scoring_types
from book.reading.headers import name_columns
from book.reading.text import parse_text
from book.settings.tables import TableSettings
from book.tables import Schema


class FieldError(InputError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def read_record(
    record: Mapping[str, Any], settings: TableSettings, schema: Schema
) -> dict[str, str | float | date | None]:
    """The fields that scoring reads, under the book's names. A blank number is NaN, and other blanks are None."""
    fields, types = list(record), scoring_types(schema)
    typed = {}
    for name, position in name_columns("applications", settings, fields, "The application").items():
        if name in types:
            try:
                typed[name] = _read(record[fields[position]], types[name], settings)
            except ValueError as error:
                raise FieldError(fields[position], f"`{fields[position]}` {error}") from None
    return typed


def _read(value: Any, kind: Type, settings: TableSettings) -> str | float | date | None:
    if isinstance(value, list | dict):
        raise ValueError("must be a single value.")
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > limits.CELL_BYTES:
        raise ValueError(f"is over the limit of {limits.CELL_BYTES:,} characters.")
    if kind in ("id", "category"):
        return parse_text(text, settings.missing)
    if kind == "date":
        days = {dates.parse_date(text, order, settings) for order in (dates.DAY_FIRST, dates.MONTH_FIRST)}
        if len(days := days - {dates.UNREADABLE}) != 1:
            raise ValueError(f"must be a date such as 2024-03-31, and is {text[:40]!r}.")
        return days.pop()
    marks = settings.decimal or ("." if "," not in text else ".,") if isinstance(value, str) else "."
    values = {numbers.parse_number(text, mark, settings.missing, kind == "yes_no") for mark in marks}
    if len(values := values - {numbers.UNREADABLE}) != 1:
        raise ValueError(f"must be a number such as 1200.5, or null, and is {text[:40]!r}.")
    number = values.pop()
    return math.nan if number in numbers.placeholders(settings.missing, settings.decimal or ".") else number
