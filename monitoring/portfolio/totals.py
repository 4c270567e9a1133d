"""Exposure and expected loss of stored ratings, and how borrowers moved between two months' grades."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from spillover.features.dataset.stored_applications import find_ids
from spillover.models.calibration import DEFAULT_GRADE

# What these tables read of a stored month.
COLUMNS = ["firm_id", "exposure", "pd", "grade", "expected_loss", "watch"]
NEW, DEPARTED = "new", "departed"


def totals(ratings: pd.DataFrame, by: pd.Series) -> pd.DataFrame:
    """One row for each value of `by`. `pd` is the mean by exposure of the borrowers that are not in default."""
    failed = ratings["grade"] == DEFAULT_GRADE
    performing = ratings["exposure"].where(~failed, 0.0)
    parts = {
        "borrowers": 1,
        "in_default": failed.astype(int),
        "watchlist": ratings["watch"].astype(int),
        "exposure": ratings["exposure"],
        "performing_exposure": performing,
        "pd": performing * ratings["pd"],
        "expected_loss": ratings["expected_loss"],
        "performing_expected_loss": ratings["expected_loss"].where(~failed, 0.0),
    }
    table = pd.DataFrame(parts).groupby(by).sum()
    table.insert(4, "share", table["exposure"] / ratings["exposure"].sum())
    return table.assign(pd=table["pd"] / table["performing_exposure"])


def grades_in_order(*months: pd.DataFrame) -> list[str]:
    """The best first, and default last."""
    rows = pd.concat(month[["grade", "pd"]] for month in months)
    return list(rows.groupby("grade")["pd"].min().sort_values().index)


def migration(
    start: pd.DataFrame, end: pd.DataFrame, defaulted: Callable[[pd.Series], np.ndarray]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Borrowers, then exposure, from each grade or `new` (rows) to each grade or `departed` (columns).

    Exposure is that at the start, or a new borrower's at the end. `defaulted` marks the ids that defaulted in between:
    a loan that was written off at once is in neither month as a default, and would pass for one that was repaid.
    """
    at = find_ids(start["firm_id"], end["firm_id"])
    gone = (at < 0) & (start["grade"] != DEFAULT_GRADE).to_numpy(bool)
    to = end["grade"].reset_index(drop=True).reindex(at).fillna(DEPARTED).set_axis(start.index)
    to.iloc[np.flatnonzero(gone)[defaulted(start["firm_id"][gone])]] = DEFAULT_GRADE
    new = end[~np.isin(np.arange(len(end)), at)]
    firms = pd.concat([start.assign(to=to), new.assign(grade=NEW, to=new["grade"])])
    grades = list(dict.fromkeys([*grades_in_order(start, end), DEFAULT_GRADE]))
    cells = firms.groupby(["grade", "to"])["exposure"]
    counts, exposures = (
        of.unstack(fill_value=0)
        .reindex(index=[*grades, NEW], columns=[*grades, DEPARTED], fill_value=0)
        .rename_axis(index="from", columns=None)
        for of in (cells.size(), cells.sum())
    )
    return counts, exposures
