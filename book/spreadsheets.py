"""CSV that a spreadsheet opens without running the lender's text as formulas."""

from pathlib import Path

import pandas as pd

from book.files import atomic
from book.tables import TEXT

FORMULA = r"^([=+\-@\t\r])"


def defused(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before each text cell and header that a spreadsheet would run."""

    def defuse(cells: pd.Series) -> pd.Series:
        return cells.astype(TEXT).str.replace(FORMULA, r"'\1", regex=True)

    safe = table.copy(deep=False)
    for name in table.select_dtypes(["object", "string", "category"]):
        safe[name] = defuse(table[name])
    return safe.set_axis(defuse(table.columns.to_series()), axis=1)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as partial:
        defused(table).to_csv(partial, index=False)
