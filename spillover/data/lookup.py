"""Finds a key's row, and the row that was in force for it on a day."""

import numpy as np
import pandas as pd

# Wider than any range of days, so that (key, day) fits in one sortable integer.
SPAN = 2**32


class Finder:
    """Finds keys' positions in an array."""

    def __init__(self, keys: np.ndarray) -> None:
        self.order = np.argsort(keys, kind="stable")
        self.keys = keys[self.order]

    def __call__(self, wanted: np.ndarray) -> np.ndarray:
        """-1 for a key that is not there."""
        if not len(self.keys):
            return np.full(wanted.shape, -1)
        at = np.minimum(np.searchsorted(self.keys, wanted), len(self.keys) - 1)
        return np.where(self.keys[at] == wanted, self.order[at], -1)


class Timeline:
    """Answers are rows of the arrays that it was made from, or -1. Of two rows of one day, the later counts."""

    def __init__(self, keys: np.ndarray, days: np.ndarray) -> None:
        distinct, numbered = np.unique(keys, return_inverse=True)
        self._find = Finder(distinct)
        places = _place(numbered, days)
        order = np.argsort(places, kind="stable")
        # A last entry that matches no key, for searches that run off either end.
        self._rows, self._places = np.append(order, -1), np.append(places[order], np.iinfo(np.int64).max)

    def latest(self, keys: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Each key's last row on or before its day."""
        number = self._find(keys)
        return self._checked(np.searchsorted(self._places, _place(number, days), side="right") - 1, number)

    def holder(self, keys: np.ndarray, days: np.ndarray) -> np.ndarray:
        """For aliases: one that changed hands is its holder's on that day, and before any holder its first's."""
        number = self._find(keys)
        first = np.searchsorted(self._places, number * SPAN)
        latest = np.searchsorted(self._places, _place(number, days), side="right") - 1
        return self._checked(np.maximum(first, latest), number)

    def _checked(self, at: np.ndarray, number: np.ndarray) -> np.ndarray:
        return np.where(self._places[at] // SPAN == number, self._rows[at], -1)


def best_on_arrival(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Of the rows that share these columns, the best is of the latest period, and then its latest revision.

    Keeps those that were the best on their `day`. `revised` is the day on which a row first came.
    """
    rows = rows.sort_values(["period", "revised"], kind="stable", ignore_index=True)
    rows = rows.assign(rank=rows.index).sort_values("day", kind="stable")
    best = rows["rank"] == rows.groupby(by)["rank"].cummax()
    return rows[best].drop_duplicates([*by, "day"], keep="last").drop(columns="rank")


def _place(number: np.ndarray, days: np.ndarray) -> np.ndarray:
    return number.astype(np.int64) * SPAN + days + SPAN // 2
