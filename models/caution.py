"""Scores a blank where training had none with caution, and never rewards the declaring of a failed party.

Such an application is scored as a few copies, and gets the highest score among them. Which copies there are does not
depend on its other values, so a direction that holds for each copy holds for the application.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from spillover.features.dataset.examples import Examples
from spillover.features.dataset.omissions import omission_counts, omitting
from spillover.features.ragged import rank_in_run
from spillover.models.categories import FEWEST_ROWS, PRIOR_ROWS

# A column that more of the training rows left blank has shown the model what a blank means.
MOST_BLANK = 0.01
# Of the values on one side of the median. For a continuous column that is its 5th or 95th percentile.
PERCENTILE = 90
# More blanks than this are only tried together.
MOST_TRIED_ALONE = 4
AS_GIVEN, TYPICAL, TOGETHER, ALONE = range(4)

# For each column that training nearly always had: a typical value, then a risky one, then another that may be.
StandIns = dict[str, list[Any]]


def number_stand_ins(values: np.ndarray, defaults: np.ndarray, direction: int) -> list[float]:
    """From a column's training rows. Without a `direction`, the risky side is the one with more defaults."""
    known = ~np.isnan(values)
    values, defaults = values[known], defaults[known]
    median = float(np.median(values))
    low, high = (
        float(np.percentile(side, rank, method="nearest")) if len(side) else median
        for side, rank in ((values[values < median], 100 - PERCENTILE), (values[values > median], PERCENTILE))
    )
    rising = direction or np.sign(values - median) @ (defaults - defaults.mean())
    return [median, high, low] if rising > 0 else [median, low, high]


def category_stand_ins(values: np.ndarray, defaults: np.ndarray) -> list[str | None]:
    """A blank, which is scored as the average value, and the two values with the highest default rates."""
    totals = pd.Series(defaults).groupby(values).agg(["sum", "size"])
    common = totals[totals["size"] >= min(FEWEST_ROWS, totals["size"].max())]
    rates = (common["sum"] + PRIOR_ROWS * defaults.mean()) / (common["size"] + PRIOR_ROWS)
    riskiest = rates.nlargest(2).index
    return [None, riskiest[0], riskiest[-1]]


@dataclass(frozen=True)
class _Copies:
    row: np.ndarray
    # As `omitting` counts them.
    omission: np.ndarray
    # What takes the blanks' place: nothing, their `TYPICAL` values, or their risky ones `TOGETHER`. `ALONE` + 2n has
    # only the nth blank at its risky value, and 1 more has it at its other one.
    filling: np.ndarray

    def take(self, at: np.ndarray) -> "_Copies":
        return _Copies(self.row[at], self.omission[at], self.filling[at])


class Caution:
    def __init__(self, numbers: list[str], categories: list[str], stand_ins: StandIns) -> None:
        """`numbers` and `categories` name the columns of `Examples.table` and `Examples.categories`."""
        self._numbers, self._categories = (
            np.flatnonzero([name in stand_ins for name in part]) for part in (numbers, categories)
        )
        self.columns = [*(numbers[at] for at in self._numbers), *(categories[at] for at in self._categories)]
        values = np.array([stand_ins[name] for name in self.columns], object).reshape(-1, 3).T
        self._figures, self._texts = (
            values[:, : len(self._numbers)].astype(float),
            values[:, len(self._numbers) :],
        )

    def blanks(self, examples: Examples) -> np.ndarray:
        """Rows x `columns`."""
        texts = np.equal(examples.categories[:, self._categories], np.array(None))
        return np.concatenate([np.isnan(examples.table[:, self._numbers]), texts], axis=1)

    def highest(self, score: Callable[[Examples], np.ndarray], examples: Examples) -> np.ndarray:
        if (copies := self._copies(examples)) is None:
            return score(examples)
        return self._riskiest(score, examples, copies)[0]

    def riskiest(self, score: Callable[[Examples], np.ndarray], examples: Examples) -> Examples:
        """Each row as the copy that gives it its `highest` score."""
        if (copies := self._copies(examples)) is None:
            return examples
        return self._made(examples, self._riskiest(score, examples, copies)[1])

    def _copies(self, examples: Examples) -> _Copies | None:
        """None if every row is scored as it is."""
        blanks, ways = self.blanks(examples).sum(axis=1), omission_counts(examples) + 1
        if not blanks.any() and (ways == 1).all():
            return None
        fillings = np.where(blanks > 0, ALONE + 2 * blanks * (blanks <= MOST_TRIED_ALONE), 1)
        row = np.arange(len(examples)).repeat(ways * fillings)
        return _Copies(row, *np.divmod(rank_in_run(row), fillings[row]))

    def _riskiest(
        self, score: Callable[[Examples], np.ndarray], examples: Examples, copies: _Copies
    ) -> tuple[np.ndarray, _Copies]:
        # No call is much larger than the caller's own batch, which was sized to fit in memory.
        parts = np.array_split(np.arange(len(copies.row)), len(copies.row) // max(len(examples), 256) + 1)
        scores = np.concatenate([score(self._made(examples, copies.take(at))) for at in parts])
        # Of copies that differ only by rounding, the first is taken, whatever batch they come in.
        firsts = np.flatnonzero(rank_in_run(copies.row) == 0)
        highest = np.maximum.reduceat(scores, firsts)
        return highest, copies.take(np.lexsort((scores < highest[copies.row] - 1e-5, copies.row))[firsts])

    def _made(self, examples: Examples, copies: _Copies) -> Examples:
        made = omitting(examples.take(copies.row), copies.omission)
        filling, blank = copies.filling[:, None], self.blanks(made)
        nth, opposite = np.divmod(filling - ALONE, 2)
        kind = (filling >= ALONE) * (blank.cumsum(axis=1) - 1 == nth) * (1 + opposite)
        # Blanks that are tried together share the caution, as independent errors would. A category has no halfway.
        reach = np.where(filling == TOGETHER, blank.sum(axis=1, keepdims=True).clip(1) ** -0.5, 1)
        of_numbers, of_texts = np.split(kind, [len(self._numbers)], axis=1)
        figures, texts = (
            np.choose(of_numbers + (filling == TOGETHER), self._figures),
            np.choose(of_texts, self._texts),
        )
        figures = reach * figures + (1 - reach) * self._figures[0]
        numbers, categories = np.split(blank & (filling != AS_GIVEN), [len(self._numbers)], axis=1)
        table, values = made.table.copy(), made.categories.copy()
        table[:, self._numbers] = np.where(numbers, figures, table[:, self._numbers])
        values[:, self._categories] = np.where(categories, texts, values[:, self._categories])
        return replace(made, table=table, categories=values)
