"""Every id in the book as a number, with each alias taken for its firm."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import contract_of, is_firm_feed
from spillover.core.threads import side_by_side
from spillover.data.lookup import Timeline

# By table and column, a position in `Parties.ids` for each row.
Numbers = dict[str, dict[str, np.ndarray]]


@dataclass(frozen=True)
class Parties:
    ids: pa.Array
    resolved: Numbers
    # The positions of the ids that are aliases.
    aliases: np.ndarray

    @classmethod
    def of(cls, tables: dict[str, pd.DataFrame]) -> "Parties":
        """The tables are sorted by date, and no party is blank."""
        numbering = Numbering()
        written = {name: numbering.of_table(name, rows) for name, rows in tables.items()}
        dated = {name: rows["date"] for name, rows in tables.items() if "date" in rows}
        return cls.resolving(
            numbering.ids, written, lambda name: _days(dated[name]) if name in dated else None
        )

    @classmethod
    def resolving(
        cls, ids: pa.Array, written: Numbers, days: Callable[[str], np.ndarray | None]
    ) -> "Parties":
        """`written` is what `Numbering.of_table` gave. `days` gives each row's day in a table, if it has dates."""
        if "aliases" not in written:
            return cls(ids, written, np.zeros(0, np.int32))
        aliases = pd.DataFrame({**written["aliases"], "day": days("aliases")})
        resolved = {
            name: {
                column: _holders(numbers, partial(days, name), aliases, len(ids))
                for column, numbers in columns.items()
                if column != "alias_id"
            }
            for name, columns in written.items()
        }
        return cls(ids, resolved, aliases["alias_id"].to_numpy())

    def head(self, rows: dict[str, int]) -> "Parties":
        """Of each table's first rows."""
        kept = {
            name: {column: numbers[: rows[name]] for column, numbers in columns.items()}
            for name, columns in self.resolved.items()
        }
        return replace(self, resolved=kept)

    def homes_of(self, table: str) -> list[str]:
        """Where its ids should be found. Any id that is in none of them is an outside party."""
        # Two feeds that are keyed by the same unknown accounts must not vouch for each other.
        feeds = [] if is_firm_feed(table) else filter(is_firm_feed, self.resolved)
        return [home for home in ("applications", *feeds) if home != table and self.resolved.get(home)]

    def known_to(self, table: str) -> np.ndarray:
        """Marks the firms that this table's ids could match."""
        known = np.zeros(len(self.ids), bool)
        for home in self.homes_of(table):
            known[self.resolved[home]["firm_id"]] = True
        return known

    def match_rates(self, table: str) -> dict[str, float]:
        """For each id column, the share of rows that name a known firm."""
        known, columns = self.known_to(table), self.resolved[table] if self.homes_of(table) else {}
        return {column: float(known[numbers].mean()) for column, numbers in columns.items() if len(numbers)}

    def within_one_firm(self) -> int:
        """How many payments go between a firm's own accounts."""
        ends = self.resolved["payments"]
        return int((ends["payer_id"] == ends["payee_id"]).sum())


class Numbering:
    """Gives each id a number that it keeps, so that a month which has not changed need not be numbered again."""

    def __init__(self, ids: pa.Array | None = None) -> None:
        self.ids = pa.array([], pa.large_string()) if ids is None else ids
        self._adding = threading.Lock()

    def of_table(self, name: str, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """By id column, each row's position in `ids`."""
        columns = [column for column in id_columns(name) if column in rows]
        distinct, positions = number_ids(rows[column] for column in columns)
        with self._adding:
            self.ids, places = _encoded(pa.chunked_array([self.ids, distinct]))
        numbers = places[len(places) - len(distinct) :]
        return {column: numbers[at] for column, at in zip(columns, positions, strict=True)}


def id_columns(table: str) -> list[str]:
    return [*contract_of(table).parties, *["alias_id"] * (table == "aliases")]


def firm_ids(
    ids: pd.Series, dates: pd.Series, aliases: pd.DataFrame | None, hindsight: bool = False
) -> pd.Series:
    """Each id as the lender could read it on its date or, with `hindsight`, as it can now."""
    if aliases is None or aliases.empty:
        return ids
    known, cells = pa.array(aliases["alias_id"]), pa.array(ids, pa.large_string())
    asked, numbers = (pc.index_in(of, known).fill_null(-1).to_numpy() for of in (cells, known))
    since, days = _days(aliases["date"]), _days(dates)
    numbered = {"alias_id": numbers, "firm_id": pd.factorize(aliases["firm_id"])[0], "day": since}
    at = _alias_rows(asked, lambda: days, pd.DataFrame(numbered), len(known))
    if not hindsight:
        at[since[at] > days] = -1
    firms = pa.array(aliases["firm_id"]).take(pa.array(at, mask=at < 0))
    return pd.Series(pd.arrays.ArrowStringArray(pc.coalesce(firms, cells)), ids.index)


def number_ids(columns: Iterable[pd.Series | pa.ChunkedArray]) -> tuple[pa.Array, list[np.ndarray]]:
    """The different ids in these columns and, for each column, its rows' positions among them."""
    encoded = side_by_side(_encoded, columns)
    ids, places = _encoded(pa.chunked_array([distinct for distinct, _ in encoded], pa.large_string()))
    starts = np.cumsum([0, *(len(distinct) for distinct, _ in encoded)])
    return ids, [places[start:][codes] for start, (_, codes) in zip(starts, encoded, strict=False)]


def _encoded(ids: pd.Series | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    cells = pa.array(ids, pa.large_string()) if isinstance(ids, pd.Series) else ids
    # A transaction with no counterparty names a party that is nobody.
    encoded = pa.chunked_array(cells).fill_null("").dictionary_encode().combine_chunks()
    return encoded.dictionary, encoded.indices.to_numpy()


def _holders(
    numbers: np.ndarray, days: Callable[[], np.ndarray | None], aliases: pd.DataFrame, size: int
) -> np.ndarray:
    rows = _alias_rows(numbers, days, aliases, size)
    return np.where(rows < 0, numbers, np.append(aliases["firm_id"], np.int32(-1))[rows])


def _alias_rows(
    numbers: np.ndarray, days: Callable[[], np.ndarray | None], aliases: pd.DataFrame, size: int
) -> np.ndarray:
    """For each id, a row of `aliases` that names its holder on its day, or -1. Ids are numbers from -1 to `size`."""
    ids, firms, since = (aliases[column].to_numpy() for column in ("alias_id", "firm_id", "day"))
    timeline = Timeline(ids, since)
    # Nearly every alias has one holder for good, so only the others are looked up by date.
    first, passed_on = np.full(size + 1, -1, np.int32), np.zeros(size + 1, bool)
    first[ids] = timeline.holder(ids, since.min(initial=0))
    passed_on[ids[firms != firms[first[ids]]]] = True
    rows = first[numbers]
    if len(at := np.flatnonzero(passed_on[numbers])) and (dated := days()) is not None:
        rows[at] = timeline.holder(numbers[at], dated[at])
    return rows


def _days(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").astype(np.int64)
