"""Turns a table's cells into typed columns, and reports each cell that does not fit."""

from collections import defaultdict
from collections.abc import Iterator, MutableMapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import Type, squashed
from spillover.core.settings.table import TableSettings
from spillover.core.settings.target import Target
from spillover.data.findings import Finding
from spillover.data.parsing import cell_faults, dates, midnights, numbers, own_dates
from spillover.data.parsing.text import (
    as_text,
    each_distinct,
    filled,
    is_missing,
    is_text,
    matches,
    matches_marks,
    parse_text,
    read_text,
    spreadsheet_errors,
)
from spillover.data.sources.base import CellBatch, Source

FIRST_DAY, LAST_DAY = np.datetime64("1900-01-02"), np.datetime64("2199-12-31")
# The separators that go with each decimal mark. A file with another one was saved somewhere else.
SEPARATORS_OF = {".": (",", "\t", "|"), ",": (";", "\t", "|")}


@dataclass(frozen=True)
class Part:
    """The cells of one file, or of one stretch of it, by column name."""

    file: str
    rows: np.ndarray
    cells: MutableMapping[str, pa.Array]
    separator: str = ""

    @classmethod
    def of(cls, source: Source, positions: dict[str, int], batches: list[CellBatch]) -> "Part":
        """Join the batches, emptying them as it goes so that the cells are held only once."""
        joined = {
            i: pa.concat_arrays([batch.cells.pop(i) for batch in batches]) for i in set(positions.values())
        }
        rows = np.concatenate([batch.rows for batch in batches])
        return cls(source.name, rows, {name: joined[i] for name, i in positions.items()}, source.separator)

    @classmethod
    def each(cls, source: Source, positions: dict[str, int], rows: float) -> Iterator["Part"]:
        """The whole file, in stretches of at least `rows` rows but for the last."""
        waiting, size = [], 0
        for batch in source.batches(sorted(set(positions.values()))):
            waiting.append(batch)
            if (size := size + len(batch.rows)) >= rows:
                yield cls.of(source, positions, waiting)
                waiting, size = [], 0
        if size:
            yield cls.of(source, positions, waiting)

    def column(self, name: str) -> pa.Array:
        return self.cells[name] if name in self.cells else pa.nulls(len(self.rows), pa.large_string())


