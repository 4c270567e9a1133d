"""Each month of `transactions` or `payments`, reduced once to what snapshots read of it.

A month is reduced with the aliases that were known at its end, so no later row changes the result.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.errors import Damaged
from spillover.core.files import digest
from spillover.data.parties import firm_ids, number_ids
from spillover.data.reading.transfers import LOOK_BACK, second_legs
from spillover.data.storage import months as month_files
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import MONEY_TABLES, TEXT
from spillover.features.days import first_day, month_name, start_of, to_days

PAYMENT = ["payer_id", "payee_id", "date", "amount"]
CODE = pa.struct({"code": pa.large_string(), "value": pa.float64(), "count": pa.int64()})
# Marks the cache's files, and no table's name has a period.
PREFIX = "money."


def names_counterparties(book: StoredBook) -> list[str]:
    """The tables that the payment network is made from."""
    found = [name for name in MONEY_TABLES if name in book.tables]
    return [name for name in found if name == "payments" or "counterparty_id" in book.tables[name].layout]


class MoneyMonths:
    """What `save` writes is only a cache: the stored months give the same rows."""

    def __init__(self, book: StoredBook, aliases: pd.DataFrame | None, folder: Path | None = None) -> None:
        self._book, self._aliases, self._folder = book, aliases, folder
        self._held: dict[tuple[str, int], pa.Table] = {}

    def transfers(self, month: int) -> pa.Table:
        """In the form of `payments`, with each transfer once however many times it was booked."""
        if "transactions" not in names_counterparties(self._book):
            return self._book.tables["payments"].arrow(PAYMENT, [month_name(month)])
        return self._cached("transfers", month, self._transfers)

    def totals(self, month: int) -> pa.Table:
        """A row for each party: `money_in`, `money_out`, the day of its `last_receipt` or 0, and its `codes`."""
        return self._cached("totals", month, self._totals)

    def forget_before(self, totals: int, transfers: int) -> None:
        firsts = {"totals": totals, "transfers": transfers}
        self._held = {
            (kind, month): rows for (kind, month), rows in self._held.items() if month >= firsts[kind]
        }

    def save(self) -> None:
        """Keep the months that were last asked for, in place of any others. Hold the project's lock."""
        paths = {path: rows for part, rows in self._held.items() if (path := self._path(*part))}
        if self._folder and paths:
            month_files.replace_cache(paths, self._folder.glob(f"{PREFIX}*.parquet"))

    def _cached(self, kind: str, month: int, compute: Callable[[int], pa.Table]) -> pa.Table:
        if (kind, month) not in self._held and (path := self._path(kind, month)) and path.exists():
            with suppress(Damaged):
                self._held[kind, month] = month_files.read(path)
        if (kind, month) not in self._held:
            self._held[kind, month] = compute(month)
        return self._held[kind, month]

    def _path(self, kind: str, month: int) -> Path | None:
        """Named after all that the rows depend on."""
        name, tables = month_name(month), self._book.tables
        money = [
            [table, *(tables[table].months.get(month_name(at)) for at in (month - 1, month))]
            for table in MONEY_TABLES
            if table in tables
        ]
        aliases = (
            [of for at, of in tables["aliases"].months.items() if at <= name] if "aliases" in tables else []
        )
        return self._folder and self._folder / f"{PREFIX}{kind}-{name}-{digest([money, aliases])}.parquet"

    def _firms(self, rows: pd.DataFrame, column: str, month: int) -> pd.Series:
        aliases = self._aliases
        if aliases is not None:
            aliases = aliases.iloc[: aliases["date"].searchsorted(pd.Timestamp(start_of(month + 1)))]
        return firm_ids(rows[column], rows["date"], aliases, hindsight=True)

    def _transfers(self, month: int) -> pa.Table:
        start = np.datetime64(month_name(month))

        # A leg of the month before matters only as a partner, unless `payments` may repeat it too.
        months = np.array([start - 1, start] if "payments" in self._book.tables else [start])

        def recent(table: str, columns: list[str]) -> pd.DataFrame:
            rows = self._book.tables[table].arrow(columns, [month_name(month - 1), month_name(month)])
            since = pa.scalar((start - LOOK_BACK).astype("datetime64[ns]"))
            return month_files.to_frame(rows.filter(pc.field("date") >= since).drop_null())

        def once(rows: pd.DataFrame, side: np.ndarray) -> pd.DataFrame:
            # The two legs may name an account in different ways, so they are matched by firm.
            _, ends = number_ids(self._firms(rows, end, month) for end in PAYMENT[:2])
            firms = rows.assign(payer_id=ends[0], payee_id=ends[1])
            return rows[~second_legs(firms, side, rows["date"].to_numpy("datetime64[D]"), months)]

        lines = recent("transactions", ["account_id", "counterparty_id", "date", "amount"])
        out, own, other = (lines["amount"] < 0).to_numpy(), lines["account_id"], lines["counterparty_id"]
        legs = lines.assign(payer_id=own.where(out, other), payee_id=other.where(out, own))[PAYMENT]
        rows = once(legs.assign(amount=legs["amount"].abs()), out)
        if "payments" in self._book.tables:
            paid = recent("payments", PAYMENT)
            rows = pd.concat([paid, rows], ignore_index=True)
            rows = once(rows, np.arange(len(rows)) >= len(paid)).sort_values("date", kind="stable")
        return month_files.to_arrow("payments", rows[rows["date"] >= start])

    def _totals(self, month: int) -> pa.Table:
        """Money that moves between a firm's own accounts is left out."""
        table = next(name for name in MONEY_TABLES if name in self._book.tables)
        ends = ["account_id", "counterparty_id"] if table == "transactions" else ["payee_id", "payer_id"]
        rows = self._book.tables[table].read([*ends, "date", "amount", "code"], [month_name(month)])
        ids, (party, *other) = number_ids(self._firms(rows, end, month) for end in ends if end in rows)
        apart = party != other[0] if other else np.ones(len(rows), bool)
        party, amount, days = party[apart], rows["amount"].to_numpy()[apart], to_days(rows["date"])[apart]
        last_receipt = np.zeros(len(ids), np.int32)
        np.maximum.at(last_receipt, party[amount > 0], days[amount > 0].astype(np.int32))
        payer, spent = (party, (-amount).clip(0)) if table == "transactions" else (other[0][apart], amount)
        codes = rows["code"][apart] if "code" in rows else pd.Series([], dtype=TEXT)
        totals = {
            "firm_id": ids,
            "date": np.full(len(ids), first_day(month + 1) - 1)
            .astype("datetime64[D]")
            .astype("datetime64[ns]"),
            "money_in": np.bincount(party, amount.clip(0), len(ids)),
            "money_out": np.bincount(payer, spent, len(ids)),
            "last_receipt": last_receipt,
            "codes": _by_code(party[: len(codes)], codes, np.abs(amount[: len(codes)]), len(ids)),
        }
        return pa.table(totals).filter(np.bincount(np.append(party, payer), minlength=len(ids)) > 0)


def _by_code(party: np.ndarray, codes: pd.Series, values: np.ndarray, size: int) -> pa.Array:
    """For each party, a list of `CODE`."""
    numbers, words = pd.factorize(codes)
    width, coded = max(len(words), 1), numbers >= 0
    pairs, at = np.unique(party[coded].astype(np.int64) * width + numbers[coded], return_inverse=True)
    fields = [
        pa.array(words.tolist(), pa.large_string()).take(pairs % width),
        np.bincount(at, values[coded]).astype(float),
        np.bincount(at),
    ]
    starts = np.searchsorted(pairs // width, np.arange(size + 1))
    return pa.LargeListArray.from_arrays(starts, pa.StructArray.from_arrays(fields, fields=list(CODE)))
