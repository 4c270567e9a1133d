"""The members' weights and the PDs' level, from predictions of rows that were held out."""

import numpy as np
from scipy.special import expit

# Prior deviations: of each member's weight from its share of their sum, and of that sum, the slope, from 1.
WEIGHT_DEVIATION, SLOPE_DEVIATION = 0.15, 0.3
# Of a fold's own intercept, which takes up the credit cycle and the fold's luck.
FOLD_DEVIATION = 1.0
# Of the log-odds by which the newest window's true default rate differs from the long run's.
CYCLE_DEVIATION = 0.15
# A member with less of the weight is not worth its time in scoring.
LEAST_SHARE = 0.1
# Keeps the slope positive where no member has learned anything.
LEAST_WEIGHT = 1e-3


def member_weights(
    logits: np.ndarray, defaults: np.ndarray, weights: np.ndarray, fold: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """A logistic regression on `logits` (rows x members), drawn towards shares as in `prior`. None is negative."""
    from scipy.optimize import minimize

    count, shares = len(prior), prior / prior.sum()
    # Centred, so that a change of weight does not have to be made up by the intercepts.
    centres = np.average(logits, axis=0, weights=weights)
    inputs = np.column_stack([logits - centres, fold[:, None] == np.unique(fold)])
    start = np.append(shares, np.full(inputs.shape[1] - count, centres @ shares))
    # Each row of `penalty` turns a step from `start` into one of the deviations above.
    penalty = np.eye(len(start) + 1, len(start)) / FOLD_DEVIATION
    penalty[:count, :count] = (np.eye(count) - shares[:, None]) / WEIGHT_DEVIATION
    penalty[-1, :count] = 1 / SLOPE_DEVIATION

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        mixed, deviations = inputs @ point, penalty @ (point - start)
        value = weights @ (np.logaddexp(0, mixed) - defaults * mixed) + deviations @ deviations / 2
        return value, (weights * (expit(mixed) - defaults)) @ inputs + deviations @ penalty

    bounds = [(LEAST_WEIGHT, None)] * count + [(None, None)] * (len(start) - count)
    found = minimize(loss, start, jac=True, bounds=bounds).x[:count]
    if found.min() >= LEAST_SHARE * found.sum():
        return found
    kept = np.arange(count) != found.argmin()
    return np.insert(member_weights(logits[:, kept], defaults, weights, fold, prior[kept]), found.argmin(), 0)


def shift(logits: np.ndarray, defaults: np.ndarray, weights: np.ndarray | None) -> float:
    """What must be added to the logits for the mean PD to be the default rate."""
    from scipy.optimize import brentq

    reach = abs(logits).max() + 30
    return brentq(lambda by: np.average(expit(logits + by) - defaults, weights=weights), -reach, reach)


def credibility(defaulted_firms: int) -> float:
    """How far the level follows a window with this many defaults, and not the long run."""
    return defaulted_firms / (defaulted_firms + CYCLE_DEVIATION**-2)
