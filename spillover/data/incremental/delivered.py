"""A whole table as it was delivered. Its rows stay on disk, and the checks read only those that they need."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.contracts import Contract, contract_of
from spillover.core.settings.table import TableSettings
from spillover.data.delivery import Delivery
from spillover.data.incremental.blocks import ORIGIN, Block
from spillover.data.incremental.receipt import TableReceipt
from spillover.data.incremental.summaries import ColumnSummary, PeriodSummary
from spillover.data.ordering import spans_of
from spillover.data.parties import id_columns
from spillover.data.storage import months as month_files
from spillover.data.storage.tables import StoredTable
from spillover.data.tables import END_OF_TIME, Columns

# Rows by their places in the book's order: a span, their positions or a mask.
Rows = slice | np.ndarray


@dataclass(frozen=True)
class DeliveredTable:
    name: str
    settings: TableSettings
    columns: Columns
    # True when the ids are our own row numbers.
    numbered: bool
    receipt: TableReceipt
    stored: StoredTable
    # Each block's index, by its name.
    indexes: Mapping[str, pa.Table | Path]
    # Rows of this day or later are hidden.
    as_of: date = END_OF_TIME

    @property
    def contract(self) -> Contract:
        return contract_of(self.name)

    @property
    def files(self) -> list[str]:
        return list(self.receipt.files)

    @property
    def delivered(self) -> int:
        """The rows that were not left out, hidden or not."""
        return sum(block.size for block in self.receipt.blocks)

    @property
    def excluded(self) -> dict[str, int]:
        """The rows that are not in the book, by reason."""
        return dict(sum((Counter(block.excluded) for block in self.receipt.blocks), Counter()))

    @cached_property
    def statistics(self) -> dict[str, ColumnSummary]:
        """Of each column, over all rows."""
        blocks = self.receipt.blocks
        return {name: ColumnSummary.joined([of.columns[name] for of in blocks]) for name in blocks[0].columns}

    @property
    def is_sorted(self) -> bool:
        """False if a fault stopped it, in which case its rows cannot be read."""
        return 0 < self.delivered == self.stored.size

    @cached_property
    def months(self) -> dict[str, slice]:
        return spans_of(self.stored.sizes(self.as_of))

    def __len__(self) -> int:
        return max((span.stop for span in self.months.values()), default=0)

    def __contains__(self, column: object) -> bool:
        return column in self.statistics

    def before(self, as_of: date) -> "DeliveredTable":
        return replace(self, as_of=as_of)

    def read(self, columns: Collection[str] | None = None) -> pd.DataFrame:
        return self.stored.read(columns, self.months).iloc[: len(self)]

    def take(self, which: Rows, columns: Collection[str] | None = None) -> pd.DataFrame:
        """These rows in the order given. Only their months are read, one at a time."""
        positions = self._positions(which)
        order = np.argsort(positions, kind="stable")
        ordered, parts = positions[order], [self.stored.arrow(columns, [])]
        for month, span in self.months.items():
            low, high = np.searchsorted(ordered, [span.start, span.stop])
            if high > low:
                parts.append(self.stored.arrow(columns, [month]).take(ordered[low:high] - span.start))
        return month_files.to_frame(pa.concat_tables(parts).take(np.argsort(order)))

    def delivery(self, columns: Collection[str] | None = None, which: Rows = slice(None)) -> Delivery:
        """These columns and the contract's in memory, of all rows or some, with their origins."""
        wanted, positions = (
            None if columns is None else [*self.contract.columns, *columns],
            self._positions(which),
        )
        rows = (
            self.read(wanted)
            if isinstance(which, slice) and len(positions) == len(self)
            else self.take(which, wanted)
        )
        origins, start = np.empty((len(positions), 2), np.int32), 0
        for block in self._blocks:
            if (inside := (positions >= start) & (positions < start + block.size)).any():
                files, numbers = (
                    cells.to_numpy()[positions[inside] - start]
                    for cells in self._index(block, ORIGIN).columns
                )
                places = pd.Index(self.files).get_indexer(block.files)
                origins[inside] = np.column_stack([places[files], numbers])
            start += block.size
        return Delivery(self.name, self.settings, rows, self.columns, self.files, origins, self.numbered)

    def cite(self, which: Rows, also: Sequence[str] = ()) -> pd.DataFrame:
        return self.delivery(also, which).cite(slice(None), also)

    def summary(self, span: slice) -> PeriodSummary:
        """Of whole months, or all that is not hidden of the last. That of a single month needs no row."""
        if (bounds := (span.start, span.stop)) not in self._summaries:
            self._summaries[bounds] = PeriodSummary.of(self.name, self.take(span))
        return self._summaries[bounds]

    def days(self) -> np.ndarray | None:
        """Each row's day, counted from 1970."""
        daily = self.stored.daily
        return daily.index.to_numpy("datetime64[D]").astype(np.int32).repeat(daily) if len(daily) else None

    def party_numbers(self) -> dict[str, np.ndarray]:
        """As `Numbering.of_table`, of all rows."""
        numbers = {
            column: np.empty(self.delivered, np.int32) for column in id_columns(self.name) if column in self
        }
        start = 0
        for block in self._blocks if numbers else ():
            index = self._index(block, list(numbers))
            for column, found in numbers.items():
                found[start : start + block.size] = index[column].to_numpy()
            start += block.size
        return numbers

    @property
    def _blocks(self) -> list[Block]:
        return [block for block in self.receipt.blocks if block.size]

    def _index(self, block: Block, columns: list[str]) -> pa.Table:
        return month_files.read(self.indexes[block.index], columns)

    @cached_property
    def _summaries(self) -> dict[tuple[int, int], PeriodSummary]:
        spans = {
            month: (span.start, span.start + self.stored.about[month].size)
            for month, span in self.months.items()
        }
        return {
            spans[month]: of
            for block in self._blocks
            for month, of in block.summaries.items()
            if month in spans
        }

    def _positions(self, which: Rows) -> np.ndarray:
        if isinstance(which, slice):
            return np.arange(*which.indices(len(self)))
        return np.flatnonzero(which) if which.dtype == bool else which
