"""From when a book's feeds can be read. Before that their figures are missing, which is not the same as zero."""

from collections.abc import Iterable
from dataclasses import dataclass

from spillover.data.coverage import BookCoverage
from spillover.data.tables import MONEY_TABLES, Schema
from spillover.features.days import month_of, to_day


@dataclass(frozen=True)
class FirstMonths:
    """Each is the first month that is covered from its first day, or None without such a feed."""

    # Of payments between parties, whether they come as `payments` or as `transactions`.
    network: int | None = None
    cash: int | None = None
    tape: int | None = None

    @classmethod
    def of(cls, schema: Schema, coverage: BookCoverage | None, network: int | None) -> "FirstMonths":
        cash = [name for name in MONEY_TABLES if name in schema.tables][:1]
        return cls(network, first_month(coverage, cash), first_month(coverage, ["exposures"]))


def first_month(coverage: BookCoverage | None, tables: Iterable[str]) -> int | None:
    """The earliest of any of these tables."""
    feeds = [coverage.feeds[name] for name in tables if coverage and name in coverage.feeds]
    return min((int(month_of(to_day(feed.complete_from) - 1)) + 1 for feed in feeds), default=None)
