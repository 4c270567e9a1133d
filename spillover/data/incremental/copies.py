"""Tells rows that were delivered more than once from rows that are alike by chance."""

from itertools import pairwise

import numpy as np
import pandas as pd

from spillover.core.contracts import contract_of

# Rows that are alike by chance come in odd numbers as often as in even ones. Rows that were sent again come in
# multiples, for this share of the different rows.
MULTIPLES = 0.95
# The fewest different rows that show it of a month.
FEWEST_IN_MONTH = 10


def repeats(table: str, rows: pd.DataFrame) -> tuple[bool, dict[str, int]]:
    """Of a month's rows in order of date: whether all came more than once and, if not, the days that did.

    Each day comes with its evidence: how many of its different rows came two or three times.
    """
    days = _days(rows)
    numbers = (cells.to_numpy() for _, cells in rows.items() if cells.dtype.kind == "f")
    if rows.empty or any(all(_mostly_alone(values[day]) for day in days) for values in numbers):
        return False, {}
    copies = copy_numbers(table, rows)
    if copies.max() + 1 >= FEWEST_IN_MONTH and _in_multiples(copies) >= MULTIPLES:
        return True, {}
    # Large counts are even as often as odd, so they are no evidence.
    return False, {
        f"{rows['date'].iloc[day.start]:%Y-%m-%d}": int(np.isin(_sizes(copies[day]), (2, 3)).sum())
        for day in days
        if "date" in rows and _in_multiples(copies[day]) >= MULTIPLES
    }


def copy_numbers(table: str, rows: pd.DataFrame) -> np.ndarray:
    """A number for each row, which its copies share even if they got new ids."""
    ids = set(contract_of(table).key) & {"application_id", "payment_id", "transaction_id", "event_id"}
    return (
        rows.groupby([name for name in rows if name not in ids], dropna=False, sort=False).ngroup().to_numpy()
    )


def _days(rows: pd.DataFrame) -> list[slice]:
    dates = rows["date"].to_numpy() if "date" in rows else np.zeros(len(rows))
    starts = 1 + np.flatnonzero(dates[1:] != dates[:-1])
    return [slice(start, stop) for start, stop in pairwise([0, *starts.tolist(), len(rows)])]


def _mostly_alone(numbers: np.ndarray) -> bool:
    """A row whose number occurs once has no copy. That clears most days, much faster than whole rows would."""
    return (_sizes(numbers) == 1).sum() > (1 - MULTIPLES) * len(numbers)


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_counts=True)[1]


def _in_multiples(values: np.ndarray) -> float:
    """The largest share of the different values that come in twos, in threes or in fives."""
    sizes = _sizes(values)
    return max((sizes % times == 0).mean() for times in (2, 3, 5))
