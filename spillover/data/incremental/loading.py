"""Works out which of a table's files and months have changed since the receipt, and takes in only those."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from spillover.core.files import checksum, digest
from spillover.core.project import Project
from spillover.core.threads import side_by_side
from spillover.data.expectations import Expectations
from spillover.data.findings import Finding, merged
from spillover.data.incremental.blocks import Block, BlockBuilder, MonthSorter
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.incremental.receipt import FileRecord, TableReceipt, index_path
from spillover.data.ordering import UNDATED
from spillover.data.parties import Numbering
from spillover.data.preparing import looks_back
from spillover.data.reading.own_columns import RESERVED
from spillover.data.reading.spool import Spool
from spillover.data.reading.tables import Conventions, ReadAll, TableReader
from spillover.data.sources.files import SourceFile, source_files
from spillover.data.storage import tables
from spillover.data.storage.tables import StoredBook, StoredTable, runs
from spillover.data.tables import Columns
from spillover.data.versions import months_folder

# These settings judge the rows, and play no part in reading them.
JUDGING = {"complete_from", "complete_through", "closed", "stale_days"}


class TableLoader:
    def __init__(
        self,
        project: Project,
        name: str,
        previous: StoredBook | None,
        last: TableReceipt | None,
        scratch: Path,
        numbering: Numbering,
        expectations: Expectations,
    ) -> None:
        self.project, self.name, self.last, self.scratch = project, name, last, scratch
        self.previous, self.expectations = previous, expectations
        # The blocks that this run has checked, by their months.
        self.checked: set[tuple[str, ...]] = set()
        self.reader = TableReader(project, name, previous, Spool(scratch))
        trusted = {
            month.content for block in (last.blocks if last else ()) for month in block.months.values()
        }
        self.builder = BlockBuilder(expectations, numbering, months_folder(project), trusted)
        found = source_files(project.root, name, project.settings.tables.given[name], scratch)
        self.files = {file.name: file for file in found}
        self.checksums = dict(zip(self.files, side_by_side(self._checksum, self.files.values()), strict=True))

    def load(self) -> tuple[DeliveredTable, list[Finding]]:
        receipt = None
        if self.last and self.last.settings == self._settings():
            with suppress(ReadAll):
                receipt = self._read_changes(self.last)
        receipt = receipt or self._read_all()
        reader, conventions, blocks = self.reader, receipt.conventions, receipt.blocks
        for block in blocks:
            if tuple(block.span) not in self.checked:
                self.expectations.recall(self.name, block.results)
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
        kept = [] if findings or self._is_indivisible(conventions) else self._sent_again(sorter)
        blocks = self._blocks(sorter, list(sorter.cells()), kept, conventions, findings)
        if not any(block.size for block in blocks):
            findings += self.expectations.check_contract(sorter.rows([]))[1]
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
        if (
            not others
            or last.findings
            or self._is_indivisible(last.conventions)
            or not self._is_typed(last.conventions)
        ):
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

        blocks = self._blocks(
            sorter, [month for month in stale if month in sorter.files], kept, conventions, []
        )
        if not any(block.size for block in blocks):
            raise ReadAll
        return TableReceipt(last.settings, self._records(sorter, others), conventions, [], blocks)

    def _sent_again(self, sorter: MonthSorter) -> list[Block]:
        """The last blocks whose rows have all come again as they were. Those with findings cite their old places."""

        def again(block: Block) -> Block | None:
            span = [month for month in sorted(sorter.files) if block.span[0] <= month <= block.span[-1]]
            if (
                block.findings
                or not block.size
                or span != block.span
                or self._content(sorter, span) != block.delivered
            ):
                return None
            index = index_path(self.project, block.index)
            return self.builder.moved(block, index, list(self.files), sorter.origins(span), self.scratch)

        blocks = self.last.blocks if self.last and self.last.settings == self._settings() else []
        return list(filter(None, side_by_side(again, blocks)))

    def _blocks(
        self,
        sorter: MonthSorter,
        months: list[str],
        kept: list[Block],
        conventions: Conventions,
        faults: list[Finding],
    ) -> list[Block]:
        """The `kept` blocks and new ones for the other months, in order."""
        cells, most = sorter.cells(), math.inf if self._is_indivisible(conventions) else tables.BATCH_CELLS
        # No block may reach across another, so the months between two kept blocks are taken apart from the rest.
        stretches: dict[int, dict[str, int]] = defaultdict(dict)
        for month in sorted(set(months).difference(*(block.span for block in kept))):
            stretches[sum(block.span[0] < month for block in kept)][month] = cells[month]
        spans = [span for stretch in stretches.values() for span in runs(stretch, most)]
        scratch, blocks = self.scratch if sum(cells.values()) > tables.BATCH_CELLS else None, list(kept)
        # A table with no rows has one empty block.
        for span in spans if spans or kept else [[]]:
            earlier = sorter.rows(before).rows if (before := self._month_before(span)) else None
            delivered = self._content(sorter, span)
            blocks.append(self.builder.build(span, delivered, sorter.rows(span), earlier, faults, scratch))
            self.checked.add(tuple(span))
        return sorted(blocks, key=lambda block: block.span)

    def _content(self, sorter: MonthSorter, span: list[str]) -> str:
        return sorter.content([*self._month_before(span), *span])

    def _month_before(self, span: list[str]) -> list[str]:
        """Empty unless the rows of these months depend on it."""
        return [_shifted(month, -1) for month in span[:1] if looks_back(self.reader.settings)]

    def _is_indivisible(self, conventions: Conventions) -> bool:
        """Row numbers run on from file to file, and only the whole of a status shows what the date beside it is."""
        return self.reader.is_numbered(conventions) or {"default", "default_date"} <= set(conventions.types)

    def _is_typed(self, conventions: Conventions) -> bool:
        """Whether the last accepted book settles what each column is. Otherwise all of its cells do."""
        now, accepted = (
            self.reader.columns(conventions),
            self.previous.schema.of(self.name) if self.previous else Columns(),
        )
        guessed = set(conventions.left_out.values()) - {RESERVED}
        return (
            not guessed
            and (now.features | now.protected).items() <= (accepted.features | accepted.protected).items()
        )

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
            not settings.defaults_section,
        )
        return digest(
            [
                self.reader.settings.model_dump(exclude=JUDGING),
                self.reader.roles,
                outcomes * (self.name == "applications"),
            ]
        )


def _shifted(month: str, months: int) -> str:
    return month if month == UNDATED else str(np.datetime64(month) + months)
