"""The days for which each dated table is complete: as the lender declares, or as its rows show."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import numpy as np
import pandas as pd

from spillover.data.coverage.cadence import (
    HOLIDAY_DAYS,
    Cadence,
    first_real_day,
    last_real_day,
    month_end,
    month_start,
    to_date,
)
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Book, Timing

# The default dates among the applications. They show how far a book reaches after its last loan.
_DEFAULT_DATES = "applications.default_date"


@dataclass(frozen=True)
class Coverage:
    """Both ends count, and are days on which rows were learned, so `lag_days` has been added."""

    complete_from: date
    complete_through: date
    # What `complete_through` rests on. A sparse feed is taken to reach as far as the book does.
    basis: Literal["declared", "steady", "sparse"]
    # The day of its last row, strays aside.
    last_row: date


@dataclass(frozen=True)
class BookCoverage:
    # Static tables and those with no row before the as-of date have none.
    feeds: dict[str, Coverage]
    # The last day for which anything was delivered. None in a book with no dates.
    reach: date | None

    @property
    def waits_for(self) -> list[str]:
        """The feeds that hold the snapshot at an earlier month than the rest of the book would allow.

        Applications never do, since a lender may pause its lending or export only its older loans.
        """
        return [
            name
            for name, feed in sorted(self.feeds.items(), key=lambda item: item[1].complete_through)
            if name != "applications"
            and feed.basis != "sparse"
            and _next_month(feed.complete_through) < _next_month(self.reach)
        ]

    @property
    def snapshot_month(self) -> date | None:
        """The first day of the latest month whose snapshot lacks nothing."""
        if self.reach is None:
            return None
        return _next_month(min([self.reach, *(self.feeds[name].complete_through for name in self.waits_for)]))


def feed_coverage(book: Book | StoredBook, as_of: date) -> BookCoverage:
    """Rows of `as_of` or later play no part, and no feed is complete past the day before it."""
    limit = np.datetime64(as_of, "D") - 1
    daily = {name: rows for name, rows in book.daily().items() if not book.schema.of(name).static}
    timings = {name: book.schema.timing_of(name) for name in daily}
    if "applications" in daily and "default_date" in (loans := book.outcomes.applications):
        daily[_DEFAULT_DATES] = loans["default_date"].value_counts().sort_index()
        timings[_DEFAULT_DATES] = timings["applications"]
    visible = {name: rows[rows.index < pd.Timestamp(as_of)] for name, rows in daily.items()}
    feeds = {name: (Cadence(rows), timings[name]) for name, rows in visible.items() if len(rows)}
    if not feeds:
        return BookCoverage({}, None)
    reach = _reach(list(feeds.values()), limit)
    feeds.pop(_DEFAULT_DATES, None)
    return BookCoverage({name: _coverage(name, *feed, reach) for name, feed in feeds.items()}, to_date(reach))


def _reach(feeds: list[tuple[Cadence, Timing]], limit: np.datetime64) -> np.datetime64:
    """The last day for which the lender delivered anything. A lag moves a row's date, but not its delivery."""
    vouched, inferred = [], []
    for cadence, timing in feeds:
        if timing.complete_through and (day := np.datetime64(timing.complete_through)) <= limit:
            vouched.append(day)
        else:
            inferred.append((cadence, timing.lag_days))
    if not inferred:
        return max(vouched)
    last = last_real_day(np.sort(np.concatenate([of.last_days(of.last) - lag for of, lag in inferred])))
    if vouched and max(vouched) >= last:
        return max(vouched)
    # The rest of the month counts too, unless a feed that was still running would have had rows in it.
    end = min(month_end(last), limit)
    holidays = HOLIDAY_DAYS if end == month_end(last) else 0
    running = [cadence for cadence, _ in inferred if not cadence.overdue(last)]
    return last if any(cadence.overdue(end, holidays) for cadence in running) else end


def _coverage(table: str, cadence: Cadence, timing: Timing, reach: np.datetime64) -> Coverage:
    lag = timing.lag_days
    start = month_start(first := first_real_day(cadence.first_days()))
    # Accounts move every week, so a later first line means a part of a month, whose totals would be too low.
    if table == "transactions" and first - start >= HOLIDAY_DAYS:
        start = first
    if timing.complete_from:
        start = np.datetime64(timing.complete_from) + lag
    if timing.complete_through:
        through = min(np.datetime64(timing.complete_through) + lag, reach)
    else:
        through = _before_silence(cadence) if cadence.overdue(reach) else reach
    last_days = cadence.last_days(min(cadence.last, reach + lag))
    return Coverage(
        to_date(start),
        to_date(min(through, reach)),
        "declared" if timing.complete_through else "steady" if cadence.steady else "sparse",
        to_date(last_days[-1] if len(last_days) else cadence.last),
    )


def _before_silence(cadence: Cadence) -> np.datetime64:
    """How far a feed that has stopped is complete. A steady one's quiet season is not part of what is missing."""
    through, end = cadence.last, month_end(cadence.last)
    while (
        not cadence.overdue(end) and (cadence.steady or through == cadence.last) and end < cadence.last + 365
    ):
        through, end = end, month_end(end + 1)
    return through


def _next_month(complete_through: Any) -> date:
    """The first day of the month that holds the first day that is not complete."""
    return (pd.Timestamp(complete_through) + pd.Timedelta(days=1)).replace(day=1).date()