@dataclass
class Converter:
    table: str
    settings: TableSettings
    target: Target
    # For a file to be scored: by column, the decimal mark that training's files had.
    trained_decimals: dict[str, str] = field(default_factory=dict)
    # By column, the decimal mark that the settings or the cells have settled.
    decimals: dict[str, str] = field(default_factory=dict, init=False)
    # Decimal marks and day orders that cells have proved, by ("number" or "date", file, column).
    proofs: dict[tuple[str, str, str], str] = field(default_factory=dict)
    # By column, the currency that most cells name, where any does.
    currencies: dict[str, str] = field(default_factory=dict, init=False)
    # Whether some timestamps were too few to tell if they are midnights elsewhere.
    zone_in_doubt: bool = field(default=False, init=False)
    _faults: dict[tuple[str, str], list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))

    def convert(self, parts: Sequence[Part], types: dict[str, Type]) -> tuple[pd.DataFrame, list[Finding]]:
        """`study`, `read` and `findings` in one step."""
        self.study(parts, types)
        return self.read(parts, types), self.findings(types)

    def study(self, parts: Sequence[Part], types: dict[str, Type]) -> None:
        """Settle all that takes the whole of a column, so that the parts can then be read a few at a time."""
        for part in parts:
            if "booked" in types and self.target.booked:
                self._forget_declined(part)
            for name, kind in types.items():
                self._blank_errors(part, name)
                self._learn(part, name, kind)
        for name, kind in types.items():
            if kind == "number":
                self._one_currency(parts, name)
            elif kind in ("date", "day"):
                self._right_zone(parts, name)

    def read(self, parts: Sequence[Part], types: dict[str, Type]) -> pd.DataFrame:
        """The typed rows, with blanks for faulty cells. The parts give up their cells."""
        columns = {}
        for name, kind in types.items():
            pieces = [self._read(part, name, kind) for part in parts]
            for part in parts:
                part.cells.pop(name, None)
            text = kind in ("id", "category")
            columns[name] = (
                pd.arrays.ArrowStringArray(pa.chunked_array(pieces)) if text else np.concatenate(pieces)
            )
        return pd.DataFrame(columns, index=pd.RangeIndex(sum(len(part.rows) for part in parts)), copy=False)

    def findings(self, types: dict[str, Type]) -> list[Finding]:
        """The faulty cells that were met since the last call, in order of column."""
        faults, self._faults = self._faults, defaultdict(list)
        return [
            cell_faults.describe(self.table, self.settings, name, rule, pd.concat(faults[name, rule]))
            for name, rule in sorted(faults, key=lambda fault: list(types).index(fault[0]))
        ]

    def _forget_declined(self, part: Part) -> None:
        """Only a booked loan has an outcome, whatever the cell holds."""
        booked = pa.array(self._booked(part) == 1)
        for name in {"default", "default_date"} & set(part.cells):
            part.cells[name] = pc.if_else(booked, part.cells[name], pa.scalar(None, part.cells[name].type))

    def _blank_errors(self, part: Part, name: str) -> None:
        cells = part.column(name)
        if (errors := spreadsheet_errors(cells, self.settings.missing_in(name))).any():
            self._fault(part, name, "spreadsheet_error", errors)
            part.cells[name] = pc.if_else(errors, pa.scalar(None, cells.type), cells)

    def _booked(self, part: Part) -> np.ndarray:
        listed = set(map(squashed, self.target.booked.values if self.target.booked else ()))
        words = read_text(part.column("booked"))
        found = each_distinct(words, lambda word: float(squashed(word) in listed), pa.float64())
        return found.fill_null(0).to_numpy()

    def _learn(self, part: Part, name: str, kind: Type) -> None:
        proof = None
        if kind in ("date", "day"):
            kind, proof = "date", dates.day_order(part.column(name), self.settings)
        elif kind == "number" and not self.settings.decimal:
            proof = numbers.decimal_mark(part.column(name))
        if proof:
            self.proofs.setdefault((kind, part.file, name), proof)

    def _proved(self, kind: str, file: str, name: str) -> str | None:
        """What the column proves in this file, or else what the nearest cells that prove anything agree on."""
        known = [(f == file, n == name, proof) for (k, f, n), proof in self.proofs.items() if k == kind]
        for nearness in ((True, True), (True, False), (False, True), (False, False)):
            if proofs := {proof for *near, proof in known if tuple(near) == nearness}:
                return proofs.pop() if len(proofs) == 1 else "conflict"
        return None

    def _read(self, part: Part, name: str, kind: Type) -> pa.Array | np.ndarray:
        cells, missing = part.column(name), self.settings.missing_in(name)
        if kind == "date":
            return self._dates(part, name)
        if kind == "day":
            days = self._days(part, name)
            self._fault(part, name, "not_a_date", days == np.datetime64(dates.UNREADABLE))
            return own_dates.as_numbers(days)
        if kind == "status":
            return self._booked(part)
        if kind in ("id", "category"):
            text = read_text(cells, missing)
            self._fault(part, name, "rounded_id", matches_marks(text, r"^\d([.,]\d+)?[eE]\+\d+$"))
            return text
        if kind == "outcome":
            values = each_distinct(as_text(cells), self._outcome, pa.float64()).to_numpy(False, writable=True)
        else:
            values = numbers.read_numbers(cells, self._decimal(part, name), missing, kind == "yes_no")
        self._fault(part, name, "unknown_outcome" if kind == "outcome" else "not_a_number", np.isinf(values))
        values[np.isinf(values)] = np.nan
        return values

    def _decimal(self, part: Part, name: str) -> str:
        mark = self.settings.decimal or self._proved("number", part.file, name)
        if mark in (".", ","):
            self.decimals[name] = mark
            return mark
        trained = self.trained_decimals.get(name)
        if not mark and trained and part.separator in SEPARATORS_OF[trained]:
            return trained
        if is_text(cells := part.column(name)):
            doubtful = matches(cells, numbers.TWO_WAYS)
            # 1.200 is what it seems, unless the file or training came from where commas are decimal.
            if not mark and part.separator != ";" and trained != ",":
                doubtful &= matches(cells, ",")
            self._fault(part, name, "ambiguous_number", doubtful)
        return "."

    def _one_currency(self, parts: Sequence[Part], name: str) -> None:
        found = ((part, numbers.currencies(part.column(name))) for part in parts)
        named = [(part, signs) for part, signs in found if signs.null_count < len(signs)]
        if named:
            usual = self.currencies[name] = pd.concat([signs.to_pandas() for _, signs in named]).mode()[0]
            for part, signs in named:
                others = pc.not_equal(signs, usual).fill_null(False)
                self._fault(part, name, "mixed_currencies", others.to_numpy(zero_copy_only=False))

    def _right_zone(self, parts: Sequence[Part], name: str) -> None:
        """Judged across files, as each may hold a single day, but apart for each way of writing the time."""
        alike: dict[tuple[bool, bool], list[tuple[Part, list[datetime]]]] = defaultdict(list)
        for part in parts:
            order = self._proved("date", part.file, name) or dates.DAY_FIRST
            if moments := midnights.sampled_times(part.column(name), order, self.settings):
                plain = all(moment.time() == time() for moment in moments)
                alike[plain, moments[0].tzinfo is None].append((part, moments))
        for (plain, _), group in alike.items():
            moments = [moment for _, some in group for moment in some]
            self.zone_in_doubt |= not plain and len(set(moments)) < midnights.FEWEST_MOMENTS
            if zone := midnights.midnight_zone(moments, self.settings):
                for part, _ in group:
                    self._fault(part, name, "shifted_midnights", filled(part.column(name)), zone=zone)

    def _days(self, part: Part, name: str) -> np.ndarray:
        cells, order = part.column(name), self._proved("date", part.file, name)
        missing = self.settings.missing_in(name)
        # An application that has only a month may be from its first day, and must see nothing later.
        month_start = (self.table, name) == ("applications", "date")
        days = dates.read_dates(cells, order or dates.DAY_FIRST, self.settings, missing, month_start)
        if dates.year_may_lead(cells, self.settings):
            self._fault(part, name, "ambiguous_date", ~np.isnat(days))
        elif order in (None, "conflict") and is_text(cells) and matches(cells, r"^\s*\d\d?[-/ ]+\d").any():
            days, other = (
                dates.read_dates(cells, o, self.settings, missing, month_start)
                for o in (dates.DAY_FIRST, dates.MONTH_FIRST)
            )
            self._fault(part, name, "ambiguous_date", (days != other) & ~np.isnat(days))
        self._fault(part, name, "ambiguous_day_count", dates.doubtful_counts(cells, days, self.settings))
        return days

    def _dates(self, part: Part, name: str) -> np.ndarray:
        days = self._days(part, name)
        if name in ("end_date", "cure_date"):
            # Databases write 9999-12-31 for "still open".
            days[days > LAST_DAY] = np.datetime64("NaT")
        faulty = (days < FIRST_DAY) | (days > LAST_DAY)
        self._fault(part, name, "not_a_date", faulty)
        days[faulty] = np.datetime64("NaT")
        return days.astype("datetime64[ns]")

    def _outcome(self, cell: str) -> float:
        word = squashed(parse_text(cell) or cell)
        for words, value in ((self.target.bad, 1.0), (self.target.good, 0.0)):
            if word in map(squashed, words):
                return value
        if is_missing(cell, self.settings.missing_in("default")):
            return np.nan
        value = numbers.parse_number(cell.replace(",", "."), yes_no=True)
        # Where the lender has named codes, 1 may well be the good one.
        coded = any(word.isdigit() for word in (*self.target.bad, *self.target.good))
        named = self.target.bad if value else self.target.good
        return value if value in (0, 1) and not (coded and named) else numbers.UNREADABLE

    def _fault(self, part: Part, name: str, rule: str, faulty: np.ndarray, **details: str) -> None:
        if faulty.any():
            cells = as_text(part.column(name).filter(faulty)).to_pandas()
            self._faults[name, rule].append(
                pd.DataFrame({"file": part.file, "row": part.rows[faulty], "value": cells, **details})
            )
