"""One order for a table's rows, whatever order they came in."""

from collections.abc import Collection, Mapping
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.threads import side_by_side
from spillover.data.tables import STATIC_DATE

UNDATED = "undated"


def is_month(name: str) -> bool:
    """False for the slice that holds a table without dates, or a static extract."""
    return name not in (UNDATED, f"{STATIC_DATE:%Y-%m}")


def month_slices(table: pd.DataFrame) -> dict[str, slice]:
    """Where each month's rows are, in a table that is sorted by date."""
    if "date" not in table or table.empty:
        return {UNDATED: slice(0, len(table))}
    days = table["date"].to_numpy()
    months = np.arange(days[0].astype("datetime64[M]"), days[-1].astype("datetime64[M]") + 2)
    bounds = pairwise(np.searchsorted(days, months.astype(days.dtype)).tolist())
    return {
        str(month): slice(start, end)
        for month, (start, end) in zip(months, bounds, strict=False)
        if end > start
    }


def spans_of(sizes: Mapping[str, int]) -> dict[str, slice]:
    """As `month_slices`, from the number of rows in each month."""
    ends = accumulate(sizes.values())
    return {month: slice(end - size, end) for (month, size), end in zip(sizes.items(), ends, strict=True)}


def row_order(table: pd.DataFrame, last: Collection[str] = ()) -> np.ndarray:
    """Positions that sort the rows by date and then by each column, leaving those in `last` to break ties."""
    keys = _keys(table, last)
    if "date" not in table:
        return _sorted(table, keys)
    order = np.argsort(table["date"].to_numpy(), kind="stable")

    # Month by month, the text that is compared stays in the processor's cache.
    def sort(rows: slice) -> None:
        order[rows] = order[rows][_sorted(take(table, order[rows]), keys)]

    side_by_side(sort, month_slices(pd.DataFrame({"date": table["date"].to_numpy()[order]})).values())
    return order


def take(table: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
    """`table.take`, with a fresh index. It reads only the span that it needs, as Arrow joins chunks to take."""
    if not len(positions):
        return table.iloc[:0]
    first = positions.min()
    taken = table.iloc[first : positions.max() + 1].take(positions - first)
    taken.index = pd.RangeIndex(len(taken))
    return taken


def _keys(table: pd.DataFrame, last: Collection[str]) -> list[str]:
    return sorted(table.columns, key=lambda name: (name != "date", name in last))


def _sorted(table: pd.DataFrame, keys: list[str]) -> np.ndarray:
    columns = pa.table([pa.array(table[name]) for name in keys], names=[str(i) for i in range(len(keys))])
    return (
        pc.sort_indices(columns, [(name, "ascending") for name in columns.column_names])
        .to_numpy()
        .astype(np.int64)
    )
