"""What can be chosen about a simulated lender."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from spillover.core.errors import InputError

RANGES = {
    "firms": (50, 2_000_000),
    "months": (1, 240),
    "seed": (0, 2**63 - 1),
    "contagion": (0, 3),
    "extra_features": (0, 500),
    "loans_per_firm": (0, 12),
    "payments_per_firm": (1, 200),
}
# The book is built in memory, at about 16 bytes a cell.
MOST_CELLS = 1_000_000_000


@dataclass(frozen=True)
class Scenario:
    # How many trade at any one time. Newcomers replace those that fail or leave.
    firms: int = 4000
    months: int = 48
    seed: int = 0
    start: date = date(2018, 1, 1)
    # Scales every network effect. At 0, a firm's neighbours say nothing about it.
    contagion: float = 1.0
    # The downturn's first month, counted from 0 or, if negative, from the end. It lasts to the end.
    downturn_month: int | None = -3
    # Further application columns, beside the book's 25 features.
    extra_features: int = 0
    # Both are per year. Loans are those after a firm's first.
    loans_per_firm: float = 1.2
    payments_per_firm: float = 21.0
    # Declined applications, a table of defaults, restatements, account numbers and owners declared on the form.
    bank: bool = False
    # A bank's register of owners as the last day's extract, with no history.
    undated_links: bool = False
    # A bank's loan tape, transactions and balances, in place of its tables of defaults and payments.
    core_banking: bool = False
    # The month in which one large customer fails, counted as `downturn_month` is. What follows is left to chance.
    failure_month: int | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"`{name}` must be from {low:,} to {high:,}, and is {value:,}.")
        if self.start.day != 1 or not 1950 <= self.start.year <= 2100:
            raise InputError(f"`start` must be a month's first day from 1950 to 2100, and is {self.start}.")
        if self.downturn_month is not None and self.downturn_month >= self.months:
            raise InputError(
                f"`downturn_month` counts from 0, so it must be under {self.months}, "
                f"and is {self.downturn_month}."
            )
        if self.failure_month is not None and not -self.months <= self.failure_month < self.months:
            raise InputError(
                f"`failure_month` is {self.failure_month}, and the book has {self.months} months."
            )
        if self.undated_links and not self.bank:
            raise InputError("Undated links are part of a bank's book. Add --bank.")
        if self.core_banking and not self.bank:
            raise InputError("A core banking export is part of a bank's book. Set `bank` too.")
        if self.cells > MOST_CELLS:
            raise InputError(
                f"This book would have about {self.cells:,} cells, and the limit is {MOST_CELLS:,}. "
                "Ask for fewer firms, months, payments or features."
            )

    @property
    def cells(self) -> int:
        """Roughly how many values the book's tables hold. A core banking export is never in memory whole."""
        years = self.months / 12
        loans = (1 + self.loans_per_firm * years) * (14 + self.extra_features)
        return round(self.firms * (loans + (1 + 4 * years) * 18 + self.payments_per_firm * years * 4))

    @property
    def last_day(self) -> date:
        return date.fromisoformat(str(self.first_day(self.months) - 1))

    def first_day(self, month: int) -> np.datetime64:
        return (np.datetime64(self.start, "M") + month).astype("datetime64[D]")

    def in_downturn(self, month: int) -> bool:
        if self.downturn_month is None:
            return False
        return month >= self.downturn_month + (self.months if self.downturn_month < 0 else 0)
