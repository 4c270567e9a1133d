"""How the book is split, and which models are trained."""

from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from spillover.core.settings.base import Section


class Split(Section):
    validation_from: date | None = Field(
        None, description="The first day of a fixed validation window. It needs `test_from`."
    )
    test_from: date | None = Field(None, description="The first day of a fixed test window.")
    gap_months: int = Field(
        0,
        ge=0,
        description="How many months are left out before the validation window, and before the test window.",
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.validation_from and not self.test_from:
            raise ValueError("`validation_from` needs `test_from` too.")
        if self.validation_from and self.test_from and self.validation_from >= self.test_from:
            raise ValueError("`validation_from` must be before `test_from`.")
        return self


class Training(Section):
    candidates: tuple[str, ...] = Field(
        (),
        description="The models that a retrain fits. Without it, they are `logistic`, `xgboost`, `xgboost-graph`, "
        "`fusion` and `ensemble`.",
    )
    seed: int = Field(0, ge=0, lt=2**31, description="The same book, settings and seed give the same model.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where models train. `auto` takes a GPU where there is one."
    )
    cutoff: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The PD from which `compare` predicts a default. Without it, the validation window chooses one.",
    )


class Benchmark(Section):
    """The score that the lender uses today, which a model is compared with and never reads."""

    column: str = Field(min_length=1, description="The column that holds the score.")
    higher_is: Literal["safer", "riskier"] = Field(
        description="Which way it runs. It must be given, since a score that is read backwards would flatter any "
        "model."
    )


# Each model checks its own options.
ModelOptions = dict[str, dict[str, Any]]
