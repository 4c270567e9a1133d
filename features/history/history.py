"""A book, or an excerpt of one, as integer-coded facts in order of time, from which snapshots are made."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.contracts import CONTRACTS, contract_of
from spillover.core.threads import side_by_side
from spillover.data.ordering import month_slices
from spillover.data.parties import number_ids
from spillover.data.storage.months import to_frame
from spillover.data.tables import TEXT, Book, Schema, with_column
from spillover.data.tape.facilities import FACILITY, is_closed
from spillover.features.days import NEVER, first_day, month_name, to_dates, to_days
from spillover.features.history.account_sums import summed_statements
from spillover.features.history.aliases import Aliases
from spillover.features.history.facts import ROLES, Facts, current_statements, own
from spillover.features.history.labels import default_days
from spillover.features.keys import row_keys, text_keys
from spillover.features.rows import WINDOW_MONTHS, as_float32

TAPE_COLUMNS = ("balance", "limit", "arrears", "days_past_due", "status")
# Marks the stand-in id of an application that names no firm.
NAMELESS = "\x1f"
# Raise this when a snapshot's meaning changes, so that stored months are computed again. A feature version
# keeps its own, by which its months that were never stored are computed, so the earlier ones must stay.
#   1: defaults and events decay from the day on which they were learned.
#   2: they decay from the day on which they happened. Where that changes a figure, the snapshot also holds it
#      `as_learned`, for the models that were trained on recipe 1. Nor does a default decide any longer which of
#      a large hub's firms are edges; the edges of recipe 1 are held `as_learned` too. It adds cash flows.
RECIPE = 2
# Stands among the tables for the parties of `MoneyMonths.totals`. No feed's name has a space.
CASH_TOTALS = "cash totals"


class History:
    """Parties are numbered in order of key. Each table's `party` and `other` columns hold those numbers."""

    def __init__(
        self,
        book: Book,
        horizon_months: int,
        payments_from: int | None,
        recipe: int = RECIPE,
        cash: Mapping[int, pa.Table] | None = None,
    ) -> None:
        """All of the book's tables have dates. `payments_from` is the first month that the payments cover.

        `cash` has `MoneyMonths.totals` for each month that is covered.
        """
        self.schema: Schema = book.schema
        self.recipe = recipe
        self.horizon_months, self.aliases = horizon_months, Aliases.of(book)
        self.payments_from, tables = payments_from, dict(book.tables)
        if "applications" in tables:
            tables["applications"] = with_column(book.applications, "firm_id", _firm_ids(book))
        record_tables = self.schema.record_tables
        blank = {name: pd.DataFrame(columns=["date", *_ids(name)]) for name in (*CONTRACTS, *record_tables)}
        self._cash = dict(cash or {})
        blank[CASH_TOTALS] = blank["events"]
        if self._cash:
            parties = (totals.select(["firm_id", "date"]) for totals in self._cash.values())
            tables[CASH_TOTALS] = to_frame(pa.concat_tables(parties))
        tables = self._number_parties(blank | tables)
        self._cash_parties = Facts(self._coded(tables[CASH_TOTALS], ["firm_id"], []))

        def rows(name: str, *columns: str) -> pd.DataFrame:
            single = self.schema.of(name).numbers if name in record_tables else []
            return self._coded(tables[name], _ids(name), [*self.schema.of(name).features, *columns], single)

        def records(name: str) -> Facts:
            if name == "applications":
                return self._ordered(rows(name))
            return self._statements(name, rows(name), tables[name])

        self.records = dict(zip(record_tables, side_by_side(records, record_tables), strict=True))
        paid = tables["payments"]
        self._paid = paid if paid["date"].is_monotonic_increasing else paid.sort_values("date")
        self._paid_months = month_slices(self._paid)
        tape, closed = tables["exposures"], self.schema.of("exposures").closed
        facilities = tape.groupby(FACILITY, sort=False).ngroup().to_numpy() if len(tape) else 0
        # In the book's order, as payments are.
        self.tape = Facts(
            rows("exposures", *TAPE_COLUMNS).assign(facility=facilities, closed=is_closed(tape, closed))
        )
        self.events = self._ordered(rows("events"))
        # An event happened this many days before its `day`.
        self.event_lag = self.schema.timing_of("events").lag_days
        links = self._ordered(rows("links", "relation", "weight")).rows
        # Not part of the key: an end date filled in later must leave earlier months alone.
        self.links = Facts(links.assign(end=_days_of(tables["links"], "end_date")[links.index]))
        # A row that only adds a cure is no new default.
        first = tables["defaults"].sort_values("date", kind="stable")
        first = first.drop_duplicates(["firm_id", "default_date" if "default_date" in first else "date"])
        happened = to_days(first["default_date" if "default_date" in first and recipe > 1 else "date"])
        # A default is seen from its `day`, and ages from the day on which it `happened`.
        self.defaults = self._ordered(self._coded(first, ["firm_id"], []).assign(happened=happened))

    @property
    def size(self) -> int:
        return len(self.keys)

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """The numeric features of each table of records, row for row."""
        found = {}
        for name, facts in self.records.items():
            columns = self.schema.of(name).numbers
            found[name] = np.empty((len(facts), len(columns)), np.float32)
            for at, column in enumerate(columns):
                found[name][:, at] = facts[own(column)]
        return found

    def payments(self, month: int) -> Facts:
        """They are most of a book, and a snapshot reads only six months of them, so they are coded on demand."""
        covered = self.months_of_payments(month + 1)
        rows = self._paid.iloc[self._paid_months.get(month_name(month), slice(0)) if covered else slice(0)]
        # A stored month's order depends on its content alone, and nothing refers to a payment by key.
        return Facts(self._coded(rows, _ids("payments"), ["amount"]))

    def cash(self, month: int, seen: int) -> tuple[np.ndarray, pa.Table] | None:
        """The parties of a covered month's totals, by the aliases known before the day `seen`, and those totals."""
        if month not in self._cash:
            return None
        return self._cash_parties.between(first_day(month), first_day(month + 1), seen)["party"], self._cash[
            month
        ]

    def months_of_payments(self, month: int) -> int:
        return months_of_payments(self.payments_from, month)

    def firms(self, month: int) -> np.ndarray:
        """Marks the parties that had an application or a row of a feed about firms before the month."""
        found = np.zeros(self.size, bool)
        for facts in self.records.values():
            found[facts.before(first_day(month))["party"]] = True
        return found

    def with_defaults(self, parties: np.ndarray, day: int) -> "History":
        """A history in which these parties also defaulted on that day. This one stays as it is."""
        supposed = pd.DataFrame({"day": day, "party": parties, "happened": day}, dtype=np.int32)
        known = self.defaults.before(day + 1).rows[list(supposed)]
        changed = copy.copy(self)
        changed.defaults = self._ordered(pd.concat([known, supposed], ignore_index=True).drop_duplicates())
        return changed

    def _number_parties(self, tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """Find the parties, and give the tables with numbers in place of their ids."""
        places = [(name, column) for name in tables for column in _ids(name)]
        ids, positions = number_ids(tables[name][column] for name, column in places)
        keys = text_keys(ids)
        order = np.argsort(keys)
        self.keys, self.ids = keys[order], pd.Index(ids.take(order), dtype=TEXT)
        self.named = ~np.asarray(self.ids.str.startswith(NAMELESS), bool)
        numbers, tables = np.argsort(order).astype(np.int32), dict(tables)
        for (name, column), at in zip(places, positions, strict=True):
            tables[name] = with_column(tables[name], column, numbers[at])
        return tables

    def _coded(
        self, table: pd.DataFrame, ids: list[str], columns: list[str], single: Sequence[str] = ()
    ) -> pd.DataFrame:
        days = to_days(table["date"]).astype(np.int32)
        rows = {"day": days}
        for role, column in zip(ROLES, ids, strict=False):
            rows[role] = table[column].to_numpy()
            if len(self.aliases.rows):
                firms, known = self.aliases.owners(self.keys[rows[role]], days)
                later = np.searchsorted(self.keys, firms).astype(np.int32)
                rows[role] = np.where(known <= days, later, rows[role])
                if (known > days).any():
                    rows |= {f"{role}_later": later, f"{role}_from": np.where(known > days, known, -NEVER)}
        values = {
            own(name): table[name].array if name in table else np.full(len(table), np.nan) for name in columns
        }
        # Records are the widest tables, and no model reads them in double precision.
        narrow = {own(name): as_float32(table[name]) for name in single if name in table}
        return pd.DataFrame(rows | values | narrow, copy=False)

    def _statements(self, feed: str, rows: pd.DataFrame, table: pd.DataFrame) -> Facts:
        period = _days_of(table, "period_end")
        rows = with_column(rows, "period", np.where(period == NEVER, rows["day"], period))
        if (columns := self.schema.of(feed)).account_months:
            rows = self._ordered(with_column(rows, "account", table["firm_id"].to_numpy())).rows
            lag = 0 if "period_end" in table else self.schema.timing_of(feed).lag_days
            return self._ordered(summed_statements(rows.drop(columns="key"), columns, lag))
        facts = self._ordered(rows)
        if "period_end" not in table and not len(self.aliases.rows):
            return facts
        return self._ordered(current_statements(facts.rows.drop(columns="key")))

    def _ordered(self, rows: pd.DataFrame) -> Facts:
        # Keys, unlike numbers, do not depend on which other parties the book has.
        stable = {
            name: self.keys[column] if name in (*ROLES, "account") else column
            for name, column in rows.items()
            if not name.startswith(("party_", "other_"))
        }
        keys = row_keys(pd.DataFrame(stable, copy=False))
        # The day in the high bits, and the content in the rest.
        place = (rows["day"].to_numpy(np.int64) << 44) + (keys.view(np.uint64) >> 20).astype(np.int64)
        order = np.argsort(place)
        ordered = rows.take(order)
        ordered["key"] = keys[order]
        return Facts(ordered)


def months_of_payments(payments_from: int | None, month: int) -> int:
    """How many of the six months before this one the payments feed covers."""
    return 0 if payments_from is None else int(np.clip(month - payments_from, 0, WINDOW_MONTHS))


def loan_defaults(book: Book, horizon_months: int) -> pd.DataFrame:
    """For a book whose applications carry their outcomes: each default's `firm_id`, and the `date` of its news."""
    known = default_days(book, horizon_months)
    return pd.DataFrame(
        {
            "firm_id": _firm_ids(book)[known < NEVER],
            "date": to_dates(known[known < NEVER]).astype("datetime64[ns]"),
        }
    ).reset_index(drop=True)


def _ids(table: str) -> list[str]:
    return list(contract_of(table).parties)


def _days_of(table: pd.DataFrame, column: str) -> np.ndarray:
    return to_days(table[column]) if column in table else np.full(len(table), NEVER)


def _firm_ids(book: Book) -> pd.Series:
    """An application without a firm is a firm of its own, named after its content."""
    applications = book.applications
    ids = applications.get("firm_id", pd.Series(pd.NA, applications.index, TEXT))
    if ids.notna().all():
        return ids
    content = pd.Series(row_keys(applications[["date", *book.schema.of("applications").features]]))
    twin = content.groupby(content).cumcount()
    return ids.fillna(NAMELESS + content.astype(TEXT) + "." + twin.astype(TEXT))
