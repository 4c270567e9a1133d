"""Reads from a stored book only what some months' snapshots and records can see, and names what that is."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.contracts import CONTRACTS, contract_of
from spillover.core.files import digest
from spillover.core.threads import side_by_side
from spillover.data.ordering import UNDATED
from spillover.data.storage import tables as storage
from spillover.data.storage.months import to_frame
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import MONEY_TABLES, Book
from spillover.features.days import NEVER, first_day, month_name, month_number, start_of, to_days
from spillover.features.history.aliases import Aliases
from spillover.features.history.first_months import FirstMonths
from spillover.features.history.history import (
    RECIPE,
    TAPE_COLUMNS,
    History,
    loan_defaults,
    months_of_payments,
)
from spillover.features.history.latest_rows import LatestRows
from spillover.features.history.money import MoneyMonths
from spillover.features.keys import row_keys
from spillover.features.rows import CONDUCT_MONTHS, WINDOW_MONTHS

# How many months before a snapshot it sees all rows of a table. Of earlier records it sees each party's latest.
# Every feed about firms has `WINDOW_MONTHS`, and the `MONEY_TABLES` are read through `MoneyMonths`.
REACH = {"applications": 12, "exposures": CONDUCT_MONTHS}
# The tables of which any row may count, however old. They are a small part of a book.
LASTING = ("links", "events", "defaults", "aliases")
# An excerpt's own months hold this many batches' cells at most.
EXCERPT_BATCHES = 3.5


class Excerpts:
    """An excerpt's `History` gives the same snapshots and records for its months as that of the whole book would."""

    def __init__(
        self,
        book: StoredBook,
        as_of: date,
        horizon_months: int,
        first_months: FirstMonths,
        cache: Path,
        recipe: int = RECIPE,
    ) -> None:
        """Rows of `as_of` or later are hidden. `cache` is the folder of `LatestRows` and `MoneyMonths`."""
        self.book, self.as_of, self.horizon_months = book, as_of, horizon_months
        self.first_months, self.recipe, self._cache = first_months, recipe, cache
        # Without dates nobody can tell which applications came first, so none sees another.
        self._tables = {name: table for name, table in book.tables.items() if UNDATED not in table.months}
        self._reach = REACH | dict.fromkeys(book.schema.firm_feeds, WINDOW_MONTHS)
        self._sizes = {name: table.sizes(as_of) for name, table in self._tables.items()}

    def history(self, first: int, last: int, snapshots: bool = True) -> History:
        """For the months from `first` to `last`. Without `snapshots`, it serves for their records only."""

        def excerpt(name: str) -> pd.DataFrame:
            table, start = self._tables[name], first - self._reach[name]
            since, until = month_name(start), month_name(last - (name == "exposures"))
            rows = table.arrow(
                self._columns(name), [month for month in table.months if since <= month <= until]
            )
            return to_frame(
                pa.concat_tables([self._latest[name].before(start), rows]) if name in self._latest else rows
            )

        names = [name for name in self._reach if name in self._tables and (snapshots or name != "exposures")]
        found, begins, cash = (
            dict(zip(names, side_by_side(excerpt, names), strict=True)),
            self.first_months,
            {},
        )
        self._money.forget_before(first - CONDUCT_MONTHS, first - WINDOW_MONTHS)
        if snapshots and self.recipe > 1 and begins.cash is not None:
            months = range(max(first - CONDUCT_MONTHS, begins.cash), last)
            cash = dict(zip(months, side_by_side(self._money.totals, months), strict=True))
        if snapshots and begins.network is not None and begins.network < last:
            paid = side_by_side(
                self._money.transfers, range(max(first - WINDOW_MONTHS, begins.network), last)
            )
            found["payments"] = to_frame(pa.concat_tables(paid))
            del paid
        pa.default_memory_pool().release_unused()
        book = Book(self.lasting.tables | found, self.book.schema).before(min(self.as_of, start_of(last + 1)))
        return History(book, self.horizon_months, begins.network, self.recipe, cash)

    def spans(self, months: Iterable[int]) -> Iterator[list[int]]:
        """These months in order, in runs whose excerpt is small enough to hold in memory."""
        months = sorted(months)
        sizes = {
            month: sum(
                self._tables[name].cells(month_name(between))
                for name in {*self._reach, *MONEY_TABLES} & self._tables.keys()
                for between in range(max(earlier, month - 240) + 1, month + 1)
            )
            for earlier, month in zip([month - 1 for month in months[:1]] + months, months, strict=False)
        }
        return storage.runs(sizes, EXCERPT_BATCHES * storage.BATCH_CELLS)

    def carry_forward(self) -> None:
        """Store what lets the next month's excerpt be read without the earlier months. Hold the project's lock."""
        side_by_side(LatestRows.save, self._latest.values())
        self._money.save()

    @cached_property
    def lasting(self) -> Book:
        """The `LASTING` tables. Where outcomes come with the applications, `defaults` is made from those."""

        def visible(name: str, columns: Collection[str] | None = None) -> pd.DataFrame:
            return self._tables[name].read(columns, self._sizes[name])

        tables = {name: visible(name) for name in LASTING if name in self._tables}
        if "applications" in self._tables and "defaults" not in self.book.tables:
            loans = visible("applications", CONTRACTS["applications"].columns.keys() - {"application_id"})
            if "firm_id" not in loans or loans["firm_id"].hasnans:
                # An application that names no firm is known by its content.
                loans = visible("applications")
            tables["defaults"] = loan_defaults(
                Book({"applications": loans}, self.book.schema), self.horizon_months
            )
        return Book(tables, self.book.schema).before(self.as_of)

    def months_of(self, table: str) -> list[int]:
        return [month_number(month) for month in self._sizes.get(table, ())]

    def record_months(self, table: str) -> list[int]:
        """The months that may have records. A statement comes again on the day that an alias ties it to its firm."""
        months = (
            self.months_of(table) if table in self._tables and "firm_id" in self._tables[table].layout else []
        )
        again = self.months_of("aliases") if table != "applications" and months else []
        return sorted({*months, *(month for month in again if month > months[0])})

    @property
    def last_day(self) -> int | None:
        """That of the latest row or default."""
        days = [table.daily.index.to_numpy() for name, table in self._tables.items() if name != "aliases"]
        if "applications" in self._tables and "default_date" in self._tables["applications"].layout:
            days.append(self.lasting.tables["defaults"]["date"].to_numpy())
        visible = [at.max() for of in days if len(at := of[of < np.datetime64(self.as_of)])]
        return int(to_days(max(visible))) if visible else None

    def snapshot_key(self, month: int) -> str:
        """Names all that the month's snapshot can see. No later row or outcome changes it."""
        schema, begins = self.book.schema, self.first_months
        return digest(
            [
                [self.recipe, month, self.horizon_months, months_of_payments(begins.network, month)],
                0 if begins.cash is None else int(np.clip(month - begins.cash, 0, CONDUCT_MONTHS)),
                [schema.timing_of(name).lag_days for name in ("events", "exposures")],
                schema.of("exposures").closed,
                [[schema.of(name).features, schema.of(name).groups] for name in CONTRACTS],
                [self._reading(feed) for feed in schema.firm_feeds],
                [
                    self._contents(name, -NEVER, month)
                    for name in (*schema.record_tables, "events", "links", "aliases")
                ],
                [
                    self._contents(name, month - CONDUCT_MONTHS, month)
                    for name in (*MONEY_TABLES, "exposures")
                ],
                [int(keys[days < first_day(month)].sum()) for days, keys in self._filled_later],
            ]
        )

    def records_key(self, table: str, month: int) -> str:
        """Likewise for a month's records. Which statements count depends on the earlier ones."""
        own = self._contents(table, month if table == "applications" else -NEVER, month + 1)
        return digest(
            [self.recipe, month, self._reading(table), own, self._contents("aliases", -NEVER, month + 1)]
        )

    def _reading(self, table: str) -> list[object]:
        """All but its rows that a table's records and groups depend on."""
        of, lag = self.book.schema.of(table), self.book.schema.timing_of(table).lag_days
        return [table, of.features, of.groups, of.account_months, of.by_account, lag]

    def _contents(self, table: str, start: int, stop: int) -> list[tuple[str, int]]:
        """What names each of these months of a table, and how many of its rows are not hidden."""
        since, until = "" if start == -NEVER else month_name(start), month_name(stop)
        sizes = self._sizes.get(table, {})
        return [
            (self._tables[table].about[month].settled, size)
            for month, size in sizes.items()
            if since <= month < until
        ]

    @cached_property
    def _filled_later(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The defaults and the ends of links, which a month's name leaves out: the day and the key of each."""
        found = []
        for name, column in (("defaults", "date"), ("links", "end_date")):
            if column in (rows := self.lasting.tables.get(name, pd.DataFrame())):
                rows = rows.dropna(subset=column).drop(
                    columns=["cure_date", "application_id"], errors="ignore"
                )
                found.append((np.maximum(to_days(rows[column]), to_days(rows["date"])), row_keys(rows)))
        return found

    @cached_property
    def _latest(self) -> dict[str, LatestRows]:
        aliases = Aliases.of(self.lasting)
        return {
            name: LatestRows(self.book, name, self._columns(name), aliases, self.horizon_months, self._cache)
            for name in self.book.schema.record_tables
            if name in self._tables
        }

    @cached_property
    def _money(self) -> MoneyMonths:
        return MoneyMonths(self.book, self.lasting.tables.get("aliases"), self._cache)

    def _columns(self, table: str) -> list[str]:
        """Those that features come from."""
        contract, read = contract_of(table), ("date", "period_end", "facility_id", *TAPE_COLUMNS)
        ours = [name for name in read if name in contract.columns]
        return [*contract.parties, *ours, *self.book.schema.of(table).features]
