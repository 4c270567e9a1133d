"""When the monitor raises an alert, and where it sends it."""

from typing import Self

from pydantic import Field, HttpUrl, model_validator

from spillover.core.settings.base import Section


class Monitoring(Section):
    # A change must be both too large for chance and large enough to matter.
    # Each family of tests shares this chance of a false alarm, however many columns or grades it has.
    significance: float = Field(0.005, gt=0, le=0.2)
    psi_warning: float = Field(0.10, gt=0)
    psi_alert: float = Field(0.25, gt=0)
    # The rise that matters in the share of missing values, new categories, unlinked applicants or altered requests.
    share_rise: float = Field(0.05, gt=0, lt=1)
    # The change that matters in a feed's rows, the payments' value or edge churn, beyond the past year's range.
    volume_change: float = Field(0.2, gt=0, lt=1)
    # The share by which defaults may exceed those that the PDs expect.
    excess_defaults: float = Field(0.2, gt=0)
    auc_fall: float = Field(0.05, gt=0, lt=0.5)

    fewest_applications: int = Field(50, ge=10)
    fewest_defaults: int = Field(20, ge=2)
    # SPILLOVER_WEBHOOK wins over this, and keeps a secret address out of the file.
    webhook: HttpUrl | None = None

    @model_validator(mode="after")
    def _warns_first(self) -> Self:
        if self.psi_warning > self.psi_alert:
            raise ValueError(f"`psi_warning` must not be above `psi_alert`, which is {self.psi_alert}.")
        return self
