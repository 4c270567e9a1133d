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
    # The loss given default where the tape has none.
    lgd: float = Field(0.45, ge=0, le=1)
    # In a book with more borrowers than this, only those on the watchlist get reasons.
    reasons_up_to: int = Field(20_000, ge=0)


class Watchlist(Section):
    # The entry rules. `false` turns one off.
    grades_fallen: Annotated[int | None, Off] = Field(2, ge=1)
    pd: Annotated[float | None, Off] = Field(0.16, gt=0, lt=1)
    days_past_due: Annotated[int | None, Off] = Field(30, ge=1)
    # The share of a firm's receipts, or of its payments, that makes a party in default a large one.
    customer_share: Annotated[float | None, Off] = Field(0.2, gt=0, le=1)
    supplier_share: Annotated[float | None, Off] = Field(0.5, gt=0, le=1)
    related: bool = True
    cured: bool = True
    # How far back a fall of grades is measured, and for how long another party's default is new.
    recent_months: int = Field(3, ge=1, le=12)
    # A firm leaves once it has met no rule for this long.
    clear_months: int = Field(3, ge=1, le=60)
    # A column of the book by which the list is split, such as the manager.
    by: str | None = None
    # How many of the firms that have just entered are named to the webhook. It always gets the counts.
    send_firms: int = Field(0, ge=0, le=1000)
