"""Two sets of PDs on the same outcomes. Errors allow for firms that have several applications."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from spillover.models.calibration import Calibration
from spillover.models.metrics import auc, placements

NAN = float("nan")


class Estimate(NamedTuple):
    value: float
    error: float

    def lower(self, confidence: float = 0.975) -> float:
        """One-sided. The default is the low end of a two-sided 95% interval."""
        return float(self.value - special.ndtri(confidence) * self.error)

    def upper(self, confidence: float = 0.975) -> float:
        return float(self.value + special.ndtri(confidence) * self.error)


def firm_codes(rows: pd.DataFrame) -> np.ndarray:
    """A number for each row's firm. A row that names none is a firm of its own."""
    codes = pd.factorize(rows["firm_id"])[0] if "firm_id" in rows else np.full(len(rows), -1)
    return np.where(codes < 0, len(rows) + np.arange(len(rows)), codes)


def auc_of(rows: pd.DataFrame, column: str = "pd", minus: str | None = None) -> Estimate:
    """The AUC of a column against `default` or, with `minus`, the paired difference.

    The error is DeLong's, with each firm's terms summed before they are squared (Obuchowski, 1997).
    """
    defaults = rows["default"].to_numpy()
    classes = defaults == 1, defaults == 0
    value, terms = 0.0, np.zeros(len(rows))
    for sign, name in ((1, column), (-1, minus))[: 1 + bool(minus)]:
        scores = rows[name].to_numpy()
        value += sign * auc(defaults, scores)
        for inside, part in zip(classes, placements(defaults, scores), strict=True):
            count = len(part)
            terms[inside] += sign * (part - part.mean()) / np.sqrt(count * (count - 1)) if count > 1 else NAN
    return Estimate(value, NAN if np.isnan(value) else _by_firm(rows, terms))


def calibration_loss(rows: pd.DataFrame, column: str = "pd", minus: str | None = None) -> Estimate:
    """The deviance that refitting the PDs' level and slope on these rows would save, or a paired difference.

    It leaves ranking out, so a model is not charged twice for a lower AUC.
    """
    defaults = rows["default"].to_numpy()

    def saved(name: str) -> np.ndarray:
        given = special.logit(rows[name].to_numpy())
        refit = Calibration.fit(given, defaults, 0.0, {})
        best = refit.slope * given + refit.intercept
        return 2 * (np.logaddexp(0, given) - np.logaddexp(0, best) - defaults * (given - best))

    terms = saved(column) - (saved(minus) if minus else 0)
    return Estimate(float(terms.sum()), _by_firm(rows, terms - terms.mean()))


def level_gap(rows: pd.DataFrame) -> Estimate:
    """The log-odds of the default rate, less those of the mean PD."""
    defaults, rate = rows["default"].to_numpy(), rows["default"].mean()
    error = _by_firm(rows, defaults - rate) / (len(rows) * rate * (1 - rate))
    return Estimate(float(special.logit(rate) - special.logit(rows["pd"].mean())), float(error))


def _by_firm(rows: pd.DataFrame, terms: np.ndarray) -> float:
    return float(np.linalg.norm(np.bincount(firm_codes(rows), terms)))
