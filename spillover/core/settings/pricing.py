"""What a loan earns, for the profit at a cut-off."""

from pydantic import Field

from spillover.core.settings.base import Section


class Pricing(Section):
    margin: float = Field(
        0.04,
        ge=0,
        le=1,
        description="What a good loan earns a year, as a share of its amount: after funding and running costs, "
        "and before credit losses.",
    )
