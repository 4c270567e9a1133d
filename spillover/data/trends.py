"""Which way the default rate goes as a column rises, to suggest `[features] monotone`."""

from typing import Literal

import numpy as np
from scipy import stats

BANDS = 5
# In standard errors: how clear a trend must be, and how far one band may go against it.
LEAST_TREND, MOST_REVERSAL = 4.0, 2.0


def trend(values: np.ndarray, defaults: np.ndarray) -> Literal["up", "down"] | None:
    """None unless the rate clearly moves one way, with no clear turn between any two fifths of the values."""
    known = ~np.isnan(values)
    ranks, defaults = stats.rankdata(values[known]), defaults[known].astype(float)
    if not len(ranks) or np.ptp(ranks) == 0 or np.ptp(defaults) == 0:
        return None
    strength = np.corrcoef(ranks, defaults)[0, 1] * np.sqrt(len(ranks))
    band = np.unique((ranks - 1) * BANDS // len(ranks), return_inverse=True)[1]
    rows, bad = np.bincount(band), np.bincount(band, defaults)
    low, high = np.triu_indices(len(rows), 1)
    pooled = (bad[low] + bad[high]) / (rows[low] + rows[high])
    error = np.sqrt(pooled * (1 - pooled) * (1 / rows[low] + 1 / rows[high]))
    against = np.sign(strength) * ((bad / rows)[low] - (bad / rows)[high])
    if abs(strength) < LEAST_TREND or (against > MOST_REVERSAL * error).any():
        return None
    return "up" if strength > 0 else "down"
