"""Back-tests of a rating system. Counts by grade run from the best grade to the worst.

The Jeffreys, AUC, concentration and migration tests follow the ECB's "Instructions for reporting the validation
results of internal models" (February 2019). All of them assume that defaults are independent.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from spillover.models.metrics import auc, auc_error, effective_weights

NAN = float("nan")


class Test(NamedTuple):
    statistic: float
    p: float


class AucTest(NamedTuple):
    auc: float
    error: float
    statistic: float
    p: float


class Concentration(NamedTuple):
    # The coefficient of variation of the grades' shares.
    cv: float
    # The ECB's Herfindahl index: 0 for an even spread and 1 for a single grade.
    herfindahl: float


class Cohort(NamedTuple):
    """What a test of calibration reads. Of sampled rows, the counts are effective ones, and so not whole."""

    loans: float
    defaults: float
    mean_pd: float

    @classmethod
    def of(cls, defaults: np.ndarray, pds: np.ndarray, weights: np.ndarray | None = None) -> "Cohort":
        counted = effective_weights(defaults, weights)
        loans = float(counted.sum())
        return cls(loans, float(counted[defaults == 1].sum()), float(counted @ pds) / loans if loans else NAN)

    @property
    def rate(self) -> float:
        return self.defaults / self.loans if self.loans else NAN

    @property
    def expected(self) -> float:
        return self.loans * self.mean_pd


def jeffreys(loans: ArrayLike, defaults: ArrayLike, pd: ArrayLike) -> np.ndarray:
    """One-sided p-value; small when the PD is too low. A tiny grade can be "significant" with no default."""
    bad = np.asarray(defaults, float)
    return special.betainc(bad + 0.5, np.asarray(loans) - bad + 0.5, pd)


def jeffreys_interval(
    loans: ArrayLike, defaults: ArrayLike, level: float = 0.95
) -> tuple[np.ndarray, np.ndarray]:
    """The equal-tailed interval of a default rate."""
    bad = np.asarray(defaults, float)
    good, tail = np.asarray(loans) - bad, (1 - level) / 2
    low, high = (special.betaincinv(bad + 0.5, good + 0.5, share) for share in (tail, 1 - tail))
    return np.where(bad == 0, 0.0, low), np.where(good == 0, 1.0, high)


def binomial(loans: ArrayLike, defaults: ArrayLike, pd: ArrayLike) -> np.ndarray:
    """The chance of at least this many defaults if the PD is right."""
    bad = np.asarray(defaults, float)
    return np.where(bad > 0, special.betainc(bad, np.asarray(loans) - bad + 1, pd), 1.0)[()]


def hosmer_lemeshow(loans: ArrayLike, defaults: ArrayLike, pds: ArrayLike) -> Test:
    """Two-sided, with one degree of freedom for each grade that has loans, as befits rows that were not fitted."""
    counts, bad, chance = (np.asarray(part, float)[np.asarray(loans) > 0] for part in (loans, defaults, pds))
    if not len(counts):
        return Test(NAN, NAN)
    statistic = float(np.sum((bad - counts * chance) ** 2 / (counts * chance * (1 - chance))))
    return Test(statistic, float(special.chdtrc(len(counts), statistic)))


def auc_against_initial(
    defaults: np.ndarray, ranks: np.ndarray, initial: float, weights: np.ndarray | None = None
) -> AucTest:
    """Small p when the AUC has fallen. `ranks` rise with risk; the ECB uses each loan's grade, not its PD."""
    current, error = auc(defaults, ranks, weights), auc_error(defaults, ranks, weights)
    statistic = (initial - current) / error if error > 0 else NAN
    return AucTest(current, error, statistic, float(special.ndtr(-statistic)))


def concentration(amounts: ArrayLike) -> Concentration:
    """Of the loans, or of the exposure, in every grade of the scale, empty ones included."""
    held = np.asarray(amounts, float)
    if not held.sum() > 0:
        return Concentration(NAN, NAN)
    grades = len(held)
    cv = float(np.sqrt(grades * np.sum((held / held.sum() - 1 / grades) ** 2)))
    return Concentration(cv, float(1 + np.log((cv**2 + 1) / grades) / np.log(grades)))


def concentration_against_initial(loans: ArrayLike, initial_cv: float) -> Test:
    """Small p when the loans have crowded into fewer grades."""
    cv = concentration(loans).cv
    if not cv > 0:
        return Test(NAN, NAN)
    statistic = float(np.sqrt(np.size(loans) - 1) * (cv - initial_cv) / np.sqrt(cv**2 * (0.5 + cv**2)))
    return Test(statistic, float(special.ndtr(-statistic)))


def migration_counts(
    before: np.ndarray, after: np.ndarray, grades: int, exits: int = 0, weights: np.ndarray | None = None
) -> np.ndarray:
    """Grades x (grades + exits), from positions on the scale. Positions past its end are exits, such as default."""
    counts = np.zeros((grades, grades + exits))
    np.add.at(counts, (before, after), 1 if weights is None else weights)
    return counts.round().astype(int)


def migration_bandwidths(counts: ArrayLike) -> tuple[float, float]:
    """The matrix weighted bandwidth above the diagonal (downgrades) and below it. Exit columns do not count."""
    grades = np.shape(counts)[0]
    moves = np.asarray(counts, float)[:, :grades]
    start, end = np.indices(moves.shape)
    farthest = np.maximum(start, grades - 1 - start)

    def bandwidth(direction: int) -> float:
        side = np.sign(end - start) == direction
        most = (farthest * moves)[side].sum()
        return float((abs(start - end) * moves)[side].sum() / most) if most else NAN

    return bandwidth(1), bandwidth(-1)


def migration_z(counts: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Grades x grades z values and p-values; small p when a cell exceeds the next one towards the diagonal.

    NaN on the diagonal and wherever z is undefined. Exit columns count in each row's total.
    """
    moves = np.asarray(counts, float)
    started = moves.sum(axis=1, keepdims=True)
    start, end = np.indices((len(moves), len(moves)))
    with np.errstate(divide="ignore", invalid="ignore"):
        share = moves[:, : len(moves)] / started
        nearer = share[start, end + np.sign(start - end)]
        variance = (share * (1 - share) + nearer * (1 - nearer) + 2 * share * nearer) / started
        z = np.where((start != end) & (variance > 0), (nearer - share) / np.sqrt(variance), NAN)
    return z, special.ndtr(z)
