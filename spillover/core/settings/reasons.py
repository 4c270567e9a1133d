"""What applicants are told, and what they may be asked to change."""

from typing import Literal, Self

from pydantic import Field, model_validator

from spillover.core.settings.base import Section
from spillover.core.settings.table import Words


class ReasonSettings(Section):
    language: str = Field(
        "en", min_length=1, description="The language of reasons, unless another is asked for."
    )
    withhold: Words = Field((), description="Globs over the codes that applicants get a general reason for.")
    disclose: Words = Field(
        (), description="Globs over the codes that applicants get, although withheld by default."
    )


class Changeable(Section):
    direction: Literal["up", "down", "either"] = Field(
        "either", description="The way in which it may change. Among `values`, up is later in the list."
    )
    values: tuple[float, ...] | tuple[str, ...] = Field(
        (), description="The values that it may take, in place of `step` and the limits."
    )
    step: float | None = Field(None, gt=0, description="A new value is a multiple of this.")
    min: float | None = Field(None, description="The lowest new value.")
    max: float | None = Field(None, description="The highest new value.")
    within: float | None = Field(
        None, gt=0, description="The largest change, as a share of the applicant's value."
    )
    weight: float = Field(1, gt=0, description="How much a change counts, beside those of other columns.")

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.values:
            if (self.step, self.min, self.max, self.within) != (None,) * 4:
                raise ValueError("give either `values`, or `step` with its limits.")
            if len(set(self.values)) < len(self.values):
                raise ValueError("`values` lists a value twice.")
            return self
        if self.step is None:
            raise ValueError("give the `values` that it may take, or a `step` with its limits.")
        for limit, opposite in (("min", "up"), ("max", "down")):
            if self.direction != opposite and getattr(self, limit) is None and self.within is None:
                raise ValueError(f'give `{limit}` or `within`, or set `direction = "{opposite}"`.')
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`.")
        return self
