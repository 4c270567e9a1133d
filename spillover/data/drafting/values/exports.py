"""What the values of an export show: which columns are dates, figures, words and ids, and which keys repeat."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import bare, column_name
from spillover.data.drafting import vocabulary
from spillover.data.parsing import dates, numbers
from spillover.data.parsing.column_kinds import look_of
from spillover.data.parsing.dates import PLAIN
from spillover.data.parsing.text import filled, matches, read_text

# A status or a code has up to this many values, and an id has more.
MOST_WORDS = 30
# A day or a month in a file's name, in a form that Python and DuckDB both read.
DATE_IN_NAME = r"(19|20)\d\d-?(0[1-9]|1[0-2])(-?[0-3]\d)?"


@dataclass(eq=False)
class Column:
    header: str
    # The sampled cells, as text.
    cells: pa.Array
    # The different cells among `seen_rows` rows of the export. Without them, the sample stands in.
    seen: pa.Array | None = None
    seen_rows: int = 0

    def is_named(self, *patterns: str) -> bool:
        return any(re.fullmatch(pattern, bare(self.header)) for pattern in patterns)

    @cached_property
    def text(self) -> pa.Array:
        return _tidied(self.cells)

    @cached_property
    def filled(self) -> np.ndarray:
        return filled(self.text)

    @cached_property
    def share_filled(self) -> float:
        return float(self.filled.mean()) if len(self.filled) else 0.0

    @property
    def is_full(self) -> bool:
        return self.share_filled >= 0.98

    @cached_property
    def distinct(self) -> pa.Array:
        return (self.text if self.seen is None else _tidied(self.seen)).unique().drop_null()

    @cached_property
    def repeats(self) -> float:
        """In how many rows a value is, on average."""
        return (self.seen_rows or len(self.cells)) * self.share_filled / max(len(self.distinct), 1)

    @property
    def is_unique(self) -> bool:
        return self.is_full and self.repeats < 1.005

    @cached_property
    def words(self) -> list[str]:
        """The values of a status or a code. Other columns have none."""
        few = len(self.distinct) <= MOST_WORDS and self.kind != "date"
        return sorted(self.distinct.to_pylist()) if few else []

    def rows_with(self, *words: str) -> np.ndarray:
        return self.series.isin(words).to_numpy(bool)

    @cached_property
    def series(self) -> pd.Series:
        return pd.Series(pd.arrays.ArrowStringArray(self.text))

    @cached_property
    def kind(self) -> Literal["blank", "date", "number", "text"]:
        if not len(some := self._some):
            return "blank"
        look = look_of(column_name(self.header), [some], PLAIN, len(some), screen=True)
        # A column of years is no feature, but neither is it a row's date.
        if look == "date" and (~np.isnat(_days(some))).mean() > 0.5:
            return "date"
        padded = matches(some, r"^0\d+$").any()
        return "number" if not padded and np.isfinite(_figures(some)).mean() > 0.9 else "text"

    @cached_property
    def days(self) -> np.ndarray:
        """As `datetime64[D]`, with none for a placeholder such as 9999-12-31."""
        days = _days(self.text)
        return np.where(days < np.datetime64("2200"), days, np.datetime64("NaT"))

    @cached_property
    def figures(self) -> np.ndarray:
        """Numbers, or the day numbers of dates. A blank is NaN."""
        if self.kind == "date":
            return np.where(np.isnat(self.days), np.nan, self.days.astype(float))
        return _figures(self.text)

    @cached_property
    def known(self) -> np.ndarray:
        return self.figures[~np.isnan(self.figures)]

    def quantile(self, share: float) -> float:
        return float(np.quantile(self.known, share)) if len(self.known) else np.inf

    @cached_property
    def months(self) -> int:
        return len(np.unique(self.days[~np.isnat(self.days)].astype("datetime64[M]")))

    @cached_property
    def is_id(self) -> bool:
        if self.kind in ("blank", "date") or (self.kind == "number" and (self.known % 1).any()):
            return False
        if self.is_named(*vocabulary.IDS):
            return True
        if self.words:
            return False
        if self.kind == "number":
            return self._numbers_things
        # "Harbour 21 Ltd" is a name, and "NL10 BANK 0001" is not.
        return matches(self._some, r"\d").mean() > 0.5 > matches(
            self._some, r"\pL{3}\s|\s\pL{2,}$"
        ).mean() or (matches(self._some, r"^[A-Z]{2}\d\d[A-Z\d ]{10,}$").mean() > 0.5)

    @property
    def _numbers_things(self) -> bool:
        """Ids fill their range or have one width, and are about equally common. Amounts and scores are not so."""
        low, high, values = self.known.min(), self.known.max(), np.unique(self.known)
        middle = ((values >= self.quantile(0.25)) & (values <= self.quantile(0.75))).mean()
        one_width = high >= 1e5 and len(str(int(low))) == len(str(int(high)))
        return bool(low >= 0 and 0.35 < middle < 0.65 and (one_width or high - low < 20 * len(self.distinct)))

    @cached_property
    def _some(self) -> pa.Array:
        present = self.text.drop_null()
        return present[:: len(present) // 1000 + 1]


@dataclass(eq=False)
class Export:
    """One file, or several with the same columns."""

    path: str
    columns: list[Column]
    rows: int
    # Equal for exports with the same columns.
    layout: frozenset[str]
    has_header: bool
    # Whether the last column is `date`, which is in the files' names and not in their rows.
    dated_by_name: bool = False

    def is_named(self, table: str) -> bool:
        return bool(re.search(vocabulary.FILES[table], bare(self.path)))

    def of_kind(self, kind: str) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    @property
    def ids(self) -> list[Column]:
        return [column for column in self.columns if column.is_id]

    def share_repeated(self, key: Column, days: np.ndarray) -> float:
        """The share of the sampled rows whose key and day are those of an earlier one."""
        return float(pd.DataFrame({"key": key.series, "day": days}).duplicated().mean())

    @cached_property
    def panel(self) -> tuple[Column, Column] | None:
        """The key and the date, if the export lists the same keys once on each of a series of reporting dates."""
        for key in sorted(self.ids, key=lambda column: -len(column.distinct)):
            for date in self.of_kind("date") if key.is_full and key.repeats >= 2 else ():
                days = len(np.unique(date.known))
                regular = days <= 1.5 * date.months or self.rows >= 0.5 * days * len(key.distinct)
                if date.is_full and days > 1 and regular and self.share_repeated(key, date.days) < 0.01:
                    return key, date
        return None

    @cached_property
    def days_apart(self) -> float:
        """Between a panel's reporting dates."""
        return float(np.median(np.diff(np.unique(self.panel[1].known)))) if self.panel else np.inf


def _tidied(cells: pa.Array) -> pa.Array:
    """`read_text`, which would go through figures one by one."""
    is_figure = pc.match_substring_regex(cells, r"^-?\d+\.\d+$")
    others = read_text(pc.if_else(is_figure, None, cells))
    return pc.if_else(is_figure, pc.replace_substring_regex(cells, r"\.0$", ""), others)


def _days(text: pa.Array) -> np.ndarray:
    days = dates.read_dates(text, dates.day_order(text, PLAIN) or dates.DAY_FIRST, PLAIN)
    days[days == np.datetime64(dates.UNREADABLE)] = np.datetime64("NaT")
    return days


def _figures(text: pa.Array) -> np.ndarray:
    values = numbers.read_numbers(text, numbers.decimal_mark(text) or ".")
    return np.where(np.isinf(values), np.nan, values)
