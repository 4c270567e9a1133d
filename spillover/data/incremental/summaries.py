"""What the checks and the data-quality page need to know of rows, so that they need not read them again."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from spillover.data.incremental.copies import repeats
from spillover.data.tables import MONEY_TABLES

# A sample of this size places a column's quartiles far more closely than a change of units needs.
SIZE_ROWS = 2000
WEEKS = 4
# A longer column's percentiles are those of evenly spaced rows.
PERCENTILE_ROWS = 100_000


@dataclass(frozen=True)
class PeriodSummary:
    """Of a month, or of a few small ones."""

    # By column: the cells that are not blank, and the quartiles of the sizes other than zero where they are enough.
    filled: dict[str, int]
    sizes: dict[str, list[float]]
    # The same quartiles by week of the month, counted from 0. The last week takes the month's odd days.
    weekly_sizes: dict[str, dict[int, list[float]]]
    # Of `MONEY_TABLES`, a hash of the amounts in order of size. Empty where they are too alike to identify a month.
    amounts: str
    # As `copies.repeats` gives them.
    repeated: bool
    repeated_days: dict[str, int]

    @classmethod
    def of(cls, table: str, rows: pd.DataFrame) -> "PeriodSummary":
        filled, sizes, weekly, amounts = {}, {}, {}, ""
        weeks = _weeks(rows["date"]) if "date" in rows else {}
        for name, cells in rows.items():
            values = cells.array
            filled[str(name)] = len(values) - int(values.isna().sum())
            if cells.dtype.kind == "f" and (size := typical_size(cells.to_numpy())):
                sizes[str(name)] = size
                by_week = {week: typical_size(cells.to_numpy()[at]) for week, at in weeks.items()}
                weekly[str(name)] = {week: size for week, size in by_week.items() if size}
        if table in MONEY_TABLES:
            ordered = np.sort(rows["amount"].to_numpy())
            amounts = (
                hashlib.sha256(ordered.data).hexdigest()[:20]
                if np.count_nonzero(np.diff(ordered)) >= 99
                else ""
            )
        return cls(filled, sizes, weekly, amounts, *repeats(table, rows))


def _weeks(dates: pd.Series) -> dict[int, np.ndarray]:
    """The positions of an even sample of the rows, by week of the month."""
    at = np.arange(0, len(dates), len(dates) // (WEEKS * SIZE_ROWS) + 1)
    weeks = np.minimum((dates.iloc[at].dt.day.to_numpy() - 1) // 7, WEEKS - 1)
    return {week: at[weeks == week] for week in range(WEEKS)}


def typical_size(values: np.ndarray) -> list[float] | None:
    sizes = np.abs(values)
    sizes = sizes[sizes > 0]
    sizes = np.sort(sizes[:: len(sizes) // SIZE_ROWS + 1])
    return _quantiles(sizes, np.array([0.25, 0.5, 0.75])) if len(sizes) >= 20 else None


@dataclass(frozen=True)
class ColumnSummary:
    """Of any rows, in any order. Only the fields that suit the column's type are set."""

    filled: int
    total: float = 0.0
    # From the least value to the greatest.
    percentiles: list[float] = field(default_factory=list)
    exact: bool = True
    days: dict[date, int] = field(default_factory=dict)
    codes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: pd.Series, is_id: bool) -> "ColumnSummary":
        if not (filled := int(cells.count())) or is_id:
            return cls(filled)
        if cells.dtype.kind == "M":
            return cls(filled, days={day.date(): rows for day, rows in cells.value_counts().items()})
        if cells.dtype.kind != "f":
            return cls(filled, codes=cells.value_counts().to_dict())
        values = cells.dropna().to_numpy()
        inner = _quantiles(np.sort(values[:: filled // PERCENTILE_ROWS + 1]), np.arange(1, 100) / 100)
        percentiles = [float(values.min()), *inner, float(values.max())]
        return cls(filled, float(values.sum()), percentiles, filled < PERCENTILE_ROWS)

    @classmethod
    def joined(cls, parts: Sequence["ColumnSummary"]) -> "ColumnSummary":
        parts = [part for part in parts if part.filled]
        if len(parts) < 2:
            return parts[0] if parts else cls(0)
        days, codes = Counter[date](), Counter[str]()
        for part in parts:
            days.update(part.days)
            codes.update(part.codes)
        percentiles = []
        if parts[0].percentiles:
            values = np.concatenate([part.percentiles for part in parts])
            weights = np.repeat([part.filled for part in parts], 101)
            percentiles = np.percentile(
                values, np.arange(101), weights=weights, method="inverted_cdf"
            ).tolist()
        filled, total = sum(part.filled for part in parts), sum(part.total for part in parts)
        return cls(filled, total, percentiles, False, dict(days), dict(codes))

    @property
    def commonest(self) -> list[str]:
        return sorted(self.codes, key=lambda code: (-self.codes[code], code))


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> list[float]:
    """`np.quantile` gives the same, but takes ten times as long on the many short columns of a small book."""
    return np.interp(levels * (len(ordered) - 1), np.arange(len(ordered)), ordered).tolist()
