"""A sparse logistic regression, the ensemble's further member for borrowers.

A live book has many rows and few defaulted firms, whose every trait the other members can learn by heart.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from spillover.models.base import Labelled, option
from spillover.models.calibration import Calibration
from spillover.models.ensemble.folds import firm_numbers
from spillover.models.estimators.logistic import Logistic
from spillover.models.metrics import effective_weights
from spillover.models.preprocess import Preprocessor


class Lasso(Logistic):
    @dataclass(frozen=True)
    class Options:
        # How many standard errors of evidence an input needs, with each firm as one cluster.
        evidence: float = option(2.5, gt=0)

    def fit(self, train: Labelled, validation: Labelled | None, seed: int) -> None:
        columns = self.spec.columns_in("own", "network", "neighbours")
        self.preprocessor = Preprocessor.fit(train, columns, "dense")
        inputs = self.preprocessor.centred(train.examples, train.defaults, train.clusters)
        directions = self.spec.directions(self.preprocessor.sources or [""]) * ~self.preprocessor.dummies
        counts = effective_weights(train.defaults, train.weights)
        residuals = counts * (train.defaults - np.average(train.defaults, weights=counts))
        by_firm = sparse.csr_array((residuals, (firm_numbers(train), np.arange(len(train))))) @ inputs
        prices = self.options.evidence * np.linalg.norm(by_firm, axis=0)
        weights, intercept = _solve(inputs, train.defaults, counts, prices, directions)
        # The penalty flattens the PDs. One slope restores them, where refitting each weight would fit the noise.
        line = Calibration.fit(inputs @ weights + intercept, train.defaults, 0.0, {}, weights=train.weights)
        self.weights, self.intercept = line.slope * weights, line.slope * intercept + line.intercept

    @property
    def inputs(self) -> set[str]:
        return {name for name, weight in zip(self.preprocessor.sources, self.weights, strict=False) if weight}


def _solve(
    inputs: np.ndarray, defaults: np.ndarray, counts: np.ndarray, prices: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weights and intercept. A weight is a rise less a fall, so its penalty is smooth and bounds fix its sign."""
    from scipy.optimize import minimize

    rate, both = np.average(defaults, weights=counts), np.tile(prices, 2)
    # So that the loss has a curvature of about 1.
    scale = counts.sum() * rate * (1 - rate)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = point[-1] + (inputs @ np.subtract(*np.split(point[:-1], 2)).astype(inputs.dtype)).astype(
            float
        )
        errors = counts * (expit(logits) - defaults)
        slopes = errors.astype(inputs.dtype) @ inputs
        value = counts @ (np.logaddexp(0, logits) - defaults * logits) + both @ point[:-1]
        return value / scale, np.append(both + np.append(slopes, -slopes), errors.sum()) / scale

    bounds = [(0, 0 if barred else None) for barred in (*(directions < 0), *(directions > 0))]
    start = np.append(np.zeros(len(both)), logit(rate))
    found = minimize(loss, start, jac=True, bounds=[*bounds, (None, None)], tol=1e-6).x
    return np.subtract(*np.split(found[:-1], 2)), float(found[-1])
