"""Which borrower-months train, validate and test, so that no default labels rows of two windows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.models.training.split import UNUSED

# Of the firms: the shares that may be tested, and the share of those fitted on that validates.
TESTED_SHARES, VALIDATION_SHARE = np.linspace(0.2, 1, 17), 0.25
# The test window grows to this many defaulted firms, unless the fit would keep less than this share of the mature
# rows. The gate cannot do without the first few, so they may cost more.
GOALS = ((12, 0.5), (100, 0.8))
SAMPLED_TEST_MONTHS = 3


def split_borrowers(
    months: np.ndarray, outcomes: np.ndarray, firms: np.ndarray, horizon_months: int
) -> np.ndarray:
    """Each row's window, or `UNUSED`. `firms` are keys, so a firm's lot is the same from one retrain to the next.

    The test window is the latest mature month of some firms, whose fitted rows stop a horizon before it. Dropping
    only the rows that share a default would take out the defaults that are nearest, and leave the good rows in.
    The earlier rows are divided by firm, since any later months would repeat training's defaults.
    """
    windows, mature = np.full(len(months), UNUSED, object), ~np.isnan(outcomes)
    if not mature.any():
        return windows
    choices = _widening(months, mature, firms, horizon_months)
    test, fitted = next(choices)
    for wider, fewer in choices:
        defaulted, kept = len(np.unique(firms[test & (outcomes == 1)])), fewer.sum() / mature.sum()
        if not any(defaulted < wanted and kept >= least for wanted, least in GOALS):
            break
        test, fitted = wider, fewer
    windows[test] = "test"
    windows[fitted] = np.where(_validates(firms[fitted], outcomes[fitted]), "validation", "train")
    return windows


def _widening(
    months: np.ndarray, mature: np.ndarray, firms: np.ndarray, horizon_months: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Ever larger test windows, each with the rows left to fit. A default costs fewer rows in firms than in months."""
    # By a key's high bits, since its remainder chooses the firm's months in a sampled book.
    lots, last = (firms.view(np.uint64) >> 32) / 2**32, months[mature].max()
    # One month of a sampled book has only some of the firms.
    start = last + 1 - int(np.fmin(pd.Series(months).groupby(firms).diff().min(), SAMPLED_TEST_MONTHS))
    earlier = ((first, 1.0) for first in range(start - 1, months[mature].min(), -1))
    for first, share in (*((start, share) for share in TESTED_SHARES), *earlier):
        is_tested = lots < share
        yield mature & is_tested & (months >= first), mature & (months < first - is_tested * horizon_months)


def _validates(firms: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Every fourth of the firms that default, and of the others, in order of key."""
    defaulted = pd.Series(outcomes).groupby(firms).max()
    chosen = defaulted.groupby(defaulted).cumcount() % round(1 / VALIDATION_SHARE) == 0
    return np.isin(firms, defaulted.index[chosen])
