"""A stored month's watchlist, ranked and split."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from spillover.core.files import digest
from spillover.core.project import Project
from spillover.data import versions
from spillover.serving.ratings.firm_columns import firm_column
from spillover.serving.ratings.stored import RatedMonth, Ratings

FIRST = ["firm_id", "expected_loss_rise", "entered_by", "watch_note"]
BLANK = "(blank)"
LONGEST_FILE_NAME = 100


def watchlist(project: Project, rated: RatedMonth, by: str | None = None) -> pd.DataFrame:
    """The largest rise in expected loss first. With `by`, that column of the book comes second."""
    table = Ratings(project).read(rated)
    table = table[table["watch"]].sort_values(
        ["expected_loss_rise", "pd"], ascending=False, ignore_index=True
    )
    table = table[[*FIRST, *table.columns.drop([*FIRST, "watch"])]]
    table.insert(0, "rank", table.index + 1)
    if by:
        if by not in table:
            book = versions.open_book(project, rated.book)
            table[by] = firm_column(book, by, table["firm_id"], rated.day)
        table.insert(1, by, table.pop(by))
    return table


def parts(table: pd.DataFrame, by: str) -> dict[str, pd.DataFrame]:
    """The list of each value of a column, the one with the largest rise in expected loss first."""
    found = {str(value): rows for value, rows in table.groupby(in_words(table[by]))}
    return dict(sorted(found.items(), key=lambda part: -part[1]["expected_loss_rise"].sum()))


def in_words(values: pd.Series) -> pd.Series:
    words = values.map(_in_words, na_action="ignore").astype(object)
    return words.where(words.notna(), BLANK)


def part_paths(folder: Path, values: list[str]) -> list[Path]:
    """A file for each value. No value leads out of the folder, or shares a file where names have no case."""
    stems = [quote(value, safe=" ()").replace(".", "%2E") for value in values]
    clashing = pd.Series(stems, dtype=object).str.lower().duplicated(keep=False)
    return [
        folder
        / f"{stem[:LONGEST_FILE_NAME]}{f'-{digest(stem)[:8]}' * (clash or len(stem) > LONGEST_FILE_NAME)}.csv"
        for stem, clash in zip(stems, clashing, strict=True)
    ]


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as JSON can hold them."""
    days = {name: table[name].dt.strftime("%Y-%m-%d") for name in table.select_dtypes("datetime")}
    plain = table.assign(**days).astype(object)
    return plain.where(plain.notna(), None).to_dict("records")


def _in_words(value: Any) -> str:
    """A branch's number is stored as a float."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
