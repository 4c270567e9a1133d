"""CSV that a spreadsheet opens without running the lender's text as formulas."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.files import atomic

FORMULA = r"^([=+\-@\t\r])"
PART_ROWS = 5000


def defused_cells(cells: Any) -> pa.Array:
    """Put an apostrophe before each text that a spreadsheet would run."""
    return pc.replace_substring_regex(pa.array(cells, pa.large_string()), FORMULA, r"'\1")


def defused(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its text cells and its headers defused."""

    def defuse(cells: pd.Series) -> pd.arrays.ArrowStringArray:
        return pd.arrays.ArrowStringArray(defused_cells(cells.astype("string[pyarrow]")))

    safe = table.copy(deep=False)
    for name in table.select_dtypes(["object", "string", "category"]):
        safe[name] = defuse(table[name])
    return safe.set_axis(defuse(table.columns.to_series()), axis=1)


def restored(table: pd.DataFrame) -> pd.DataFrame:
    """The table without the apostrophes of `defused_cells`, for a reader that is no spreadsheet."""
    return table.replace(FORMULA.replace("^", "^'"), r"\1", regex=True)


def csv_parts(table: pd.DataFrame | Iterable[pd.DataFrame]) -> Iterator[str]:
    """The text, some rows at a time. A large table may come in parts, which have the same columns."""
    for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
        safe = defused(part)
        for start in range(0, max(len(safe), 1), PART_ROWS):
            yield safe.iloc[start : start + PART_ROWS].to_csv(index=False, header=not (number or start))


def write_csv(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(csv_parts(table))
