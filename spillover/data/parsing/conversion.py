"""Turns a table's cells into typed columns, and reports each cell that does not fit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import Type, squashed
from spillover.core.settings.tables import TableSettings, Target
from spillover.data.findings import Finding, count, setting
from spillover.data.parsing import dates, numbers
from spillover.data.parsing.text import (
    as_text,
    each_distinct,
    is_missing,
    is_text,
    matches,
    matches_marks,
    parse_text,
    read_text,
)
from spillover.data.sources.base import CellBatch, Source

FIRST_DAY, LAST_DAY = np.datetime64("1900-01-02"), np.datetime64("2199-12-31")


@dataclass(frozen=True)
class Part:
    """The cells of one file, or of one stretch of it, by column name."""

    file: str
    rows: np.ndarray
    cells: dict[str, pa.Array]
    separator: str = ""

    @classmethod
    def of(cls, source: Source, positions: dict[str, int], batches: list[CellBatch]) -> "Part":
        """Join the batches, emptying them as it goes so that the cells are held only once."""
        joined = {
            i: pa.concat_arrays([batch.cells.pop(i) for batch in batches]) for i in set(positions.values())
        }
        rows = np.concatenate([batch.rows for batch in batches])
        return cls(source.name, rows, {name: joined[i] for name, i in positions.items()}, source.separator)

    def column(self, name: str) -> pa.Array:
        return self.cells[name] if name in self.cells else pa.nulls(len(self.rows), pa.large_string())


@dataclass
class Converter:
    table: str
    settings: TableSettings
    target: Target
    # Decimal marks and day orders that cells have proved, by ("number" or "date", file, column).
    proofs: dict[tuple[str, str, str], str] = field(default_factory=dict)
    _faults: dict[tuple[str, str], list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))

    def convert(self, parts: Sequence[Part], types: dict[str, Type]) -> tuple[pd.DataFrame, list[Finding]]:
        """The typed table, with blanks for faulty cells. The parts give up their cells."""
        for part in parts:
            if "booked" in types and self.target.booked:
                self._forget_declined(part)
            for name, kind in types.items():
                self._learn(part, name, kind)
        columns = {}
        for name, kind in types.items():
            pieces = [self._read(part, name, kind) for part in parts]
            if kind == "number":
                self._one_currency(parts, name)
            for part in parts:
                part.cells.pop(name, None)
            if sum(map(len, pieces)) > 1_000_000:
                pa.default_memory_pool().release_unused()
            text = kind in ("id", "category")
            columns[name] = (
                pd.arrays.ArrowStringArray(pa.chunked_array(pieces)) if text else np.concatenate(pieces)
            )
        findings = [self._finding(name, rule, pd.concat(rows)) for (name, rule), rows in self._faults.items()]
        self._faults.clear()
        index = pd.RangeIndex(sum(len(part.rows) for part in parts))
        return pd.DataFrame(columns, index=index, copy=False), findings

    def _forget_declined(self, part: Part) -> None:
        """Only a booked loan has an outcome, whatever the cell holds."""
        booked = pa.array(self._booked(part) == 1)
        for name in {"default", "default_date"} & set(part.cells):
            part.cells[name] = pc.if_else(booked, part.cells[name], pa.scalar(None, part.cells[name].type))

    def _booked(self, part: Part) -> np.ndarray:
        listed = set(map(squashed, self.target.booked.values if self.target.booked else ()))
        words = read_text(part.column("booked"))
        found = each_distinct(words, lambda word: float(squashed(word) in listed), pa.float64())
        return found.fill_null(0).to_numpy()

    def _learn(self, part: Part, name: str, kind: Type) -> None:
        proof = None
        if kind == "date":
            proof = dates.day_order(part.column(name), self.settings)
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
            return mark
        if is_text(cells := part.column(name)):
            doubtful = matches(cells, numbers.TWO_WAYS)
            # 1.200 is what it seems, unless the file looks as if it came from where commas are decimal.
            if not mark and part.separator != ";":
                doubtful &= matches(cells, ",")
            self._fault(part, name, "ambiguous_number", doubtful)
        return "."

    def _one_currency(self, parts: Sequence[Part], name: str) -> None:
        named = [(part, signs) for part in parts if len(signs := numbers.currencies(part.column(name)))]
        if named:
            usual = pd.concat([signs.to_pandas() for _, signs in named]).mode()[0]
            for part, signs in named:
                others = pc.not_equal(signs, usual).fill_null(False)
                self._fault(part, name, "mixed_currencies", others.to_numpy(zero_copy_only=False))

    def _dates(self, part: Part, name: str) -> np.ndarray:
        cells, order = part.column(name), self._proved("date", part.file, name)
        missing = self.settings.missing_in(name)
        days = dates.read_dates(cells, order or dates.DAY_FIRST, self.settings, missing)
        if dates.year_may_lead(cells, self.settings):
            self._fault(part, name, "ambiguous_date", ~np.isnat(days))
        elif order in (None, "conflict") and is_text(cells) and matches(cells, r"^\s*\d\d?[-/ ]+\d").any():
            days, other = (
                dates.read_dates(cells, o, self.settings, missing)
                for o in (dates.DAY_FIRST, dates.MONTH_FIRST)
            )
            self._fault(part, name, "ambiguous_date", (days != other) & ~np.isnat(days))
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

    def _fault(self, part: Part, name: str, rule: str, faulty: np.ndarray) -> None:
        if faulty.any():
            cells = as_text(part.column(name).filter(faulty)).to_pandas()
            self._faults[name, rule].append(
                pd.DataFrame({"file": part.file, "row": part.rows[faulty], "value": cells})
            )

    def _finding(self, name: str, rule: str, rows: pd.DataFrame) -> Finding:
        words = sorted({cell.strip()[:40] for cell in rows["value"].unique()[:1000]})[:5]
        listed = self.settings.missing_by_column
        blank = setting("missing", listed | {name: (*listed.get(name, ()), *words)}, self.table)
        under = f"under [tables.{self.table}]"
        problem, remedy = {
            "not_a_number": (
                "a value that is not a number",
                f"Correct it. If it means no value, set {blank}; if the column holds codes, list it in `categorical`.",
            ),
            "ambiguous_number": (
                "a number whose mark could be for decimals or for thousands",
                f'Set `decimal = "."` (1,200 is twelve hundred) or `decimal = ","` (1.200 is) {under}.',
            ),
            "mixed_currencies": (
                "an amount in another currency than the rest",
                "Convert the column to one currency.",
            ),
            "not_a_date": (
                "a value that is not a date from 1900 to 2199",
                f'Correct it, or give its form as in `date_format = "%d/%m/%Y"`. If it means no date, set {blank}.',
            ),
            "ambiguous_date": (
                "a date whose day, month and year could be in another order",
                f'Set `date_format = "{dates.DAY_FIRST}"`, "{dates.MONTH_FIRST}" or another form {under}.',
            ),
            "rounded_id": (
                "an id or a code that was rounded as if it were a number",
                "Export the column as text, and do not open and save the file in a spreadsheet.",
            ),
            "unknown_outcome": (
                f"an outcome that is not 1, 0 or a listed word ({_listed(words)})",
                f"List each word in `bad` or `good` under [target] or, if the outcome is open, in `missing` {under}. "
                "For applications that never became loans, set `booked` under [target].",
            ),
        }[rule]
        key = f"{rule}:{name}" if rule == "mixed_currencies" else ""
        return Finding(
            self.table, rule, f"{problem}, in {count(len(rows))}.", remedy, name, rows=rows, key=key
        )


def _listed(words: Iterable[str]) -> str:
    return ", ".join(map(repr, words))
