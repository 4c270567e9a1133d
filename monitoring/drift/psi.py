"""The population stability index, and how large chance alone makes it."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats


def psi(expected: ArrayLike, actual: ArrayLike) -> float:
    """From counts in the same bins."""
    return float(psi_terms(expected, actual).sum())


def psi_terms(expected: ArrayLike, actual: ArrayLike) -> np.ndarray:
    """Each bin's part. A share below one row of the smaller sample counts as one row."""
    samples = np.array([expected, actual], float)
    sizes = samples.sum(axis=1, keepdims=True)
    before, now = np.maximum(samples / sizes, 1 / sizes.min())
    return (now - before) * np.log(now / before)


def noise_threshold(expected: ArrayLike, actual: ArrayLike, chance: float) -> float:
    """The PSI that two samples of one population exceed with about this chance (Yurdakul, 2018)."""
    samples = np.array([expected, actual], float)
    freedom = max(np.count_nonzero(samples.sum(axis=0)) - 1, 1)
    return float(np.sum(1 / samples.sum(axis=1)) * special.chdtri(freedom, chance))


def share_rose(expected: ArrayLike, actual: ArrayLike, place: int, least: float, chance: float) -> bool:
    """Whether one bin's share rose by `least` or more, and beyond chance by Fisher's exact test."""
    before, now = np.asarray(expected), np.asarray(actual)
    if now[place] / now.sum() - before[place] / before.sum() < least:
        return False
    everyone, in_bin = before.sum() + now.sum(), before[place] + now[place]
    return bool(stats.hypergeom.sf(now[place] - 1, everyone, in_bin, now.sum()) < chance)
