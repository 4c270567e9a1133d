"""Which rows are held out together, and how much each counts for its age."""

import numpy as np
import pandas as pd

from spillover.features.keys import NO_KEY
from spillover.models.base import Labelled

# The rows that a member is fitted on, and those that it then predicts.
Fold = tuple[np.ndarray, np.ndarray]


def firm_numbers(rows: Labelled) -> np.ndarray:
    """Numbers the firms in order of their first row. A row with no firm is a firm of its own."""
    own = np.arange(len(rows))
    if rows.firms is None:
        return own
    return pd.factorize(np.where(rows.firms == NO_KEY, -1 - own, pd.factorize(rows.firms)[0]))[0]


def folds(rows: Labelled, training_rows: int, blocks: int) -> list[Fold]:
    """`rows` are in order of date: the training window, then the validation window.

    The first fold predicts the validation window from the past alone. The others each predict a block of the
    training window, whose firms first borrowed in the same period, and are fitted on no row of those firms.
    """
    firms, in_training = firm_numbers(rows), np.arange(len(rows)) < training_rows
    sizes = np.bincount(firms, in_training).astype(int)
    block = ((sizes.cumsum() - sizes) * blocks // training_rows)[firms]
    marks = [
        (in_training, ~in_training),
        *((block != at, in_training & (block == at)) for at in range(blocks)),
    ]
    return [
        (np.flatnonzero(fitted), np.flatnonzero(held_out))
        for fitted, held_out in marks
        if held_out.any() and len(np.unique(rows.defaults[fitted])) == 2
    ]


def recency(rows: Labelled, half_life: float) -> np.ndarray:
    """Weights with a mean of 1, which halve with each `half_life` of newer rows, as a share of all of them."""
    if rows.days is None:
        return np.ones(len(rows))
    weights = 2 ** (pd.Series(rows.days).rank().to_numpy() / len(rows) / half_life)
    return weights / weights.mean()
