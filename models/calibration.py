"""From logits to PDs and grades."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from models.metrics import log_loss

# The prior deviation of the slope's logarithm. It keeps a small validation window from flattening the PDs.
SLOPE_DEVIATION = 0.5
DEFAULT_GRADE = "default"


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
        cls, logits: np.ndarray, defaults: np.ndarray, floor: float, grades: dict[str, float]
    ) -> "Calibration":
        from scipy.optimize import minimize

        def loss(point: np.ndarray) -> float:
            prior = point[0] ** 2 / (2 * SLOPE_DEVIATION**2 * len(logits))
            return log_loss(defaults, np.exp(point[0]) * logits + point[1]) + prior

        log_slope, intercept = minimize(loss, np.zeros(2), tol=1e-8).x
        return cls(float(np.exp(log_slope)), float(intercept), floor, grades)

    def pds(self, logits: np.ndarray) -> np.ndarray:
        # A PD of 1 is kept for firms that are in default.
        return expit(self.slope * logits + self.intercept).clip(self.floor, 0.9999)

    def grade(self, pds: np.ndarray) -> np.ndarray:
        grades = np.array(list(self.grades), object)[np.searchsorted(list(self.grades.values()), pds)]
        return np.where(pds < 1, grades, DEFAULT_GRADE)
