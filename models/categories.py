"""Categories as numbers: a dummy for each common value, and a default rate where values are many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

MOST_DUMMIES = 16
FEWEST_ROWS = 5
# A value's default rate is shrunk towards the book's as if it had this many more, ordinary, rows.
PRIOR_ROWS = 30
FOLDS = 5
MISSING = "N/A"


@dataclass(frozen=True)
class Encoding:
    """A value without a dummy sets none and gets the book's default rate. See also `unknown_values`."""

    # What a missing value counts as.
    fill: str
    dummies: list[str]
    # Each value's log-odds relative to the book's. Empty when the dummies cover the column.
    effects: dict[str, float]

    @classmethod
    def fit(cls, values: np.ndarray, defaults: np.ndarray, fill: str = MISSING) -> "Encoding":
        filled = pd.Series(values).fillna(fill)
        counts = filled.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        common = counts.index[(counts >= FEWEST_ROWS) & (counts < len(values))]
        effects = _effects(filled, defaults) if len(common) > MOST_DUMMIES else {}
        return cls(fill, list(common[: 1 if len(counts) == 2 else MOST_DUMMIES]), effects)

    @property
    def width(self) -> int:
        return len(self.dummies) + bool(self.effects)

    def encode(
        self, values: np.ndarray, defaults: np.ndarray | None = None, clusters: np.ndarray | None = None
    ) -> np.ndarray:
        """With the training rows' `defaults`, rates are out of fold, so that no row sees its own outcome."""
        places, table = self._lookup
        encoded = table.take([places.get(value, -1) for value in values], axis=0)
        if self.effects and defaults is not None:
            column = pd.Series(values).fillna(self.fill)
            folds = np.random.default_rng(0).integers(FOLDS, size=len(values))
            if clusters is not None:
                folds = folds[pd.factorize(clusters)[0]]
            for inside in (folds == fold for fold in range(FOLDS)):
                encoded[inside, -1] = (
                    column[inside].map(_effects(column[~inside], defaults[~inside])).fillna(0)
                )
        return encoded

    @cached_property
    def _lookup(self) -> tuple[dict[str | None, int], np.ndarray]:
        """Each value's row of outputs. The last row is that of a value never seen."""
        known = list(dict.fromkeys([*self.dummies, *self.effects]))
        table = np.zeros((len(known) + 1, self.width), np.float32)
        np.fill_diagonal(table[: len(self.dummies)], 1)
        if self.effects:
            table[:-1, -1] = [self.effects[value] for value in known]
        places: dict[str | None, int] = {value: at for at, value in enumerate(known)}
        return places | {None: places.get(self.fill, -1)}, table


def _effects(values: pd.Series, defaults: np.ndarray) -> dict[Any, float]:
    overall = (defaults.sum() + 0.5) / (len(defaults) + 1)
    totals = pd.Series(defaults).groupby(values.to_numpy()).agg(["sum", "size"])
    rates = (totals["sum"] + PRIOR_ROWS * overall) / (totals["size"] + PRIOR_ROWS)
    return (np.log(rates / (1 - rates)) - np.log(overall / (1 - overall))).to_dict()
