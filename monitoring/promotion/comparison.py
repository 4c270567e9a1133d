"""Two sets of PDs on the same outcomes. Errors allow for firms that have several applications.

Rows have `default` and, in a sampled book, `weight`, which every figure honours.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from spillover.models.calibration import Calibration
from spillover.models.metrics import auc, auc_terms, clustered_error, effective_weights

NAN = float("nan")
# A column that only the portfolio model's rows have, of which one default labels up to a horizon's worth.
MONTH = "month"


class Estimate(NamedTuple):
    value: float
    error: float

    def lower(self, confidence: float = 0.975) -> float:
        """One-sided. The default is the low end of a two-sided 95% interval."""
        return float(self.value - special.ndtri(confidence) * self.error)

    def upper(self, confidence: float = 0.975) -> float:
        return float(self.value + special.ndtri(confidence) * self.error)

    @property
    def p(self) -> float:
        """Two-sided, against a true value of zero."""
        if self.error == 0:
            return float(self.value == 0)
        return float(2 * special.ndtr(-abs(self.value / self.error)))


def firm_codes(rows: pd.DataFrame) -> np.ndarray:
    """A number for each row's firm. A row that names none is a firm of its own."""
    codes = pd.factorize(rows["firm_id"])[0] if "firm_id" in rows else np.full(len(rows), -1)
    return np.where(codes < 0, len(rows) + np.arange(len(rows)), codes)


def defaults_in(rows: pd.DataFrame) -> int:
    """The defaulted loans or, of borrower-months, the defaulted firms."""
    bad = rows[rows["default"] == 1]
    return int(bad["firm_id"].nunique()) if MONTH in rows else len(bad)


def rows_per_default(rows: pd.DataFrame) -> float:
    """How many times a test that takes the rows for independent would count each default."""
    return max(float(rows["default"].sum()), 1) / max(defaults_in(rows), 1)


def weights_of(rows: pd.DataFrame) -> np.ndarray | None:
    return rows["weight"].to_numpy() if "weight" in rows else None


def mean_of(rows: pd.DataFrame, values: str | pd.Series) -> float:
    """The mean of a column, or of one value for each row, in the population that the rows stand for."""
    values = rows[values] if isinstance(values, str) else values
    return float(np.average(values, weights=weights_of(rows))) if len(rows) else NAN


def count_of(rows: pd.DataFrame) -> float:
    """How many of the population's applications the rows stand for."""
    return float(rows["weight"].sum()) if "weight" in rows else len(rows)


def auc_of(rows: pd.DataFrame, column: str = "pd", minus: str | None = None) -> Estimate:
    """The AUC of a column against `default` or, with `minus`, the paired difference.

    The error is DeLong's, with each firm's terms summed before they are squared (Obuchowski, 1997).
    """
    defaults, weights = rows["default"].to_numpy(), weights_of(rows)
    value, terms = 0.0, np.zeros(len(rows))
    for sign, name in ((1, column), (-1, minus))[: 1 + bool(minus)]:
        scores = rows[name].to_numpy()
        value += sign * auc(defaults, scores, weights)
        terms += sign * auc_terms(defaults, scores, weights)
    return Estimate(value, NAN if np.isnan(value) else _by_firm(rows, terms))


def calibration_loss(rows: pd.DataFrame, column: str = "pd", minus: str | None = None) -> Estimate:
    """The deviance that refitting the PDs' level and slope on these rows would save, or a paired difference.

    It leaves ranking out, so a model is not charged twice for a lower AUC.
    """
    defaults = rows["default"].to_numpy()
    weights = effective_weights(defaults, weights_of(rows))

    def saved(name: str) -> np.ndarray:
        given = special.logit(rows[name].to_numpy())
        refit = Calibration.fit(given, defaults, 0.0, {}, weights=weights_of(rows))
        best = refit.slope * given + refit.intercept
        return 2 * (np.logaddexp(0, given) - np.logaddexp(0, best) - defaults * (given - best))

    terms = saved(column) - (saved(minus) if minus else 0)
    return Estimate(
        float(weights @ terms), _by_firm(rows, weights * (terms - np.average(terms, weights=weights)))
    )


def level_gap(rows: pd.DataFrame) -> Estimate:
    """The log-odds of the default rate, less those of the mean PD."""
    rate, weights = np.float64(mean_of(rows, "default")), rows.get("weight", 1)
    error = _by_firm(rows, (weights * (rows["default"] - rate)).to_numpy()) / (
        count_of(rows) * rate * (1 - rate)
    )
    return Estimate(float(special.logit(rate) - special.logit(mean_of(rows, "pd"))), float(error))


def _by_firm(rows: pd.DataFrame, terms: np.ndarray) -> float:
    return clustered_error(terms, firm_codes(rows))
