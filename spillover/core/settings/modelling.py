"""How the book is split, and which models are trained."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from spillover.core.settings.base import Section


class Split(Section):
    validation_from: date | None = None
    test_from: date | None = None
    gap_months: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.validation_from and not self.test_from:
            raise ValueError("`validation_from` needs `test_from` too.")
        if self.validation_from and self.test_from and self.validation_from >= self.test_from:
            raise ValueError("`validation_from` must be before `test_from`.")
        return self


class Training(Section):
    candidates: tuple[str, ...] = ()
    seed: int = Field(0, ge=0, lt=2**31)
    # `auto` is a GPU where there is one.
    device: Literal["auto", "cpu", "cuda"] = "auto"
    # A PD at or above which `compare` predicts a default. Without it, validation chooses one.
    cutoff: float | None = Field(None, gt=0, lt=1)


class Benchmark(Section):
    """The score that the lender uses today, which a model is compared with and never reads."""

    column: str = Field(min_length=1)
    # It has no default, since a score read the wrong way round would flatter any model.
    higher_is: Literal["safer", "riskier"]


# Each model checks its own options.
ModelOptions = dict[str, dict[str, Any]]
