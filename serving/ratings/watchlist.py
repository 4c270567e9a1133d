"""A stored month's watchlist, ranked and split."""

import re
from collections.abc import Iterable
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from spillover.core.files import digest
from spillover.core.project import Project
from spillover.features.dataset.stored_applications import find_ids
from spillover.serving.ratings.firm_columns import rated_column
from spillover.serving.ratings.stored import RatedMonth, Ratings

FIRST = ["firm_id", "expected_loss_rise", "expected_loss", "entered_by", "watch_note"]
# The reasons, which take longer to read than all the rest.
WORDED = re.compile(r"(reason|letter)_\d+")
BLANK = "(blank)"
LONGEST_FILE_NAME = 100


def watchlist(
    project: Project, rated: RatedMonth, by: str | None = None, *, reasons: bool = True
) -> pd.DataFrame:
    """The largest rise in expected loss first. With `by`, that column of the book comes second."""
    stored = Ratings(project)
    columns = [name for name in stored.columns(rated) if reasons or name == by or not WORDED.fullmatch(name)]
    table = stored.read(rated, columns, watched=True)
    table = table.sort_values(["expected_loss_rise", "pd"], ascending=False, ignore_index=True)
    table = table[[*FIRST, *table.columns.drop([*FIRST, "watch"])]]
    table.insert(0, "rank", table.index + 1)
    if by:
        if by not in table:
            values = rated_column(project, rated, by)
            table[by] = values.array.take(find_ids(table["firm_id"], values.index.to_series()))
        table.insert(1, by, table.pop(by))
    return table


def narrowed(table: pd.DataFrame, text: str, rule: str, values: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """The firms with `text` in their id or note, that meet `rule` now, and that have these columns' `values`.

    Whatever is empty narrows nothing.
    """
    if text:
        found = (
            table[name].str.contains(text, case=False, regex=False) for name in ("firm_id", "watch_note")
        )
        table = table[reduce(or_, found).fillna(False)]
    if rule:
        table = table[(";" + table["watch_rules"] + ";").str.contains(f";{rule};", regex=False).fillna(False)]
    for name, value in values:
        if value:
            table = table[in_words(table[name]) == value]
    return table


def parts(table: pd.DataFrame, by: str) -> dict[str, pd.DataFrame]:
    """The list of each value of a column, the one with the largest rise in expected loss first."""
    found = {str(value): rows for value, rows in table.groupby(in_words(table[by]))}
    return dict(sorted(found.items(), key=lambda part: -part[1]["expected_loss_rise"].sum()))


def in_words(values: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(values)
    return pd.Series(np.array([*map(_in_words, distinct), BLANK], object)[codes], values.index)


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


def briefly(value: float | str | None) -> str:
    """A cell of a table that people read."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "" if value is None else str(value)


def _in_words(value: Any) -> str:
    """A branch's number is stored as a float."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
