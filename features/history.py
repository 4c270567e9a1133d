"""The book as integer-coded facts in order of time, from which any month's snapshot can be made."""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from book.files import digest
from book.tables import TEXT, Book, Schema
from features.days import NEVER, first_day, month_of, to_days
from features.keys import row_keys, text_keys
from features.outcomes import default_days
from features.rows import RECORD_TABLES, as_float32

ID_COLUMNS = {
    "applications": ["firm_id"],
    "firms": ["firm_id"],
    "payments": ["payer_id", "payee_id"],
    "links": ["source_id", "target_id"],
    "events": ["firm_id"],
}
# Marks the stand-in id of an application that names no firm.
NAMELESS = "\x1f"


@dataclass(frozen=True)
class Facts:
    """Rows in order of `day`, then of content, so that the order of the lender's files never matters."""

    rows: pd.DataFrame

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column].to_numpy()

    def __len__(self) -> int:
        return len(self.rows)

    def between(self, start: int, stop: int) -> "Facts":
        """The rows of days [start, stop)."""
        low, high = np.searchsorted(self["day"], [start, stop])
        return Facts(self.rows.iloc[low:high])

    def before(self, stop: int) -> "Facts":
        return self.between(-NEVER, stop)

    def fingerprint(self, start: int, stop: int) -> list[int]:
        rows = self.between(start, stop)
        return [len(rows), int(rows["key"].sum())]


class History:
    """Parties are numbered in order of key. Each table's `party` and `other` columns hold those numbers."""

    def __init__(self, book: Book, horizon_months: int) -> None:
        self.schema: Schema = book.schema
        self.horizon_months = horizon_months
        # Without dates nobody can tell which applications came first, so none sees another.
        self.tables = {name: table for name, table in book.tables.items() if "date" in table}
        if book.dated:
            self.tables["applications"] = book.applications.assign(firm_id=_firm_ids(book))
        ids = [
            table[column].drop_duplicates()
            for name, table in self.tables.items()
            for column in ID_COLUMNS[name]
        ]
        distinct = pd.concat([pd.Series([], dtype=TEXT), *ids]).drop_duplicates()
        keys = text_keys(distinct)
        order = np.argsort(keys)
        self.keys, self.ids = keys[order], pd.Index(distinct.iloc[order])
        self.named = ~np.asarray(self.ids.str.startswith(NAMELESS), bool)
        self.records = {name: self._facts(name, *self.schema.of(name).features) for name in RECORD_TABLES}
        self.payments = self._facts("payments", "amount")
        self.events = self._facts("events", *self.schema.of("events").features)
        self.links = self._facts("links", "relation", "weight")
        self.defaults = self._defaults(book)

    @property
    def size(self) -> int:
        return len(self.keys)

    @cached_property
    def numbers(self) -> dict[str, np.ndarray]:
        """The numeric features of each table of records, row for row."""
        return {
            name: as_float32(facts.rows[[own(column) for column in self.schema.of(name).numbers]])
            for name, facts in self.records.items()
        }

    @cached_property
    def last_day(self) -> int | None:
        dated = [*self.records.values(), self.payments, self.events, self.links]
        if "default_date" in self.tables.get("applications", ()):
            dated.append(self.defaults)
        return max((int(facts["day"][-1]) for facts in dated if len(facts)), default=None)

    @cached_property
    def application_months(self) -> list[int]:
        return np.unique(month_of(self.records["applications"]["day"])).tolist()

    def fingerprint(self, month: int, payment_months: int) -> str:
        """Names all that the month's snapshot can see. No later row or outcome changes it."""
        start = first_day(month)
        links = self.links.before(start)
        return digest(
            [
                [month, self.horizon_months],
                [[self.schema.of(name).features, self.schema.of(name).groups] for name in ID_COLUMNS],
                [
                    facts.fingerprint(-NEVER, start)
                    for facts in (*self.records.values(), self.events, self.defaults)
                ],
                self.payments.fingerprint(first_day(month - payment_months), start),
                [int(links["key"].sum()), int(links["key"][links["end"] < start].sum())],
            ]
        )

    def firms(self, month: int) -> np.ndarray:
        """Marks the parties that had an application or a `firms` row before the month."""
        found = np.zeros(self.size, bool)
        for facts in self.records.values():
            found[facts.before(first_day(month))["party"]] = True
        return found

    def with_defaults(self, parties: np.ndarray, day: int) -> "History":
        """A history in which these parties also defaulted on that day. This one stays as it is."""
        supposed = pd.DataFrame({"day": day, "party": parties}, dtype=np.int32)
        changed = copy.copy(self)
        changed.defaults = self._ordered(
            pd.concat([self.defaults.rows[["day", "party"]], supposed], ignore_index=True).drop_duplicates()
        )
        return changed

    def _number(self, ids: pd.Series) -> np.ndarray:
        codes, distinct = pd.factorize(ids)
        return np.searchsorted(self.keys, text_keys(distinct)).astype(np.int32)[codes]

    def _facts(self, name: str, *columns: str) -> Facts:
        table = self.tables.get(name, pd.DataFrame(columns=["date", *ID_COLUMNS[name]]))
        rows = pd.DataFrame({"day": to_days(table["date"]).astype(np.int32)})
        for role, column in zip(["party", "other"], ID_COLUMNS[name], strict=False):
            rows[role] = self._number(table[column])
        values = table.reindex(columns=list(columns)).rename(columns=own)
        rows = pd.concat([rows, values], axis=1)
        facts = self._ordered(rows)
        if name == "links":
            # Not part of the key: an end date filled in later must leave earlier months alone.
            ends = to_days(table["end_date"]) if "end_date" in table else np.full(len(table), NEVER)
            return Facts(facts.rows.assign(end=ends[facts.rows.index]))
        return facts

    def _defaults(self, book: Book) -> Facts:
        if not book.dated:
            return self._ordered(pd.DataFrame({"day": [], "party": []}, dtype=np.int32))
        days = default_days(book, self.horizon_months)
        firms = self._number(self.tables["applications"]["firm_id"])
        return self._ordered(pd.DataFrame({"day": days, "party": firms})[days < NEVER].drop_duplicates())

    def _ordered(self, rows: pd.DataFrame) -> Facts:
        stable = rows.assign(**{role: self.keys[rows[role]] for role in ("party", "other") if role in rows})
        keys = row_keys(stable)
        order = np.argsort(keys)
        order = order[np.argsort(rows["day"].to_numpy()[order], kind="stable")]
        return Facts(rows.assign(key=keys).iloc[order])


def own(column: str) -> str:
    """Where `Facts` holds one of the lender's columns, whose name could be anything."""
    return f"own {column}"


def _firm_ids(book: Book) -> pd.Series:
    """An application without a firm is a firm of its own, named after its content."""
    applications = book.applications
    ids = applications.get("firm_id", pd.Series(pd.NA, applications.index, TEXT))
    if ids.notna().all():
        return ids
    content = pd.Series(row_keys(applications[["date", *book.schema.of("applications").features]]))
    twin = content.groupby(content).cumcount()
    return ids.fillna(NAMELESS + content.astype(TEXT) + "." + twin.astype(TEXT))
