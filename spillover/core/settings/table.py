"""What the settings of every table say: where its rows are, and how they were saved."""

import re
from datetime import date
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from spillover.core.contracts import column_name
from spillover.core.settings.base import Section

# In `missing` by column, the key of the words that hold for the whole table.
EVERY_COLUMN = "*"


def _words(given: object) -> object:
    """Codes may be written as numbers, and one alone needs no brackets."""
    listed = [given] if isinstance(given, str | int | float) else given
    return [str(word) for word in listed] if isinstance(listed, list) else listed


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


def check_no_credentials(path: str) -> str:
    """A path is shown in messages and kept in the book's lineage."""
    if re.search(r"://([^/@]*:.*@|.*[?&][\w-]+=)", path):
        raise ValueError(
            "an address must hold no password and no `?` options. Put credentials in the environment, "
            "as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For a database, set `url_env` and `query`."
        )
    return path


class TableSettings(Section):
    path: Annotated[str, AfterValidator(check_no_credentials)] = Field(
        "", description="A file or a glob, in the project's folder or in an object store."
    )
    query: str = Field(
        "",
        description="A SELECT statement that gives the rows, in place of `path`. It is DuckDB's SQL over the "
        "project's files or, with `url_env`, that database's SQL.",
    )
    url_env: str = Field("", description="The name of the environment variable that holds a database's URL.")
    columns: dict[str, str] = Field(
        default_factory=dict,
        description='Spillover\'s name for a column and your header, where they differ, as in `{ date = "Approved" '
        "}`.",
    )
    ignore: Words = Field((), description="Columns that are never read.")
    categorical: Words = Field((), description="Columns to read as codes, whatever they look like.")
    numeric: Words = Field((), description="Columns to read as numbers, whatever they look like.")
    protected: Words = Field(
        (),
        description="Columns that no model may read, in any table. They are kept for the fairness figures.",
    )
    groups: Words = Field((), description="Columns of codes whose firms form a group, such as a sector.")
    allow: Words = Field(
        (), description="Columns to use although they look like an id, a year, a later date or the outcome."
    )
    accept: Words = Field(
        (),
        description="Findings that someone has looked into, by the key in their message. A rule's bare name lets "
        "all of its findings through.",
    )
    complete_from: date | None = Field(
        None,
        description="The first day, as the files date it, from which no row is missing. It is inferred when absent.",
    )
    complete_through: date | None = Field(None, description="The last such day. It is inferred when absent.")

    header_row: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="The header's row, counted from 1, where it is not found by its names.",
    )
    column_names: Words = Field(
        (),
        description="For files with no header: a name for each column, in order. A file that has a header keeps it.",
    )
    sheet: str | None = Field(None, description="The workbook's sheet, where it is not found by its headers.")
    encoding: str = Field("utf-8", description='The text\'s encoding, such as `"cp1252"` or `"utf-16"`.')
    separator: str | None = Field(
        None, description="The character between cells, where it is not found by the headers."
    )
    quotes: bool | None = Field(
        None,
        description="`false` if the file never encloses cells in quotes, and `true` if a quoted cell may hold lines "
        "that look like rows.",
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where the cells do not show it."
    )
    date_format: str | None = Field(None, description='A `strptime` form, such as `"%d/%m/%Y"`.')
    date_origin: date | None = Field(
        None,
        description="Day 0 of dates that are counts of days: `1960-01-01` for SAS and Stata, `1970-01-01` for R, "
        "and `1904-01-01` for old Mac workbooks.",
    )
    timezone: str | None = Field(
        None, description='The zone in which a timestamp takes its day, such as `"Europe/Madrid"`.'
    )
    source_timezone: str | None = Field(
        None, description="The zone in which timestamps with no offset were written. It needs `timezone`."
    )
    missing: Words | dict[str, Words] = Field(
        (),
        description='More words or numbers that mean no value: `["unknown", -999]` for every column, or `{ cover = '
        '[999], "*" = ["unknown"] }` by column, where `"*"` is every column.',
    )

    _section: str = PrivateAttr("the table")

    @property
    def source(self) -> str:
        """What messages call the place that the rows come from."""
        return self.path or f"the query of {self._section}"

    @property
    def missing_by_column(self) -> dict[str, tuple[str, ...]]:
        if isinstance(self.missing, dict):
            return self.missing
        return {EVERY_COLUMN: self.missing} if self.missing else {}

    def missing_in(self, column: str) -> tuple[str, ...]:
        """The words for "no value" in a column. The setting may call it by our name or by the lender's header."""
        names = {EVERY_COLUMN, column, column_name(self.columns.get(column, column))}
        listed = self.missing_by_column.items()
        return tuple(word for key, words in listed if column_name(key) in names for word in words)

    @property
    def lag(self) -> int | None:
        return None

    @property
    def is_static(self) -> bool:
        return False

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.url_env and not self.query.strip():
            raise ValueError('`url_env` needs a `query`, such as "SELECT * FROM risk.loans", and no `path`.')
        if bool(self.path) == bool(self.query.strip()):
            raise ValueError("give either `path`, a file or a glob, or `query`, a SELECT statement.")
        return self

    @model_validator(mode="after")
    def _covers_some_days(self) -> Self:
        if self.is_static and (self.complete_from or self.complete_through):
            raise ValueError(
                "a `static` table has no dates to be complete for. Keep one of the two settings."
            )
        if self.complete_from and self.complete_through and self.complete_from > self.complete_through:
            raise ValueError("`complete_from` is after `complete_through`. Swap them.")
        return self

    @model_validator(mode="after")
    def _has_one_header(self) -> Self:
        if self.column_names and self.header_row:
            raise ValueError("`column_names` is for files with no header, so it cannot go with `header_row`.")
        return self

    @field_validator("url_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"\w*", name):
            raise ValueError(
                'give the name of an environment variable, such as "WAREHOUSE_URL", and put the URL there.'
            )
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f'unknown encoding `{name}`. Try "cp1252", "utf-16" or "gb18030".') from None
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, mark: str) -> str:
        if not re.fullmatch(r"[\t -!#-~]", mark):
            raise ValueError(
                f'`{mark}` is no separator. Give one character, such as ";", or "\\t" for a tab.'
            )
        return mark

    @field_validator("date_format")
    @classmethod
    def _has_a_year(cls, form: str) -> str:
        if not re.search("%[Yy]", form):
            raise ValueError(f'`{form}` has no %Y or %y for the year. Write DD/MM/YYYY as "%d/%m/%Y".')
        return form

    @field_validator("timezone", "source_timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f'unknown time zone `{name}`. Use a name such as "Europe/Madrid".') from None
        return name

    @model_validator(mode="after")
    def _has_a_zone_to_convert_to(self) -> Self:
        if self.source_timezone and not self.timezone:
            raise ValueError("`source_timezone` needs `timezone`, the zone in which your days begin and end.")
        return self
