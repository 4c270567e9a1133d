"""The book in memory: typed tables, and what each of their columns means."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from spillover.core.contracts import is_firm_feed
from spillover.core.settings.table import TableSettings

Kind = Literal["number", "category"]
TEXT = "string[pyarrow]"
STATIC_DATE = pd.Timestamp("1900-01-01")
# As an as-of date, it hides no row.
END_OF_TIME = date(2250, 1, 1)
# All that outcomes depend on.
OUTCOME_TABLES = ("applications", "defaults", "aliases")
# The tables that show money moving. Cash flows come from the first of them that a book has.
MONEY_TABLES = ("transactions", "payments")


@dataclass(frozen=True)
class Columns:
    """The lender's own columns of one table, beyond those that its contract names."""

    # In name order. Includes the groups; for `events`, these are the attributes.
    features: dict[str, Kind] = field(default_factory=dict)
    groups: list[str] = field(default_factory=list)
    # Stored for fairness figures, and never features.
    protected: dict[str, Kind] = field(default_factory=dict)
    # In the files but read by no model, and not stored unless they are `weight` or `benchmark`.
    ignored: list[str] = field(default_factory=list)
    # The numbers that are only ever 1 or 0, for which Yes and No are accepted too.
    yes_no: list[str] = field(default_factory=list)
    # The numbers that are dates, as days from 1970. Models read their ages.
    dates: list[str] = field(default_factory=list)
    # An undated extract, whose rows all carry `STATIC_DATE`.
    static: bool = False
    # Of exposures: the statuses that the lender lists as closing a facility.
    closed: list[str] = field(default_factory=list)
    # For a feed about firms: whether its ids are declared to be accounts, and for how many months an account's
    # row counts towards its firm's sum. With 0, nothing is summed.
    by_account: bool = False
    account_months: int = 0
    # Of applications: the columns that `[target] weight` and `[benchmark]` name. Stored, and never features.
    weight: str = ""
    benchmark: str = ""

    @property
    def closed_after(self) -> int | None:
        """The months without a row of any of a firm's accounts, after which their last sum no longer counts."""
        return self.account_months + 1 if self.by_account and not self.static else None

    @property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.features.items() if kind == "number"]

    @property
    def categories(self) -> list[str]:
        return [name for name, kind in self.features.items() if kind == "category"]


@dataclass(frozen=True)
class Timing:
    """What the lender's settings say about one table's dates."""

    lag_days: int = 0
    # The days that the lender vouches for, in ISO form and as the files date them, so without the lag.
    complete_from: str | None = None
    complete_through: str | None = None

    @classmethod
    def of(cls, settings: TableSettings) -> "Timing":
        days = settings.complete_from, settings.complete_through
        return cls(settings.lag or 0, *(day.isoformat() if day else None for day in days))


@dataclass(frozen=True)
class TapeDefaults:
    """How a book's defaults were found in its tape."""

    # As `[target.default]`.
    rule: dict[str, Any]
    # The days for which the tape shows every default, whether declared or inferred.
    span: Timing


@dataclass(frozen=True)
class Schema:
    tables: dict[str, Columns]
    # False when `applications` has no ids of its own, so that its rows were numbered.
    has_application_ids: bool = True
    # For each table of which the settings say any of it.
    timing: dict[str, Timing] = field(default_factory=dict)
    tape_defaults: TapeDefaults | None = None

    def of(self, table: str) -> Columns:
        return self.tables.get(table, Columns())

    def timing_of(self, table: str) -> Timing:
        return self.timing.get(table, Timing())

    @cached_property
    def firm_feeds(self) -> tuple[str, ...]:
        """The tables about firms, in name order. A book that has none reads as having an empty `firms`."""
        return tuple(sorted(filter(is_firm_feed, self.tables))) or ("firms",)

    @property
    def record_tables(self) -> tuple[str, ...]:
        """The tables whose rows describe a firm by the lender's own columns."""
        return ("applications", *self.firm_feeds)

    def name_of(self, table: str, column: str) -> str:
        """A feature keeps the lender's name. One of a feed gets the feed's too, if another table has the same."""
        others = (self.of(other).features for other in self.record_tables if other != table)
        is_shared = table != "applications" and any(column in features for features in others)
        return f"{table}.{column}" if is_shared else column

    @property
    def static(self) -> list[str]:
        """The tables that are undated extracts."""
        return sorted(name for name, columns in self.tables.items() if columns.static)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        """The inverse of `dataclasses.asdict`."""
        return _STORED_SCHEMA.validate_python(stored)


_STORED_SCHEMA = TypeAdapter(Schema)


@dataclass(frozen=True)
class RowCounts:
    """What became of the rows in one table's files."""

    read: int
    # By reason. Payments within one firm are here, though they stay in the table: who holds an account
    # may be learned later, and earlier months must not change with it.
    dropped: dict[str, int] = field(default_factory=dict)

    @property
    def used(self) -> int:
        return self.read - sum(self.dropped.values())


@dataclass(frozen=True)
class Book:
    """The tables that the lender has, under the contract's column names, each with a fresh RangeIndex.

    Ids, relations and categories are `TEXT`, dates are naive `datetime64[ns]` at midnight, and numbers
    are float64, as is `default` (1, 0 or NaN). An optional column that the lender lacks is absent,
    except `application_id` of `applications` and `date` of `defaults`. `booked` is 1 or 0. A `date` is
    already moved by its table's `lag_days`, and ids are as the files have them, aliases unresolved.
    """

    tables: dict[str, pd.DataFrame]
    schema: Schema
    # For each table of which intake dropped any row.
    counts: dict[str, RowCounts] = field(default_factory=dict)
    # By table and column, the decimal mark that the files had. It is not stored, being no part of the content.
    decimals: dict[str, dict[str, str]] = field(default_factory=dict, compare=False)

    @property
    def applications(self) -> pd.DataFrame:
        return self.tables["applications"]

    @property
    def dated(self) -> bool:
        return "date" in self.applications

    @property
    def booked(self) -> np.ndarray:
        """Marks the applications that became loans."""
        rows = self.applications
        return (rows["booked"] == 1).to_numpy() if "booked" in rows else np.ones(len(rows), bool)

    @property
    def outcomes(self) -> "Book":
        return Book({name: self.tables[name] for name in OUTCOME_TABLES if name in self.tables}, self.schema)

    def daily(self) -> dict[str, pd.Series]:
        """For each table that has dates, the rows on each day that has any, in order of day."""
        return {
            name: rows["date"].value_counts().sort_index()
            for name, rows in self.tables.items()
            if "date" in rows
        }

    def before(self, as_of: date) -> "Book":
        """The book without any row, default date, end date or cure date of `as_of` or later.

        A `default` flag stays: `spillover.features.history.labels` says from when it is known.
        """
        limit = pd.Timestamp(as_of)
        visible = {}
        for name, table in self.tables.items():
            # Without copying where it can: a large book would not fit in memory twice.
            rows = table
            if "date" in table and table["date"].is_monotonic_increasing:
                rows = table.iloc[: table["date"].searchsorted(limit)]
            elif "date" in table:
                rows = table[table["date"] < limit].reset_index(drop=True)
            later = {"applications": "default_date", "links": "end_date", "defaults": "cure_date"}.get(name)
            if later and later in rows:
                rows = with_column(rows, later, rows[later].where(rows[later] < limit))
            visible[name] = rows
        return Book(visible, self.schema)


def with_column(table: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    """Like `assign`, but sharing the other columns."""
    return pd.DataFrame(dict(table.items()) | {name: values}, copy=False)
