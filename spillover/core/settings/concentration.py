"""What connects borrowers into a group."""

from pydantic import Field

from spillover.core.settings.base import Section


class Concentration(Section):
    relations: list[str] | None = Field(
        None,
        description="The relations of `links` that mean ownership or control. Without it, all of them do.",
    )
    owner_share: float = Field(
        0.25,
        gt=0,
        le=1,
        description="The part of a firm's links in one relation, by weight, that makes a party its owner.",
    )
    most_firms: int = Field(
        25,
        ge=2,
        description="A party with links to more firms than this is taken for a nominee, and connects none.",
    )
    customer_share: float = Field(
        0.5, gt=0, le=1, description="The part of a firm's receipts that makes it depend on a customer."
    )
