"""A block is a run of a table's months that was prepared, checked and sorted together.

It is the unit that a later delivery keeps as it is, or reads again.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.checksums import seems_intact
from spillover.core.files import digest
from spillover.core.threads import side_by_side
from spillover.data.delivery import Delivery
from spillover.data.expectations import Expectations
from spillover.data.expectations.validation import Json
from spillover.data.findings import Finding, KeptFinding
from spillover.data.incremental.summaries import ColumnSummary, PeriodSummary
from spillover.data.ordering import UNDATED, month_slices
from spillover.data.parties import Numbering
from spillover.data.preparing import add_lag, final_dates, prepare
from spillover.data.reading.spool import Spool
from spillover.data.storage import months as month_files
from spillover.data.storage.months import Month
from spillover.data.storage.tables import month_path

# The columns of a block's index that give a row's place in `Block.files` and its number in that file.
ORIGIN = ["origin file", "origin row"]
# The column that gives its place among the block's rows as they were delivered.
PLACE = "place"


@dataclass(frozen=True)
class Block:
    # The months that it stands for, and the files that have rows in those. Rows that were left out count too.
    span: list[str]
    files: list[str]
    # A hash of its rows as they were delivered, before they were prepared and sorted.
    delivered: str
    size: int
    excluded: dict[str, int]
    findings: list[KeptFinding]
    # Great Expectations' result for each rule of the contract.
    results: list[Json]
    columns: dict[str, ColumnSummary]
    # The rest is empty if a fault stopped it.
    months: dict[str, Month]
    summaries: dict[str, PeriodSummary]
    # Names the file that has, row for row, the `ORIGIN`, the `PLACE` and the number of each party.
    index: str = ""


class MonthSorter:
    """Takes rows in any order, and gives them back by month."""

    def __init__(self, spool: Spool, files: list[str]) -> None:
        self._spool, self._files = spool, files
        self._pieces: dict[str, list[tuple[int, Callable[[], pa.Table], slice]]] = defaultdict(list)
        # By month, the files that have rows in it.
        self.files: dict[str, set[str]] = defaultdict(set)

    def add(self, delivery: Delivery) -> None:
        places = np.array([self._files.index(file) for file in delivery.files], np.int32)
        files = places[delivery.origins[:, 0]]
        rows = month_files.to_arrow(delivery.name, delivery.rows)
        rows = rows.append_column(ORIGIN[0], [files]).append_column(ORIGIN[1], [delivery.origins[:, 1]])
        self._template, self._no_rows = (
            replace(delivery, rows=pd.DataFrame(), origins=np.empty(0)),
            rows.schema.empty_table(),
        )
        dates = final_dates(delivery)
        codes, months = _months(
            np.full(len(rows), "NaT", "datetime64[D]") if dates is None else dates.to_numpy()
        )
        if (np.diff(codes) < 0).any():
            order = np.argsort(codes, kind="stable")
            rows, files = rows.take(order), files[order]
        held, bounds = self._spool.put(rows), np.append(0, np.bincount(codes).cumsum()).tolist()
        for month, start, stop in zip(months, bounds, bounds[1:], strict=False):
            self._pieces[month].append((stop - start, held, slice(start, stop)))
            self.files[month] |= {self._files[at] for at in np.flatnonzero(np.bincount(files[start:stop]))}

    def cells(self) -> dict[str, int]:
        """Of each month, oldest first."""
        width = self._no_rows.num_columns - len(ORIGIN)
        return {
            month: width * sum(size for size, *_ in self._pieces[month]) for month in sorted(self._pieces)
        }

    def rows(self, months: Collection[str]) -> Delivery:
        """Its `origins` have a third column, with each row's `PLACE`."""
        frame = month_files.to_frame(self._arrow(months).drop_columns(ORIGIN))
        return replace(self._template, rows=frame, files=self._files, origins=self.origins(months))

    def origins(self, months: Collection[str]) -> np.ndarray:
        rows = self._arrow(months)
        return np.column_stack([*(rows[column] for column in ORIGIN), np.arange(len(rows), dtype=np.int32)])

    def content(self, months: Collection[str]) -> str:
        """Names these months' rows, whichever files they are in."""
        return digest([month_files.content_of(self._arrow([month]).drop_columns(ORIGIN)) for month in months])

    def _arrow(self, months: Collection[str]) -> pa.Table:
        pieces = [held()[span] for month in months for _, held, span in self._pieces.get(month, ())]
        return pa.concat_tables(pieces or [self._no_rows])


