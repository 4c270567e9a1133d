"""From logits to PDs and grades."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from spillover.models.metrics import effective_weights, log_loss, weights_at

# The prior deviation of the slope's logarithm. It keeps a small validation window from flattening the PDs.
SLOPE_DEVIATION = 0.5
DEFAULT_GRADE = "default"
# A PD of 1 is kept for firms that are in default.
HIGHEST_PD = 0.9999


@dataclass(frozen=True)
class Calibration:
    """Platt scaling with a positive slope, so that it never changes the ranking."""

    slope: float
    intercept: float
    floor: float
    # Each grade's highest PD, best grade first.
    grades: dict[str, float]

    @classmethod
    def fit(
        cls,
        logits: np.ndarray,
        defaults: np.ndarray,
        floor: float,
        grades: dict[str, float],
        learned: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> "Calibration":
        """`learned` marks the defaults that also label a training loan. They count in the level but not the slope.

        The model finds them too easily, and would be made too sure of its safest firms.
        """
        from scipy.optimize import minimize

        if learned is not None and learned.any():
            sloped = cls.fit(
                logits[~learned], defaults[~learned], 0, grades, weights=weights_at(weights, ~learned)
            )
            return replace(
                sloped.at_level(logits, np.average(defaults, weights=weights), weights), floor=floor
            )
        count = effective_weights(defaults, weights).sum()

        def loss(point: np.ndarray) -> float:
            prior = point[0] ** 2 / (2 * SLOPE_DEVIATION**2 * count)
            return log_loss(defaults, np.exp(point[0]) * logits + point[1], weights) + prior

        log_slope, intercept = minimize(loss, np.zeros(2), tol=1e-8).x
        return cls(float(np.exp(log_slope)), float(intercept), floor, grades)

    def at_level(
        self, logits: np.ndarray, default_rate: float, weights: np.ndarray | None = None
    ) -> "Calibration":
        """Shift every log-odds alike until the mean PD, floor included, is the rate. The ranking stays."""
        from scipy.optimize import brentq

        def excess(intercept: float) -> float:
            return float(
                np.average(replace(self, intercept=intercept).pds(logits), weights=weights) - default_rate
            )

        reach = self.slope * abs(logits).max() + 30
        return replace(self, intercept=float(brentq(excess, -reach, reach)))

    def pds(self, logits: np.ndarray) -> np.ndarray:
        return expit(self.slope * logits + self.intercept).clip(self.floor, HIGHEST_PD)

    def grade(self, pds: np.ndarray) -> np.ndarray:
        grades = np.array(list(self.grades), object)[np.searchsorted(list(self.grades.values()), pds)]
        return np.where(pds < 1, grades, DEFAULT_GRADE)
