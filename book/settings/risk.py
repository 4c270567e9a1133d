"""The model risk team's policy: the rating scale and promotion."""

from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from book.settings.base import Section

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
