"""How often a feed's rows come, and so whether a silence means that rows are missing.

Days are `datetime64[D]` and months `datetime64[M]`. A span (after, until] leaves out its first day.
"""

from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

# A feed is steady where this many months in a row each have this many rows. Chance would not empty such a
# month, and yearly cohorts or statements never count as steady.
STEADY_MONTHS, STEADY_ROWS = 3, 15
# A weekend and the holidays around it.
HOLIDAY_DAYS = 7
# A feed with a year of history may pause for only this much longer than it did in that year.
EXTRA_HOLIDAY_DAYS = 3
# A feed comes in batches if its usual rows fall on no more than this many days of the month.
BATCH_DAYS = 15
# A span with less than this share of its usual rows has not been delivered. Its few rows are post-dated.
THIN_SHARE = 0.2
# Up to this many rows at one end of a table are mistyped, if the gap before them is wider than the span of
# the rows on its other side.
STRAY_ROWS, NEIGHBOURING_ROWS = 3, 20


def to_date(day: np.datetime64) -> date:
    return date.fromisoformat(str(day))


def month_of(day: np.datetime64) -> np.datetime64:
    return day.astype("datetime64[M]")


def month_start(day: np.datetime64) -> np.datetime64:
    return month_of(day).astype("datetime64[D]")


def month_end(day: np.datetime64) -> np.datetime64:
    return month_start(month_of(day) + 1) - 1


def last_real_day(days: np.ndarray) -> np.datetime64:
    """The last of these sorted days, leaving out stray rows such as one with a mistyped year."""
    return days[-1 - _strays(days[::-1][: STRAY_ROWS + NEIGHBOURING_ROWS + 1])]


def first_real_day(days: np.ndarray) -> np.datetime64:
    return days[_strays(days[: STRAY_ROWS + NEIGHBOURING_ROWS + 1])]


def _strays(inwards: np.ndarray) -> int:
    """How many of these days, which run from one end of a table towards its middle, lie apart from the rest."""
    distance = np.abs(inwards - inwards[0]).astype(int)
    for count in range(min(STRAY_ROWS, len(distance) - NEIGHBOURING_ROWS - 1), 0, -1):
        gap, span = (
            distance[count] - distance[count - 1],
            distance[count + NEIGHBOURING_ROWS] - distance[count],
        )
        if gap > max(span, HOLIDAY_DAYS):
            return count
    return 0


class Cadence:
    """One feed's rows by day. It keeps only counts, so its size does not depend on the table's."""

    def __init__(self, daily: pd.Series) -> None:
        """`daily` has the rows on each day that has any, in order of day. There is at least one."""
        days = daily.index.to_numpy("datetime64[D]")
        self._days = np.arange(month_start(days[0]), month_end(days[-1]) + 1)
        starts = np.searchsorted(days, np.append(self._days, self._days[-1] + 1))
        self._totals = np.append(0, daily.to_numpy().cumsum())[starts]
        self._daily = np.diff(self._totals)
        # The last month that is not thin beside the ones before it. Those set what is usual.
        monthly = pd.Series(self._daily).groupby(self._days.astype("datetime64[M]").astype(int)).sum()
        monthly = monthly[monthly > 0]
        thin = monthly < THIN_SHARE * monthly.shift().rolling(2 * STEADY_MONTHS, min_periods=1).median()
        self._month = np.datetime64(int(monthly.index[~thin][-1]), "M")
        usual = [month_start(self._month - back) for back in range(1, STEADY_MONTHS + 1)]
        counts = [self.rows(start - 1, month_end(start)) for start in usual]
        self.steady = min(counts) >= STEADY_ROWS
        self._monthly_rows = float(np.median(counts)) if min(counts) else 0.0
        before = (self._days >= usual[-1]) & (self._days < month_start(self._month))
        by_day = np.bincount(_day_of_month(self._days[before]), self._daily[before], 31)
        self._by_day_of_month = by_day * self._monthly_rows / max(by_day.sum(), 1)

    def rows(self, after: np.datetime64, until: np.datetime64) -> int:
        low, high = self._totals[np.searchsorted(self._days, [after, until], side="right")]
        return int(max(high - low, 0))

    def first_days(self) -> np.ndarray:
        """The days of the first rows, enough for `first_real_day`."""
        return self._days_of_rows(np.arange(min(self._totals[-1], STRAY_ROWS + NEIGHBOURING_ROWS + 1)))

    def last_days(self, until: np.datetime64) -> np.ndarray:
        """The days of the last rows up to a day, enough for `last_real_day`."""
        count = self.rows(self._days[0] - 1, until)
        return self._days_of_rows(np.arange(max(count - STRAY_ROWS - NEIGHBOURING_ROWS - 1, 0), count))

    @cached_property
    def last(self) -> np.datetime64:
        """The day after which the feed has nothing, or only a trickle beside its usual rows."""
        recent = self._days >= month_start(self._month)
        days, rows = self._days[recent], self._daily[recent]
        surplus = np.cumsum(rows - THIN_SHARE * self._usual(days))
        return days[np.where(rows > 0, surplus, -np.inf).argmax()]

    def overdue(self, until: np.datetime64, holidays: int = HOLIDAY_DAYS) -> bool:
        """Whether neither chance, `holidays` nor the season explains how few rows there are in (last, until]."""
        until, holidays = min(until, self.last + 365), min(holidays, self._longest_holiday)
        if until <= self.last + holidays:
            return False
        days = np.arange(self.last + 1, until + 1)
        usual, rest_of_month = self._usual(days), days <= month_end(self.last)
        due = usual.sum()
        if np.count_nonzero(self._by_day_of_month) <= BATCH_DAYS:
            # A month that already has its usual rows lacks none: a batch may come earlier than it did before.
            lacking = self._monthly_rows - self.rows(month_start(self.last) - 1, self.last)
            lacking *= lacking >= THIN_SHARE * self._monthly_rows
            due = min(usual[rest_of_month].sum(), lacking) + usual[~rest_of_month].sum()
        if self._days[0] <= self.last - 365:
            # A quiet season comes every year. The factor leaves room for chance and growth.
            due = min(due, 2 * self.rows(self.last + holidays - 365, until - 365))
        return bool(due >= STEADY_ROWS and self.rows(self.last, until) < THIN_SHARE * due)

    @cached_property
    def _longest_holiday(self) -> int:
        """The longest silence that the feed's last year makes plausible."""
        if self._days[0] > self.last - 365:
            return HOLIDAY_DAYS
        active = self._days[(self._daily > 0) & (self._days > self.last - 365) & (self._days <= self.last)]
        return int(np.diff(active, prepend=self.last - 365).max().astype(int)) - 1 + EXTRA_HOLIDAY_DAYS

    def _usual(self, days: np.ndarray) -> np.ndarray:
        """The rows to expect on each day. A short month's last day takes those of the days that it lacks."""
        at, from_then_on = _day_of_month(days), np.cumsum(self._by_day_of_month[::-1])[::-1]
        return np.where(_day_of_month(days + 1) == 0, from_then_on[at], self._by_day_of_month[at])

    def _days_of_rows(self, positions: np.ndarray) -> np.ndarray:
        return self._days[np.searchsorted(self._totals, positions, side="right") - 1]


def _day_of_month(days: np.ndarray) -> np.ndarray:
    """Counted from 0."""
    return (days - days.astype("datetime64[M]")).astype(int)
