"""Finds the row that was in force for a key on a day."""

import numpy as np

from features.keys import Finder

# Wider than any range of days, so that (key, day) fits in one sortable integer.
SPAN = 2**32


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

    def first(self, keys: np.ndarray) -> np.ndarray:
        number = self._find(keys)
        return self._checked(np.searchsorted(self._places, number * SPAN), number)

    def last_rows(self) -> np.ndarray:
        return self._rows[:-1][np.diff(self._places // SPAN) != 0]

    def _checked(self, at: np.ndarray, number: np.ndarray) -> np.ndarray:
        return np.where(self._places[at] // SPAN == number, self._rows[at], -1)


def _place(number: np.ndarray, days: np.ndarray) -> np.ndarray:
    return number.astype(np.int64) * SPAN + days + SPAN // 2
