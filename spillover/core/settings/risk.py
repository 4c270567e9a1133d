"""The model risk team's policy: the rating scale, promotion and the validation report's segments."""

from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from spillover.core.settings.base import Section

DEFAULT_GRADES = {"A": 0.005, "B": 0.015, "C": 0.04, "D": 0.08, "E": 0.16, "F": 0.32, "G": 1.0}


class Rating(Section):
    grades: dict[str, float] = Field(
        default_factory=DEFAULT_GRADES.copy, description="Each grade's highest PD, with the best grade first."
    )
    pd_floor: float = Field(0.0003, gt=0, lt=0.5, description="No PD is lower than this.")

    @model_validator(mode="after")
    def _rises_to_one(self) -> Self:
        bounds = [0.0, *self.grades.values()]
        if len(bounds) < 3 or bounds[-1] != 1 or any(low >= high for low, high in pairwise(bounds)):
            raise ValueError("`grades` needs two or more highest PDs that rise to 1, best grade first.")
        return self


class Promotion(Section):
    automatic: bool = Field(
        False, description="A challenger that passes the gate becomes champion with no approval."
    )
    independent_approval: bool = Field(
        False, description="Nobody may approve a version that their own retrain or recalibration made."
    )
    auc_margin: float = Field(
        0.02,
        ge=0,
        le=0.5,
        description="How far a challenger's AUC may be below the champion's, at the lower bound of the difference.",
    )
    confidence: float = Field(0.95, ge=0.5, lt=1, description="The confidence of the gate's one-sided tests.")
    fewest_defaults: int = Field(30, ge=2, description="The gate needs this many defaults to pass a version.")
    cutoff: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The PD from which you decline applications. Without it, reports suppose that the riskiest "
        "tenth are declined.",
    )


class Segments(Section):
    """Columns of `applications` or `firms`. Without them, `size` and `sector` are found by their names."""

    size: str | None = Field(
        None,
        description="The column of `applications` or `firms` that gives a firm's size. Without it, one is found by "
        "its name.",
    )
    sector: str | None = Field(
        None, description="The column that gives its sector. Without it, one is found by its name."
    )
    others: tuple[str, ...] = Field((), description="More columns by which results are broken down.")
