"""How the live book is rated, and who is on its watchlist."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from spillover.core.settings.base import Section


def _off(given: Any) -> Any:
    if given is True:
        raise ValueError("Give a number, or false to turn the rule off.")
    return None if given is False else given


Off = BeforeValidator(_off)


class Portfolio(Section):
    lgd: float = Field(0.45, ge=0, le=1, description="The loss given default, where the tape has none.")
    reasons_up_to: int = Field(
        20_000,
        ge=0,
        description="In a book with more borrowers than this, only those on the watchlist get reasons.",
    )


class Watchlist(Section):
    grades_fallen: Annotated[int | None, Off] = Field(
        2,
        ge=1,
        description="A firm enters when it has fallen this many grades. `false` turns this or any other rule off.",
    )
    pd: Annotated[float | None, Off] = Field(0.16, gt=0, lt=1, description="A firm enters from this PD.")
    days_past_due: Annotated[int | None, Off] = Field(
        30, ge=1, description="A firm enters from this many days past due."
    )
    customer_share: Annotated[float | None, Off] = Field(
        0.2, gt=0, le=1, description="A firm enters when a customer with this share of its receipts defaults."
    )
    supplier_share: Annotated[float | None, Off] = Field(
        0.5, gt=0, le=1, description="A firm enters when a supplier with this share of its payments defaults."
    )
    related: bool = Field(True, description="A firm enters when a linked party or a sister firm defaults.")
    cured: bool = Field(True, description="A firm enters when it comes out of default.")
    recent_months: int = Field(
        3,
        ge=1,
        le=12,
        description="How far back a fall of grades is measured, and for how long another party's default is new.",
    )
    clear_months: int = Field(
        3, ge=1, le=60, description="A firm leaves once it has met no rule for this many months."
    )
    by: str | None = Field(
        None, description="A column of the book by which the list is split, such as the manager."
    )
    send_firms: int = Field(
        0,
        ge=0,
        le=1000,
        description="How many of the firms that have just entered are named to the webhook. It always gets the "
        "counts.",
    )
