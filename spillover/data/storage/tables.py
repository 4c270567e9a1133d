"""A book whose rows stay on disk until they are asked for."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spillover.core.checksums import verified
from spillover.core.contracts import contract_of
from spillover.data.ordering import UNDATED, month_slices, row_order, take
from spillover.data.storage import months as month_files
from spillover.data.storage.keyed import keyed
from spillover.data.storage.months import REMEDY, Month
from spillover.data.tables import END_OF_TIME, OUTCOME_TABLES, Book, RowCounts, Schema

Name = TypeVar("Name")

# Rows times columns of the months that are worked on together. It sets the memory that a table takes.
BATCH_CELLS = 8_000_000


@dataclass(frozen=True)
class StoredTable:
    name: str
    # Holds each month's file, under the name of its content.
    folder: Path
    # Each month's content, oldest first.
    months: dict[str, str]
    # What `about` gives. Release 0.1.0 did not store it.
    described: dict[str, Month] | None = None
    # By content, the months of a delivery that are not in `folder` yet: their rows, or a file in a scratch folder.
    pending: Mapping[str, pa.Table | Path] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, folder: Path, about: dict[str, Month], pending: Mapping[str, pa.Table | Path]
    ) -> "StoredTable":
        about = dict(sorted(about.items()))
        return cls(name, folder, {month: of.content for month, of in about.items()}, about, pending)

    def read(
        self, columns: Collection[str] | None = None, months: Collection[str] | None = None
    ) -> pd.DataFrame:
        """Those of the columns and months that it has, in order of date."""
        return month_files.to_frame(self.arrow(columns, months))

    def arrow(
        self, columns: Collection[str] | None = None, months: Collection[str] | None = None
    ) -> pa.Table:
        wanted = [name for name in self._schema.names if columns is None or name in columns]
        found = [self._month(month, wanted) for month in self.months if months is None or month in months]
        return pa.concat_tables(found) if found else self._schema.empty_table().select(wanted)

    def rows_with(self, key: str, values: Collection[str], columns: Collection[str]) -> pd.DataFrame:
        """Like `read`, of the few rows with one of these values. The book must have been stored."""
        wanted = [name for name in self._schema.names if name in columns]
        files = (keyed(month_path(self.folder, content), key, REMEDY) for content in self.months.values())
        return month_files.to_frame(pa.concat_tables(file.rows(values, wanted) for file in files))

    def batches(self, months: Iterable[str] | None = None) -> Iterator[list[str]]:
        """These months, or all, in runs that are small enough to hold in memory."""
        names = self.months if months is None else months
        return runs({name: self.cells(name) for name in names}, BATCH_CELLS)

    def cells(self, month: str) -> int:
        return self.about[month].size * len(self._schema) if month in self.months else 0

    @cached_property
    def about(self) -> dict[str, Month]:
        return self.described or {
            month: Month.of(self.name, self.arrow(None, [month])) for month in self.months
        }

    @cached_property
    def layout(self) -> pd.DataFrame:
        """Its columns, with no rows."""
        return month_files.to_frame(self._schema.empty_table())

    @property
    def size(self) -> int:
        return sum(month.size for month in self.about.values())

    @cached_property
    def daily(self) -> pd.Series:
        """The rows on each day that has any."""
        days = {
            day: rows for month in self.about.values() for day, rows in month.days.items() if day != UNDATED
        }
        return pd.Series(list(days.values()), pd.DatetimeIndex(list(days), dtype="datetime64[ns]"), int)

    def sizes(self, as_of: date = END_OF_TIME) -> dict[str, int]:
        """The rows before a day, in each month that has any."""
        limit = as_of.isoformat()
        sizes = {
            name: sum(rows for day, rows in month.days.items() if day < limit or day == UNDATED)
            for name, month in self.about.items()
        }
        return {name: size for name, size in sizes.items() if size}

    def month_end_sizes(self, as_of: date, lag_days: int) -> dict[str, int] | None:
        """Like `sizes`, by the files' own dates. None unless those are month-ends that a lag has moved.

        A lag of a month would leave February empty, and put two of them in March.
        """
        daily = self.daily[self.daily.index < pd.Timestamp(as_of)]
        days = daily.index - pd.Timedelta(days=lag_days)
        return (
            dict(zip(days.strftime("%Y-%m"), daily, strict=True))
            if lag_days and days.is_month_end.all()
            else None
        )

    def with_values(self, columns: Collection[str]) -> set[str]:
        """Those of the columns that are not blank throughout. The latest month nearly always shows it."""
        blank = set(columns)
        for month in reversed(self.months):
            if blank:
                rows = self.arrow(blank, [month])
                blank -= {name for name in rows.column_names if rows[name].null_count < len(rows)}
        return set(columns) - blank

    def place(self, month: str) -> pa.Table | Path:
        content = self.months[month]
        return self.pending.get(content, month_path(self.folder, content))

    def with_months(self, rows: Mapping[str, pa.Table]) -> "StoredTable":
        """The same table with these months in place of its own. Their rows are in the book's order."""
        about = {month: Month.of(self.name, part) for month, part in rows.items()}
        pending = {about[month].content: part for month, part in rows.items()}
        return StoredTable.of(self.name, self.folder, about, pending)

    def with_rows(self, rows: pd.DataFrame, last: Collection[str] = ()) -> "StoredTable":
        """Likewise with rows in any order. `last` is as in `row_order`."""
        rows = take(rows, row_order(rows[month_files.stored_columns(self.name, rows)], last))
        whole = month_files.to_arrow(self.name, rows)
        return self.with_months({month: whole[span] for month, span in month_slices(rows).items()})

    def _month(self, month: str, columns: list[str]) -> pa.Table:
        return month_files.read(self.place(month), columns)

    @cached_property
    def _schema(self) -> pa.Schema:
        place = self.place(max(self.months))
        return pq.read_schema(verified(place, REMEDY)) if isinstance(place, Path) else place.schema


