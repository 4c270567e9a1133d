"""A discrete-time hazard of default, which spreads a PD over the months before and after its horizon."""

from dataclasses import dataclass, replace

import numpy as np

from spillover.models.calibration import HIGHEST_PD

MONTHS = 60
CHUNK = 20_000


@dataclass(frozen=True)
class Hazard:
    """Month t has a hazard in proportion to `baseline[t] * risk ** -fading(t)`, scaled to give the PD at the horizon.

    `risk` is the PD's cumulative hazard over that of `typical_pd`. A risky firm's defaults therefore come early, and
    a safe one's late. Since `fading` rises with t and stays within 1, no month's cumulative PD falls as the PD rises.
    """

    horizon_months: int
    # For months 1, 2 and so on, to five years or to a horizon beyond that.
    baseline: list[float]
    typical_pd: float
    # `fading` goes from 0 in month 1 towards `fade`, and is 63% of the way after `fade_months` more.
    fade: float
    fade_months: float
    # Later months are extrapolated.
    observed_months: int
    # As `FollowUp.closing`.
    closing: str | None = None

    def by_month(self, pds: np.ndarray) -> np.ndarray:
        """Rows x months: the hazard, as minus the logarithm of the chance of getting through that month."""
        total = -np.log1p(-np.clip(pds, 1e-12, HIGHEST_PD))[:, None]
        fading = self.fade * -np.expm1(-np.arange(len(self.baseline)) / self.fade_months)
        shape = self.baseline * (total / -np.log1p(-self.typical_pd)) ** -fading
        return total * shape / shape[:, : self.horizon_months].sum(axis=1, keepdims=True)

    def curves(self, pds: np.ndarray, months: np.ndarray) -> np.ndarray:
        """Rows x `months` of cumulative PDs. A PD of 1 is that of a firm in default, and stays 1."""
        found = np.empty((len(pds), len(months)))
        for start in range(0, len(pds), CHUNK):
            own = pds[start : start + CHUNK, None]
            curve = -np.expm1(-self.by_month(own[:, 0]).cumsum(axis=1)[:, months - 1])
            # These bounds make the horizon exact, whatever the rounding.
            lowest = np.where((months >= self.horizon_months) | (own == 1), own, 0)
            highest = np.where((months <= self.horizon_months) | (own == 1), own, HIGHEST_PD)
            found[start : start + CHUNK] = curve.clip(lowest, highest)
        return found

    def at_level(self, typical_pd: float) -> "Hazard":
        """For recalibrated PDs. Otherwise a higher level would be taken for riskier firms, and would fade."""
        return replace(self, typical_pd=float(typical_pd))