class BlockBuilder:
    """Of one table. What it builds waits in `pending` until the book is kept."""

    def __init__(
        self,
        expectations: Expectations,
        numbering: Numbering,
        stored: Path,
        trusted: Collection[str],
    ) -> None:
        """`trusted` are the months in the folder `stored` that need no comparing with their rows."""
        self._expectations, self._numbering, self._stored, self._trusted = (
            expectations,
            numbering,
            stored,
            trusted,
        )
        self.pending: dict[str, pa.Table | Path] = {}
        self.indexes: dict[str, pa.Table | Path] = {}

    def build(
        self,
        span: list[str],
        delivered: str,
        batch: Delivery,
        earlier: pd.DataFrame | None,
        faults: Sequence[Finding],
        scratch: Path | None,
    ) -> Block:
        """`faults` are those of the table's cells. With `scratch`, the rows wait there and not in memory."""
        used = np.flatnonzero(np.bincount(batch.origins[:, 0]))
        findings = list(faults)
        batch = prepare(batch, findings, earlier)
        results, failed = self._expectations.check_contract(batch) if len(batch.rows) else ([], [])
        # A cell that could not be read is blank by now, and has been reported once.
        unread = {finding.column for finding in findings if finding.settled(batch.settings).stops}
        findings += [finding for finding in failed if finding.column not in unread]
        add_lag(batch)
        columns = {
            str(name): ColumnSummary.of(cells, batch.contract.columns.get(str(name)) == "id")
            for name, cells in batch.rows.items()
        }
        files = [batch.files[at] for at in used]
        block = Block(
            span,
            files,
            delivered,
            len(batch.rows),
            batch.excluded,
            findings[len(faults) :],
            results,
            columns,
            {},
            {},
        )
        if batch.rows.empty or any(map(_spoils_rows, findings)):
            return block
        batch.sort()
        whole, spans = month_files.to_arrow(batch.name, batch.rows), month_slices(batch.rows)

        def month(span: slice) -> tuple[Month, PeriodSummary]:
            about = Month.of(batch.name, whole[span])
            path = month_path(self._stored, about.content)
            if not (
                seems_intact(path) if about.content in self._trusted else month_files.holds(path, whole[span])
            ):
                self.pending[about.content] = _waiting(whole[span], scratch)
            return about, PeriodSummary.of(batch.name, batch.rows.iloc[span])

        found = dict(zip(spans, side_by_side(month, spans.values()), strict=True))
        index = _origins(batch.origins, used) | self._numbering.of_table(batch.name, batch.rows)
        self.indexes[name := uuid.uuid4().hex] = _waiting(pa.table(index), scratch)
        months = {month: about for month, (about, _) in found.items()}
        summaries = {month: summary for month, (_, summary) in found.items()}
        return replace(block, months=months, summaries=summaries, index=name)

    def moved(self, block: Block, index: Path, files: list[str], origins: np.ndarray, scratch: Path) -> Block:
        """A block whose rows have all come again, from these `origins` among these `files`."""
        used, was = np.flatnonzero(np.bincount(origins[:, 0])), month_files.read(index)
        block = replace(block, files=[files[at] for at in used])
        now = pa.table(
            dict(zip(was.column_names, was.columns, strict=True))
            | _origins(origins[was[PLACE].to_numpy()], used)
        )
        if now.equals(was):
            return block
        self.indexes[name := uuid.uuid4().hex] = _waiting(now, scratch)
        return replace(block, index=name)


def _origins(origins: np.ndarray, used: np.ndarray) -> dict[str, np.ndarray]:
    """An index's first columns. `used` are the files that the block has, as `origins` numbers them."""
    files = np.searchsorted(used, origins[:, 0]).astype(np.int32)
    return dict(zip([*ORIGIN, PLACE], (files, origins[:, 1], origins[:, 2]), strict=True))


def _spoils_rows(finding: Finding) -> bool:
    """False for a fault that the lender may accept or that `monitor` only reports, whose rows must be readable."""
    return finding.stops and not finding.key and finding.rule != "decision_status"


def _months(dates: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the months that occur, and those months in order."""
    codes, days = pd.factorize(dates.view(np.int64))
    months, places = np.unique(
        days.view(dates.dtype).astype("datetime64[M]").astype(str), return_inverse=True
    )
    return places.astype(np.int16)[codes], [UNDATED if month == "NaT" else str(month) for month in months]


def _waiting(rows: pa.Table, scratch: Path | None) -> pa.Table | Path:
    if scratch is None:
        return rows
    month_files.write(path := scratch / f"{uuid.uuid4().hex}.parquet", rows)
    return path
