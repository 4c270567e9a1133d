"""Fits the hazard: its shape by age from every loan, and its fading from PDs that the model did not learn from.

It is Fine and Gray's subdistribution hazard. Every row's follow-up ends on a known day, so a loan that closes simply
stays among those at risk until then, and the curve is the cumulative incidence with closing as a competing risk.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax, xlogy

from spillover.features.dataset.follow_up import DEFAULT_MONTH, FOLLOWED, FollowUp
from spillover.models.curves.hazard import Hazard
from spillover.models.metrics import effective_weights

# The ages between which the hazard's logarithm is linear.
KNOTS = np.array([1, 2, 3, 4, 6, 9, 12, 18, 24, 30, 36, 48, 60, 90, 120, 180, 240, 360])
# Student's prior on that logarithm's step from one knot to the next, for a quarter's loans and for a calendar month.
DEVIATION, FREEDOM, REWEIGHTINGS = 0.2, 3, 5
# A month is observed while the rows followed for that long would have this many defaults a year.
FEWEST_DEFAULTS = 10
# The values that are tried. The priors are even over the first, and centred on a year over the second.
FADES, FADE_MONTHS = np.linspace(0, 1, 11), np.array([3, 6, 12, 24, 48])
FADE_MONTHS_DEVIATION = 1.0
PD_BANDS, MATCHING_ROUNDS = 100, 20


def fit_hazard(
    follow_up: FollowUp, marks: pd.DataFrame, ids: pd.Series, pds: np.ndarray, horizon_months: int
) -> Hazard:
    """`marks`, `ids` and `pds` are a sample's. Only the validation window's PDs are read, and no test row at all."""
    rows = follow_up.rows[~follow_up.rows["application_id"].isin(ids[marks["split"] == "test"])]
    shape, observed = _shape_by_age(rows, horizon_months, follow_up.still_open)
    inside = (marks["split"] == "validation").to_numpy()
    held_out = follow_up.at(ids[inside]).assign(pd=pds[inside], weight=marks.get("weight", 1.0))
    held_out["band"] = np.ceil(held_out["pd"].rank(pct=True) * PD_BANDS).astype(int)
    bands = held_out.assign(pd=held_out["pd"] * held_out["weight"]).groupby("band")[["pd", "weight"]].sum()
    band_pds, shares = (bands["pd"] / bands["weight"]).to_numpy(), bands["weight"].to_numpy()
    typical = float(np.average(band_pds, weights=shares))
    # The model finds a default too easily if it also labels a training loan.
    unlearned = held_out[~marks["purged"].to_numpy()[inside]]
    counts = _counts(unlearned, bands.index.get_indexer(unlearned["band"]), len(bands), observed)

    def with_fade(fade: float, months: float) -> Hazard:
        hazard = Hazard(horizon_months, [*shape], typical, fade, months, observed, follow_up.closing)
        return _matched(hazard, band_pds, shares)

    grid = np.array(list(product(FADES, np.log(FADE_MONTHS))))
    fits = [
        _partial_likelihood(with_fade(fade, np.exp(log_months)).by_month(band_pds)[:, :observed], *counts)
        for fade, log_months in grid
    ]
    prior = -(((grid[:, 1] - np.log(12)) / FADE_MONTHS_DEVIATION) ** 2) / 2
    fade, log_months = softmax(fits + prior) @ grid
    return with_fade(min(float(fade), 1.0), float(np.exp(log_months)))


def _counts(rows: pd.DataFrame, groups: np.ndarray, count: int, months: int) -> tuple[np.ndarray, np.ndarray]:
    """Groups x months from the first: the defaults, and the rows at risk."""
    defaulted = rows[DEFAULT_MONTH].to_numpy()
    weights = effective_weights(defaulted > 0, rows["weight"].to_numpy())
    defaults, ends = np.zeros((2, count, months + 2))
    np.add.at(defaults, (groups, np.minimum(defaulted, months + 1)), weights)
    np.add.at(ends, (groups, np.minimum(np.where(defaulted, defaulted, rows[FOLLOWED]), months)), weights)
    return defaults[:, 1:-1], ends[:, ::-1].cumsum(axis=1)[:, ::-1][:, 1:-1]


def _shape_by_age(rows: pd.DataFrame, horizon_months: int, still_open: np.ndarray) -> tuple[np.ndarray, int]:
    """The whole book's hazard in each month, up to a factor, and how many of those months were observed.

    The oldest ages are seen only for the first loans and in the last months, so a bad vintage or a downturn would pass
    for an effect of age. Each quarter's loans and each calendar month therefore get a level of their own.
    """
    starts, cohorts = np.unique(rows["month"], return_inverse=True)
    defaults, at_risk = _counts(rows, cohorts, len(starts), len(still_open))
    expected = at_risk.sum(axis=0) * 12 * defaults.sum() / at_risk.sum()
    # Some books record no default after a certain age, which does not show that there are none.
    last_default = np.flatnonzero(defaults.sum(axis=0)).max() + 1
    observed = int(max(min((expected >= FEWEST_DEFAULTS).sum(), last_default), horizon_months))
    cohort, age = np.nonzero(at_risk[:, :observed])
    ages = np.minimum(np.arange(len(still_open)) + 1, observed)
    ramps = ((ages[:, None] - KNOTS[:-1]) / np.diff(KNOTS)).clip(0, 1)
    levels = [
        sparse.csr_array((np.ones(len(age)), (np.arange(len(age)), time - time.min())))
        for time in (starts[cohort] // 3, starts[cohort] + age)
    ]
    design = sparse.hstack([sparse.csr_array(ramps[age]), *levels], "csr")
    effects = _poisson(design, defaults[cohort, age], at_risk[cohort, age])
    # Past the data, the loans that are still open keep the last hazard.
    remaining = np.minimum(still_open / max(still_open[observed - 1], 1e-12), 1)
    remaining[:observed] = 1
    return np.exp(ramps @ effects[: ramps.shape[1]]) * remaining, observed


def _poisson(design: sparse.csr_array, defaults: np.ndarray, at_risk: np.ndarray) -> np.ndarray:
    """Each column's effect under Student's prior, by reweighting a ridge.

    A normal prior would spread a sharp downturn over a trend in age, to keep every effect small.
    """
    from sklearn.linear_model import PoissonRegressor

    model = PoissonRegressor(alpha=1 / at_risk.sum(), solver="newton-cholesky", tol=1e-9)
    deviations = np.full(design.shape[1], DEVIATION)
    for _ in range(REWEIGHTINGS):
        # With columns in prior deviations, this penalty is a standard normal prior.
        model.fit(design @ sparse.diags_array(deviations), defaults / at_risk, at_risk)
        effects = model.coef_ * deviations
        deviations = np.sqrt((FREEDOM * DEVIATION**2 + effects**2) / (FREEDOM + 1))
    return effects


def _matched(hazard: Hazard, pds: np.ndarray, shares: np.ndarray) -> Hazard:
    """Takes the baseline for the shape of a whole book with these PDs, and gives the one that leads to that shape.

    They differ because the riskiest loans default first, and because their risk fades.
    """
    wanted = baseline = np.array(hazard.baseline)
    wanted = wanted * -np.log1p(-hazard.typical_pd) / wanted[: hazard.horizon_months].sum()
    for _ in range(MATCHING_ROUNDS):
        by_month = hazard.by_month(pds)
        left = shares[:, None] * np.exp(by_month - by_month.cumsum(axis=1))
        found = (left * -np.expm1(-by_month)).sum(axis=0) / np.maximum(left.sum(axis=0), 1e-300)
        baseline = baseline * -np.expm1(-wanted) / np.maximum(found, 1e-300)
        baseline /= baseline[: hazard.horizon_months].sum()
        hazard = replace(hazard, baseline=baseline.tolist())
    return hazard


def _partial_likelihood(hazards: np.ndarray, defaults: np.ndarray, at_risk: np.ndarray) -> float:
    """Cox's, as a logarithm. It asks only which bands each month's defaults fell in, so no downturn can sway it."""
    chances = np.maximum(-np.expm1(-hazards), 1e-300)
    totals = (at_risk * chances).sum(axis=0)
    return float(xlogy(defaults, chances).sum() - xlogy(defaults.sum(axis=0), totals).sum())
