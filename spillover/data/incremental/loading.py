"""Works out which of a table's files and months have changed since the receipt, and takes in only those."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from spillover.core.files import checksum, digest
from spillover.core.project import Project
from spillover.core.threads import side_by_side
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, merged
from spillover.data.incremental.blocks import Block, BlockBuilder, MonthSorter
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.incremental.receipt import FileRecord, TableReceipt, index_path
from spillover.data.ordering import UNDATED
from spillover.data.parties import Numbering
from spillover.data.preparing import looks_back
from spillover.data.reading.spool import Spool
from spillover.data.reading.tables import Conventions, ReadAll, TableReader
from spillover.data.sources.files import SourceFile, source_files
from spillover.data.storage import tables
from spillover.data.storage.tables import StoredBook, StoredTable, runs
from spillover.data.versions import months_folder

# These settings judge the rows, and play no part in reading them.
JUDGING = {"accept", "complete_from", "complete_through"}


class TableLoader:
    def __init__(
        self,
        project: Project,
        name: str,
        previous: StoredBook | None,
        last: TableReceipt | None,
        scratch: Path,
        numbering: Numbering,
        check: Callable[[Delivery], list[Finding]],
    ) -> None:
        """`check` holds a batch of rows to the table's contract."""
        self.project, self.name, self.last, self.scratch, self.check = project, name, last, scratch, check
        self.reader = TableReader(project, name, previous, Spool(scratch))
        trusted = {
            month.content for block in (last.blocks if last else ()) for month in block.months.values()
        }
        self.builder = BlockBuilder(check, numbering, months_folder(project), trusted)
        found = source_files(project.root, name, project.settings.tables.given[name], scratch)
        self.files = {file.name: replace(file, fetch=cache(file.fetch)) for file in found}
        self.checksums = dict(zip(self.files, side_by_side(self._checksum, self.files.values()), strict=True))

    def load(self) -> tuple[DeliveredTable, list[Finding]]:
        receipt = None
        if self.last and self.last.settings == self._settings():
            with suppress(ReadAll):
                receipt = self._read_changes(self.last)
        receipt = receipt or self._read_all()
        reader, conventions, blocks = self.reader, receipt.conventions, receipt.blocks
        months = {month: about for block in blocks for month, about in block.months.items()}
        indexes = {block.index: index_path(self.project, block.index) for block in blocks}
        table = DeliveredTable(
            self.name,
            reader.settings,
            reader.columns(conventions),
            reader.is_numbered(conventions),
            receipt,
            StoredTable.of(self.name, months_folder(self.project), months, self.builder.pending),
            indexes | self.builder.indexes,
        )
        of_rows = merged(finding for block in blocks for finding in block.findings)
        return table, [*reader.column_findings(conventions), *receipt.findings, *of_rows]

    def _read_all(self) -> TableReceipt:
        sorter = self._sorter()
        conventions, findings = self.reader.read(list(self.files.values()), sorter.add)
        blocks = self._blocks(sorter, [list(sorter.cells())], conventions, findings)
        if not any(block.size for block in blocks):
            findings += self.check(sorter.rows([]))
        return TableReceipt(self._settings(), self._records(sorter, {}), conventions, findings, blocks)

    def _read_changes(self, last: TableReceipt) -> TableReceipt:
        changed = [
            name
            for name in self.files
            if name not in last.files or last.files[name].checksum != self.checksums[name]
        ]
        others = {name: record for name, record in last.files.items() if name not in changed}
        sorter = self._sorter()
        if not set(last.files) <= set(self.files):
            raise ReadAll
        if not changed:
            return replace(last, files=self._records(sorter, others))
        if not others or last.findings or self._is_indivisible(last.conventions):
            raise ReadAll
        # A column that was blank, or that only the changed files had filled, has yet to show what it holds.
        untouched = [block for block in last.blocks if set(block.files) & set(others)]
        blank = {
            column
            for column in last.conventions.types.keys() - self.reader.contract.columns.keys()
            if not any(block.columns[column].filled for block in untouched)
        }
        conventions = self.reader.read_more(
            [self.files[name] for name in changed], last.conventions, blank, sorter.add
        )

        touched = {
            *sorter.files,
            *(month for name in changed if name in last.files for month in last.files[name].months),
        }
        if looks_back(self.reader.settings):
            touched |= {_shifted(month, 1) for month in touched}
        kept = [
            block
            for block in last.blocks
            if not any(block.span[0] <= month <= block.span[-1] for month in touched)
        ]
        settled = {month for block in kept for month in block.span}
        stale = sorted({*touched, *(month for block in last.blocks for month in block.span)} - settled)
        needed = {*stale, *(_shifted(month, -1) for month in stale if looks_back(self.reader.settings))}
        if again := [self.files[name] for name, record in others.items() if needed & set(record.months)]:
            conventions = self.reader.read_more(again, conventions, (), sorter.add)

        # Each stretch of months between two kept blocks is built apart, so that blocks stay in order.
        stretches: dict[int, list[str]] = {}
        for month in (month for month in stale if month in sorter.files):
            stretches.setdefault(sum(block.span[0] < month for block in kept), []).append(month)
        fresh = self._blocks(sorter, list(stretches.values()), conventions, []) if stretches else []
        blocks = sorted([*kept, *fresh], key=lambda block: block.span)
        if not any(block.size for block in blocks):
            raise ReadAll
        return TableReceipt(last.settings, self._records(sorter, others), conventions, [], blocks)

    def _blocks(
        self,
        sorter: MonthSorter,
        stretches: Collection[list[str]],
        conventions: Conventions,
        faults: list[Finding],
    ) -> list[Block]:
        cells, most = sorter.cells(), math.inf if self._is_indivisible(conventions) else tables.BATCH_CELLS
        spans = [
            span for months in stretches for span in runs({month: cells[month] for month in months}, most)
        ]
        scratch = self.scratch if sum(cells.values()) > tables.BATCH_CELLS else None
        blocks = []
        for span in spans or [[]]:
            earlier = (
                sorter.rows([_shifted(span[0], -1)]).rows
                if span and looks_back(self.reader.settings)
                else None
            )
            blocks.append(self.builder.build(span, sorter.rows(span), earlier, faults, scratch))
        return blocks

    def _is_indivisible(self, conventions: Conventions) -> bool:
        """Row numbers run on from file to file, and only the whole of a status shows what the date beside it is."""
        return self.reader.is_numbered(conventions) or {"default", "default_date"} <= set(conventions.types)

    def _sorter(self) -> MonthSorter:
        return MonthSorter(Spool(self.scratch), list(self.files))

    def _checksum(self, file: SourceFile) -> str:
        record = self.last.files.get(file.name) if self.last else None
        return (
            record.checksum
            if record and file.stamp and record.stamp == file.stamp
            else checksum(file.fetch())
        )

    def _records(self, sorter: MonthSorter, unchanged: dict[str, FileRecord]) -> dict[str, FileRecord]:
        def months(name: str) -> list[str]:
            return (
                unchanged[name].months
                if name in unchanged
                else [month for month, files in sorter.files.items() if name in files]
            )

        return {
            name: FileRecord(file.stamp, self.checksums[name], months(name))
            for name, file in self.files.items()
        }

    def _settings(self) -> str:
        settings = self.project.settings
        outcomes = (
            settings.target.model_dump(include={"bad", "good", "booked"}),
            settings.tables.defaults is None,
        )
        return digest(
            [self.reader.settings.model_dump(exclude=JUDGING), outcomes * (self.name == "applications")]
        )


def _shifted(month: str, months: int) -> str:
    return month if month == UNDATED else str(np.datetime64(month) + months)
