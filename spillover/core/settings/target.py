"""What counts as a loan, and as a default."""

from datetime import date
from typing import Self

from pydantic import Field, model_validator

from spillover.core.contracts import squashed
from spillover.core.settings.base import Section
from spillover.core.settings.tables import Words


class Booked(Section):
    """Which applications became loans: those with one of these values in this column."""

    column: str = Field(min_length=1)
    values: Words = Field(min_length=1)


class DefaultRule(Section):
    """When the tape shows a firm in default. The amounts are the ECB's thresholds for materiality."""

    days_past_due: int = Field(90, ge=0, le=3650)
    absolute: float = Field(500, ge=0, allow_inf_nan=False)
    relative: float = Field(0.01, ge=0, lt=1)
    probation_months: int = Field(3, ge=0, le=120)
    statuses: Words = ()


class Target(Section):
    horizon_months: int = Field(12, ge=1, le=360)
    bad: Words = ()
    good: Words = ()
    booked: Booked | None = None
    default: DefaultRule | None = None
    outcomes_through: date | None = None
    # In a sampled book, the column that says how many of the population's applications each row stands for.
    weight: str = ""

    @model_validator(mode="after")
    def _bad_is_not_good(self) -> Self:
        if both := set(map(squashed, self.bad)) & set(map(squashed, self.good)):
            raise ValueError(f"`{min(both)}` is in both `bad` and `good`.")
        return self
