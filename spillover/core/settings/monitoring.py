"""When the monitor raises an alert, and where it sends it."""

from typing import Self

from pydantic import Field, HttpUrl, model_validator

from spillover.core.settings.base import Section


class Monitoring(Section):
    significance: float = Field(
        0.005,
        gt=0,
        le=0.2,
        description="The chance of a false alarm that each family of tests shares, however many columns or grades "
        "it has.",
    )
    psi_warning: float = Field(
        0.10, gt=0, description="The PSI from which a change that is beyond chance gives a warning."
    )
    psi_alert: float = Field(0.25, gt=0, description="The PSI from which it gives an alert.")
    share_rise: float = Field(
        0.05,
        gt=0,
        lt=1,
        description="The rise that matters in the share of missing values, new categories, unlinked applicants or "
        "altered requests.",
    )
    volume_change: float = Field(
        0.2,
        gt=0,
        lt=1,
        description="The change that matters in a feed's rows, the payments' value or the churn of edges, beyond "
        "the past year's range.",
    )
    excess_defaults: float = Field(
        0.2, gt=0, description="The share by which defaults may exceed those that the PDs expect."
    )
    auc_fall: float = Field(0.05, gt=0, lt=0.5, description="The fall in AUC that matters.")

    fewest_applications: int = Field(50, ge=10, description="A month with fewer applications is not judged.")
    fewest_defaults: int = Field(20, ge=2, description="A back-test with fewer defaults is not judged.")
    webhook: HttpUrl | None = Field(
        None,
        description="The address to which alerts are posted. `SPILLOVER_WEBHOOK` wins over it, and keeps a secret "
        "address out of the file.",
    )

    @model_validator(mode="after")
    def _warns_first(self) -> Self:
        if self.psi_warning > self.psi_alert:
            raise ValueError(f"`psi_warning` must not be above `psi_alert`, which is {self.psi_alert}.")
        return self
