"""A typed copy of the files that one name in a query stands for, read by the rules of every other table."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spillover.core.settings.table import TableSettings
from spillover.core.settings.target import Target
from spillover.data.findings import Finding
from spillover.data.parsing import dates, numbers
from spillover.data.parsing.conversion import Converter, Part
from spillover.data.parsing.text import as_text, each_distinct, is_text, matches, matches_marks, read_text
from spillover.data.sources.base import Source
from spillover.data.sources.results import check_size

# Enough to show a file's way with dates and decimals, and little enough to hold.
STRETCH_CELLS = 1_000_000
SAMPLED_CELLS = 1_000
# A leading zero, or more digits than a float holds.
_CODE = r"""^[\s'="]*(0\d+|\d{16,})["\s]*$"""
# Databases write 9999-12-31 for "still open", which is past the days that a table may have.
_FAR = r"^\s*9999\D|\D9999(\s|$)"
_CLOCK = r"[T ,]+(?P<clock>\d\d?:\d\d.*)$"


@dataclass
class Column:
    header: str
    # What most of its first filled cells are. None while all have been blank.
    kind: Literal["number", "date", "text"] | None = None
    # The first cells that are not of that kind, or could be read in two ways.
    fault: Finding | None = None
    has_codes: bool = False
    whole: bool = True
    # Every cell is spelt as DuckDB would spell a whole number or a date.
    plain: bool = True
    timed: bool = False

    @property
    def sql_type(self) -> str:
        if self.kind == "date":
            return "TIMESTAMP" if self.timed else "DATE"
        return "BIGINT" if self.whole else "DOUBLE"


@dataclass
class Copy:
    """Parquet files in `folder`, with each column both as `text N` and, where it has one, as `value N`."""

    table: str
    settings: TableSettings
    folder: Path
    columns: dict[str, Column] = field(default_factory=dict)
    separators: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        # The result's timestamps take their zone when it is read, so here they stay as they are written.
        self._as_written = self.settings.model_copy(update={"timezone": None, "source_timezone": None})
        self._converter = Converter(self.table, self._as_written, Target())
        self._waiting: list[Part] = []
        self._pieces = self._cells = self._stored = 0

    def add(self, source: Source, positions: dict[str, int]) -> None:
        for name, position in positions.items():
            self.columns.setdefault(name, Column(source.headers[position].strip()))
        self.separators.add(source.separator)
        for batch in source.batches(sorted(positions.values())):
            self._waiting.append(Part.of(source, positions, [batch]))
            if sum(len(part.rows) for part in self._waiting) * len(self.columns) >= STRETCH_CELLS:
                self.flush()

    def flush(self) -> None:
        parts, self._waiting, stretch = self._waiting, [], {}
        for i, (name, column) in enumerate(self.columns.items()):
            text = pa.concat_arrays(
                [pa.nulls(0, pa.large_string()), *(as_text(p.column(name)) for p in parts)]
            )
            stretch[f"text {i}"] = text
            column.kind = column.kind or self._kind(name, text)
            if parts and column.kind in ("number", "date") and not (column.fault or column.has_codes):
                convert = self._numbers if column.kind == "number" else self._moments
                stretch[f"value {i}"] = convert(name, column, parts, text)
        names = [pa.repeat(part.file, len(part.rows)) for part in parts]
        rows = pa.table(stretch | {"filename": pa.chunked_array(names, pa.string())})
        pq.write_table(rows, piece := self.folder / f"{self._pieces:08}.parquet")
        self._pieces += 1
        self._cells += len(rows) * len(self.columns)
        self._stored += piece.stat().st_size
        check_size(f"A file of {self.settings.source}", self._cells, self._stored)

    def _kind(self, name: str, text: pa.Array) -> Literal["number", "date", "text"] | None:
        missing = self.settings.missing_in(name)
        sample = read_text(text, missing).drop_null()[:SAMPLED_CELLS]
        if not len(sample):
            return None
        readable = [~np.isinf(numbers.read_numbers(sample, mark, missing)) for mark in ".,"]
        if np.logical_or(*readable).mean() >= 0.5:
            return "number"
        # A month stays text, since the day that it stands for depends on the column that it becomes.
        are_days = dates.are_dates(sample, self._as_written) & ~dates.are_months(sample, self._as_written)
        return "date" if are_days.mean() >= 0.5 else "text"

    def _converted(self, name: str, column: Column, parts: list[Part]) -> np.ndarray:
        rows, findings = self._converter.convert(
            parts, {name: "number" if column.kind == "number" else "date"}
        )
        column.fault = next((found for found in findings if found.rule != "shifted_midnights"), None)
        return rows[name].to_numpy()

    def _numbers(self, name: str, column: Column, parts: list[Part], text: pa.Array) -> pa.Array:
        values = self._converted(name, column, [_only(part, name, part.column(name)) for part in parts])
        # A large figure of a workbook or a SAS file is no code.
        column.has_codes = any(
            matches(as_text(cells), _CODE).any()
            for part in parts
            if is_text(cells := part.column(name)) or pa.types.is_integer(cells.type)
        )
        known = ~np.isnan(values)
        column.whole &= bool(((values[known] % 1 == 0) & (np.abs(values[known]) < 2**53)).all())
        column.plain = column.plain and column.whole and not matches_marks(text.filter(known), r"^.+\D").any()
        return pa.array(values, mask=~known)

    def _moments(self, name: str, column: Column, parts: list[Part], text: pa.Array) -> pa.Array:
        def closed(cells: pa.Array) -> pa.Array:
            return pc.if_else(pc.match_substring_regex(cells, _FAR), pa.scalar(None, cells.type), cells)

        days = self._converted(name, column, [_only(p, name, closed(as_text(p.column(name)))) for p in parts])
        moments = days.astype("datetime64[us]")
        moments[matches(text, _FAR)] = np.datetime64("9999-12-31")
        column.plain = column.plain and bool(matches(text, r"^\d{4}-\d\d-\d\d")[~np.isnat(moments)].all())
        clocks = pc.extract_regex(text, _CLOCK)
        if clocks.null_count < len(clocks):
            column.timed = True
            since = each_distinct(pc.struct_field(clocks, "clock"), _since_midnight, pa.duration("us"))
            # An offset would be lost, and the day with it, so such timestamps stay as they are written.
            if since.null_count > clocks.null_count:
                column.kind = "text"
            moments += since.fill_null(pa.scalar(0, since.type)).to_numpy()
        return pa.array(moments, mask=np.isnat(moments))


def _since_midnight(clock: str) -> timedelta | None:
    moment = dates.parse_moment(f"2000-01-01 {clock}", dates.DAY_FIRST, dates.PLAIN)
    return moment - datetime(2000, 1, 1) if isinstance(moment, datetime) and not moment.tzinfo else None


def _only(part: Part, name: str, cells: pa.Array) -> Part:
    return replace(part, cells={name: cells})
