"""What counts as a loan, and as a default."""

from datetime import date
from typing import Self

from pydantic import Field, model_validator

from spillover.core.contracts import squashed
from spillover.core.settings.base import Section
from spillover.core.settings.table import Words


class Booked(Section):
    """Which applications became loans: those with one of these values in this column."""

    column: str = Field(min_length=1, description="The column that holds the decision.")
    values: Words = Field(min_length=1, description="Its values for an application that became a loan.")


class DefaultRule(Section):
    """When the tape shows a firm in default. The amounts are the ECB's thresholds for materiality."""

    days_past_due: int = Field(
        90,
        ge=0,
        le=3650,
        description="A firm with material arrears is in default above this many days past due.",
    )
    absolute: float = Field(
        500,
        ge=0,
        allow_inf_nan=False,
        description="Arrears are material above this amount, in the tape's currency.",
    )
    relative: float = Field(
        0.01, ge=0, lt=1, description="Material arrears are also above this share of the firm's balance."
    )
    probation_months: int = Field(3, ge=0, le=120, description="How many clean months cure a default.")
    statuses: Words = Field(
        (), description="Statuses that put a firm in default at once, such as a write-off."
    )


class Target(Section):
    horizon_months: int = Field(
        12, ge=1, le=360, description="For how many months after its date a default counts against a loan."
    )
    bad: Words = Field(
        (),
        description="The words or codes for a default, where the `default` column is not 1/0 or Yes/No. Case and "
        "spaces do not matter.",
    )
    good: Words = Field((), description="The words or codes for a good loan.")
    booked: Booked | None = Field(
        None, description="Which applications became loans. Without it, all of them did."
    )
    default: DefaultRule | None = Field(
        None,
        description="Finds defaults in the loan tape. The default amounts are the ECB's thresholds for materiality.",
    )
    outcomes_through: date | None = Field(
        None,
        description="The last day up to which default dates or flags are complete. It is inferred when absent.",
    )
    weight: str = Field(
        "",
        description="In a sampled book, the column that says how many of the population's applications each row "
        "stands for.",
    )

    @model_validator(mode="after")
    def _bad_is_not_good(self) -> Self:
        if both := set(map(squashed, self.bad)) & set(map(squashed, self.good)):
            raise ValueError(f"`{min(both)}` is in both `bad` and `good`.")
        return self
