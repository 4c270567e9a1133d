"""Scores a category value that training knows nothing of as the average over the values that it does know.

Left to itself, a model takes such a value for one of the known ones, whichever its encoding happens to resemble.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from spillover.features.dataset.examples import Examples
from spillover.models.categories import FEWEST_ROWS, MOST_DUMMIES

# A column's common values, each with its share of the training rows. None is a blank.
Shares = list[tuple[str | None, float]]
# Where rare values are more than this share of a column, the model has learned what a rare value means.
MOST_RARE = 0.1


def common_shares(values: np.ndarray) -> Shares:
    """From a column's training rows. Empty for a column with many or mostly rare values, which needs no averaging."""
    counts = pd.Series(values).value_counts(dropna=False)
    common = counts[counts >= FEWEST_ROWS]
    if len(common) > MOST_DUMMIES or common.sum() < (1 - MOST_RARE) * len(values):
        return []
    shares = [(None if pd.isna(value) else value, count / common.sum()) for value, count in common.items()]
    return sorted(shares, key=lambda pair: (-pair[1], pair[0] or ""))


def averaged(
    score: Callable[[Examples], np.ndarray], examples: Examples, shares: dict[str, Shares]
) -> np.ndarray:
    """`score` of each row. A row with unknown values gets the weighted mean over copies that have common ones."""
    columns = {at: shares[c.name] for at, c in enumerate(examples.spec.categories) if c.name in shares}
    unknown = np.zeros(examples.categories.shape, bool)
    for at, common in columns.items():
        known = {value for value, _ in common}
        unknown[:, at] = [value not in known for value in examples.categories[:, at].tolist()]
    if not unknown.any():
        return score(examples)
    patterns, pattern = np.unique(unknown, axis=0, return_inverse=True)
    rows, weights, categories = [], [], []
    for number, marks in enumerate(patterns):
        mine = np.flatnonzero(pattern == number)
        for weight, values in _combinations([columns[at] for at in np.flatnonzero(marks).tolist()]):
            rows.append(mine)
            weights.append(np.full(len(mine), weight))
            categories.append(examples.categories[mine])
            categories[-1][:, marks] = values
    row, weight_of, filled = map(np.concatenate, (rows, weights, categories))
    # No call is much larger than the caller's own batch, which was sized to fit in memory.
    parts = np.array_split(np.arange(len(row)), len(row) // max(len(examples), 256) + 1)
    scores = np.concatenate([score(replace(examples.take(row[at]), categories=filled[at])) for at in parts])
    means = np.zeros((len(examples), *scores.shape[1:]))
    np.add.at(means, row, (weight_of * scores.T).T)
    return means


def _combinations(columns: list[Shares]) -> list[tuple[float, list[str | None]]]:
    """Weighted choices of one value for each column, in which every value has exactly its share of the weight.

    The columns' cumulative shares are cut at the same points, so the choices grow as a sum and not as a product.
    """
    ends = [np.cumsum([share for _, share in common]).round(9) for common in columns]
    cuts = np.unique(np.concatenate([[1.0], *ends]))
    return [
        (weight, [common[np.searchsorted(end, cut)][0] for common, end in zip(columns, ends, strict=True)])
        for cut, weight in zip(cuts, np.diff(cuts, prepend=0), strict=True)
    ]
