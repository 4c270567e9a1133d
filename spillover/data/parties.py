"""Every id in the book as a number, with each alias taken for its firm."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.contracts import CONTRACTS
from spillover.core.threads import side_by_side
from spillover.data.lookup import Timeline

# By table and column, a position in `Parties.ids` for each row.
Numbers = dict[str, dict[str, np.ndarray]]
# Where a table's ids should be found. Any id that is in neither is an outside party.
HOMES = ("applications", "firms")


@dataclass(frozen=True)
class Parties:
    ids: pa.Array
    resolved: Numbers
    # The positions of the ids that are aliases.
    aliases: np.ndarray

    @classmethod
    def of(cls, tables: dict[str, pd.DataFrame]) -> "Parties":
        """The tables are sorted by date, and no party is blank."""
        cells = {
            (name, column): rows[column]
            for name, rows in tables.items()
            for column in (*CONTRACTS[name].parties, *(["alias_id"] if name == "aliases" else []))
            if column in rows
        }
        ids, positions = number_ids(cells.values())
        written: Numbers = {name: {} for name in tables}
        for (name, column), numbers in zip(cells, positions, strict=True):
            written[name][column] = numbers
        if "aliases" not in tables:
            return cls(ids, written, np.zeros(0, np.int32))
        aliases = pd.DataFrame(
            {"id": written["aliases"].pop("alias_id"), "firm": written["aliases"]["firm_id"]}
        ).assign(date=tables["aliases"]["date"])
        resolved = {
            name: {
                column: _holders(numbers, tables[name].get("date"), aliases, len(ids))
                for column, numbers in columns.items()
            }
            for name, columns in written.items()
        }
        return cls(ids, resolved, aliases["id"].to_numpy())

    def head(self, rows: dict[str, int]) -> "Parties":
        """Of each table's first rows."""
        kept = {
            name: {column: numbers[: rows[name]] for column, numbers in columns.items()}
            for name, columns in self.resolved.items()
        }
        return replace(self, resolved=kept)

    def homes_of(self, table: str) -> list[str]:
        return [home for home in HOMES if home != table and self.resolved.get(home)]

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


def number_ids(columns: Iterable[pd.Series]) -> tuple[pa.Array, list[np.ndarray]]:
    """The different ids in these columns and, for each column, its rows' positions among them."""
    encoded = side_by_side(_encoded, columns)
    ids, places = _encoded(pa.chunked_array([distinct for distinct, _ in encoded], pa.large_string()))
    starts = np.cumsum([0, *(len(distinct) for distinct, _ in encoded)])
    return ids, [places[start:][codes] for start, (_, codes) in zip(starts, encoded, strict=False)]


def _encoded(ids: pd.Series | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    cells = pa.array(ids, pa.large_string()) if isinstance(ids, pd.Series) else ids
    encoded = pa.chunked_array(cells).dictionary_encode().combine_chunks()
    return encoded.dictionary, encoded.indices.to_numpy()


def _holders(numbers: np.ndarray, dates: pd.Series | None, aliases: pd.DataFrame, size: int) -> np.ndarray:
    ids, firms = aliases["id"].to_numpy(), aliases["firm"].to_numpy()
    timeline = Timeline(ids, _days(aliases["date"]))
    # Nearly every alias has one holder for good, so only the others are looked up by date.
    first, passed_on = np.arange(size, dtype=np.int32), np.zeros(size, bool)
    first[ids] = firms[timeline.holder(ids, _days(aliases["date"]).min(initial=0))]
    passed_on[ids[firms != first[ids]]] = True
    holders = first[numbers]
    if dates is not None and len(at := np.flatnonzero(passed_on[numbers])):
        holders[at] = firms[timeline.holder(numbers[at], _days(dates.iloc[at]))]
    return holders


def _days(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").astype(np.int64)
