"""The model risk team's policy: the rating scale, promotion and the validation report's segments."""

from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from spillover.core.settings.base import Section

DEFAULT_GRADES = {"A": 0.005, "B": 0.015, "C": 0.04, "D": 0.08, "E": 0.16, "F": 0.32, "G": 1.0}


class Rating(Section):
    # Each grade's highest PD, best grade first.
    grades: dict[str, float] = Field(default_factory=DEFAULT_GRADES.copy)
    pd_floor: float = Field(0.0003, gt=0, lt=0.5)

    @model_validator(mode="after")
    def _rises_to_one(self) -> Self:
        bounds = [0.0, *self.grades.values()]
        if len(bounds) < 3 or bounds[-1] != 1 or any(low >= high for low, high in pairwise(bounds)):
            raise ValueError("`grades` needs two or more highest PDs that rise to 1, best grade first.")
        return self


class Promotion(Section):
    automatic: bool = False
    independent_approval: bool = Field(
        False, description="Nobody may approve a version that their own retrain or recalibration made."
    )
    # How much AUC a challenger may be short of the champion's, at the lower bound of the difference.
    auc_margin: float = Field(0.02, ge=0, le=0.5)
    confidence: float = Field(0.95, ge=0.5, lt=1)
    fewest_defaults: int = Field(30, ge=2)
    # The PD from which applications are declined. Without it, reports suppose that the riskiest tenth are.
    cutoff: float | None = Field(None, gt=0, lt=1)


class Segments(Section):
    """Columns of `applications` or `firms`. Without them, `size` and `sector` are found by their names."""

    size: str | None = None
    sector: str | None = None
    others: tuple[str, ...] = ()