@dataclass(frozen=True)
class StoredBook:
    schema: Schema
    tables: dict[str, StoredTable]
    # For each table of which intake dropped any row.
    counts: dict[str, RowCounts]
    # Empty until it is stored.
    version: str = ""
    # As `Book.decimals`. Only a book that has just been read has them.
    decimals: dict[str, dict[str, str]] = field(default_factory=dict)
    # Where `defaults` includes the tape's episodes, the lender's own table of that name, if it has one.
    delivered_defaults: StoredTable | None = None
    # What has been worked out from its rows, so that the steps of one run do it once.
    memo: dict[Hashable, Any] = field(default_factory=dict, compare=False)

    @property
    def dated(self) -> bool:
        return "date" in self.tables["applications"].layout

    @property
    def as_delivered(self) -> "StoredBook":
        """Without the defaults that were found in the tape."""
        if not self.schema.tape_defaults:
            return self
        tables = {name: table for name, table in self.tables.items() if name != "defaults"}
        tables |= {"defaults": self.delivered_defaults} if self.delivered_defaults else {}
        schema = replace(
            self.schema, tables={name: self.schema.of(name) for name in tables}, tape_defaults=None
        )
        return replace(self, schema=schema, tables=tables, delivered_defaults=None, memo={})

    def load(self, tables: Collection[str] | None = None) -> Book:
        """All of its tables in memory, or only those of these that it has."""
        loaded = {
            name: table.read() for name, table in self.tables.items() if tables is None or name in tables
        }
        return Book(loaded, self.schema, self.counts, self.decimals)

    @property
    def outcomes(self) -> Book:
        """All that labels depend on, which is a small part of the book: no column of the lender's own."""
        if "outcomes" not in self.memo:
            self.memo["outcomes"] = {
                name: table.read(contract_of(name).columns if name == "applications" else None)
                for name, table in self.tables.items()
                if name in OUTCOME_TABLES
            }
        return Book(dict(self.memo["outcomes"]), self.schema)

    def daily(self) -> dict[str, pd.Series]:
        """As `Book.daily`, of the tables that were delivered."""
        return {
            name: table.daily for name, table in self.as_delivered.tables.items() if "date" in table.layout
        }


def month_path(folder: Path, content: str) -> Path:
    return folder / f"{content}.parquet"


def runs(sizes: Mapping[Name, int], most: float) -> Iterator[list[Name]]:
    """The names in order, in runs whose sizes add up to `most` at most, or that have one name."""
    run: list[Name] = []
    total = 0
    for name, size in sizes.items():
        if run and total + size > most:
            yield run
            run, total = [], 0
        run.append(name)
        total += size
    if run:
        yield run
