"""Which borrower-months train, validate and test, so that no default labels rows of two windows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.models.training.split import HELD_OUT_DEFAULTS, UNUSED

TEST_MONTHS = 3
# Of the firms: the shares that may be tested, and the share of those fitted on that validates.
TESTED_SHARES, VALIDATION_SHARE = np.linspace(0.25, 1, 16), 0.25
# A test window is not widened at the cost of more than this share of the mature rows.
MOST_UNFITTED = 0.5


def split_borrowers(
    months: np.ndarray, outcomes: np.ndarray, firms: np.ndarray, horizon_months: int
) -> np.ndarray:
    """Each row's window, or `UNUSED`. `firms` are keys, so a firm's lot is the same from one retrain to the next.

    The test window is the latest mature months of some firms, whose fitted rows stop a horizon before it. Dropping
    only the rows that share a default would take out the defaults that are nearest, and leave the good rows in.
    The earlier rows are divided by firm, since any later months would repeat training's defaults.
    """
    windows, mature = np.full(len(months), UNUSED, object), ~np.isnan(outcomes)
    if not mature.any():
        return windows
    chosen = None
    for first, share in _widening(months[mature]):
        is_tested = _lots(firms) < share
        test = mature & is_tested & (months >= first)
        fitted = mature & (months < first - is_tested * horizon_months)
        if chosen and fitted.sum() < (1 - MOST_UNFITTED) * mature.sum():
            break
        chosen = test, fitted
        if len(np.unique(firms[test & (outcomes == 1)])) >= HELD_OUT_DEFAULTS:
            break
    assert chosen
    test, fitted = chosen
    windows[test] = "test"
    windows[fitted] = np.where(_validates(firms[fitted], outcomes[fitted]), "validation", "train")
    return windows


def _widening(months: np.ndarray) -> Iterator[tuple[int, float]]:
    """Test windows as their first month and share of the firms. More firms cost fewer rows than more months do."""
    last, span = int(months.max()), int(np.ptp(months)) + 1
    first = last + 1 - int(np.clip(span // 3, 1, TEST_MONTHS))
    yield from ((first, share) for share in TESTED_SHARES)
    yield from ((earlier, 1.0) for earlier in range(first - 1, last - span, -1))


def _lots(firms: np.ndarray) -> np.ndarray:
    """From 0 to under 1, by a key's high bits. Its low bits choose the months of a sampled book."""
    return (firms.view(np.uint64) >> 32) / 2**32


def _validates(firms: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Every fourth of the firms that default, and of the others, in order of key."""
    defaulted = pd.Series(outcomes).groupby(firms).max()
    chosen = defaulted.groupby(defaulted).cumcount() % round(1 / VALIDATION_SHARE) == 0
    return np.isin(firms, defaulted.index[chosen])
