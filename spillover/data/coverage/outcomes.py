"""The days for which a book shows every default. A loan has a label only if its whole horizon lies within them."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import product

import numpy as np
import pandas as pd

from spillover.core.settings.target import Target
from spillover.data.coverage.cadence import last_real_day, month_start, to_date
from spillover.data.coverage.feeds import feed_coverage
from spillover.data.default_dates import default_dates
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Book, Timing

# A day's defaults count as reported after the wait within which this share of recent defaults were.
REPORTED_SHARE, RECENT_NEWS_DAYS, LONGEST_WAIT_DAYS = 0.95, 730, 365
# Defaults were not recorded in a span that should have this many, and has no more than this share of them.
EXPECTED_DEFAULTS, RECORDED_SHARE = 10, 0.05
# The log of how much likelier flags must be, had they been set before the last horizons ended, than otherwise.
YOUNG_FLAGS_EVIDENCE = 3


@dataclass(frozen=True)
class OutcomeCoverage:
    """Days on which defaults happened. Both ends count."""

    # None where defaults were recorded from the first loan on.
    complete_from: date | None = None
    # None for flags that were set after their horizons had ended. `date.min` where no default is known.
    complete_through: date | None = None
    # The last day up to which the book has the news of defaults that came by then. None for flags.
    news_through: date | None = None


def outcome_table(book: Book) -> str:
    return "defaults" if "defaults" in book.tables else "applications"


def stored_outcome_coverage(book: StoredBook, target: Target, as_of: date) -> OutcomeCoverage:
    if (key := (outcome_coverage, target.model_dump_json(), as_of)) not in book.memo:
        book.memo[key] = outcome_coverage(book.outcomes, target, as_of)
    return book.memo[key]


def outcome_coverage(book: Book, target: Target, as_of: date) -> OutcomeCoverage:
    if not book.dated:
        return OutcomeCoverage()
    book, horizon = book.outcomes.before(as_of), round(target.horizon_months * 365.25 / 12)
    if book.applications.empty:
        return OutcomeCoverage()
    timing = book.schema.timing_of(outcome_table(book))
    start, vouched = (
        day and date.fromisoformat(day) for day in (timing.complete_from, timing.complete_through)
    )
    if "default_date" not in book.tables[outcome_table(book)]:
        through = target.outcomes_through or vouched or _flags_through(book, horizon, as_of)
        return OutcomeCoverage(start or None, through)
    if derived := book.schema.tape_defaults:
        start = max(start or date.min, date.fromisoformat(str(derived.span.complete_from)))
        found = _tape_through(book, derived.span, vouched or date.max, as_of)
    else:
        found = _dates_through(book, np.datetime64(vouched) + timing.lag_days if vouched else None)
    if stated := target.outcomes_through:
        found = OutcomeCoverage(None, stated, stated)
    return replace(found, complete_from=start or _recorded_from(book, horizon))


def _tape_through(book: Book, span: Timing, vouched: date, as_of: date) -> OutcomeCoverage:
    """As far as the tape that had come by `as_of`, unless a `defaults` table beside it ends sooner or comes later."""
    lag = timedelta(days=span.lag_days)
    # Whole months only, so that a later tape that is hidden changes nothing.
    arrived = (as_of - lag).replace(day=1) - timedelta(days=1)
    last = min(date.fromisoformat(str(span.complete_through)), vouched, arrived)
    found = _dates_through(book, np.datetime64(last + lag))
    return replace(found, complete_through=min(last, found.complete_through or last))


def _dates_through(book: Book, vouched: np.datetime64 | None) -> OutcomeCoverage:
    """Up to the latest default or, where news of defaults comes late, the last day whose news has had time to."""
    table = book.tables[outcome_table(book)].dropna(subset="default_date")
    if "defaults" in book.tables:
        table = table.groupby(["firm_id", "default_date"], as_index=False)["date"].min()
    happened = _days(table["default_date"])
    learned = _days(table["date"]) if "defaults" in book.tables else happened
    if not len(table):
        return OutcomeCoverage(None, *[date.min if vouched is None else to_date(vouched)] * 2)
    applied = _days(book.applications["date"])
    latest, last_news = (
        _latest(days, applied) if vouched is None else vouched for days in (happened, learned)
    )
    waits = (learned - happened).astype(int)
    recent = (learned > last_news - RECENT_NEWS_DAYS) & (learned <= last_news)
    # Old defaults are stamped with the day on which a register was loaded, and are no guide to the wait.
    news = recent & (happened >= learned.min()) & (waits <= LONGEST_WAIT_DAYS)
    wait = int(np.quantile(waits[news], REPORTED_SHARE, method="lower")) if news.any() else 0
    return OutcomeCoverage(None, to_date(min(latest, last_news - wait)), to_date(last_news))


def _latest(days: np.ndarray, applied: np.ndarray) -> np.datetime64:
    """The last of these days, leaving out any that lies apart from the other defaults or from the whole book."""
    limit = min(last_real_day(np.sort(among)) for among in (days, np.append(days, applied)))
    return days[days <= limit].max(initial=days.min())


def _recorded_from(book: Book, horizon: int) -> date | None:
    """The month in which defaults begin, if the loans before it should have had many and have almost none.

    They are expected to default as soon and as often as the loans of the year after.
    """
    applied, defaulted = _days(book.applications["date"])[book.booked], default_dates(book)[book.booked]
    waits = np.where(np.isnat(defaulted), horizon + 1, (defaulted - applied).astype(int))
    bad_days = np.sort(defaulted[waits <= horizon])
    _, month_firsts = np.unique(bad_days.astype("datetime64[M]"), return_index=True)
    start, most_missing = None, 0.0
    for recorded in month_firsts[month_firsts <= RECORDED_SHARE * len(applied)]:
        first = bad_days[recorded]
        earlier = applied < first
        if earlier.all():
            break
        year_after = np.sort(waits[~earlier & (applied < applied[~earlier].min() + 365)])
        ages = np.minimum((first - applied[earlier]).astype(int), horizon + 1)
        expected = np.searchsorted(year_after, ages).sum() / len(year_after)
        missing = RECORDED_SHARE * expected - recorded
        if min(expected, (year_after <= horizon).sum()) >= EXPECTED_DEFAULTS and missing > most_missing:
            start, most_missing = to_date(month_start(first)), missing
    return start


def _flags_through(book: Book, horizon: int, as_of: date) -> date | None:
    """The end of the applications, if the flags look as though they were exported then.

    A flag has no date, so only the loans can show it: the younger they were, the fewer had yet defaulted.
    """
    feed = feed_coverage(Book({"applications": book.applications}, book.schema), as_of).feeds["applications"]
    loans = book.applications[book.booked]
    ages = (np.datetime64(feed.last_row) - _days(loans["date"])).astype(int)
    bad = (loans["default"] == 1).to_numpy()
    young, older = (ages >= 0) & (ages < horizon), (ages >= horizon) & (ages < horizon + 730)
    if not young.any():
        return None
    usual = bad[older].mean() if bad[older].any() else bad[young].mean()
    ages, bad = ages[young], bad[young]

    def likelihood(seen: np.ndarray, lowest: float, highest: float) -> float:
        """Its logarithm, had each loan shown this share of its risk, at the likeliest rate within the bounds."""
        chances = seen * np.clip(bad.sum() / seen.sum(), lowest, highest)
        return float(np.log(chances[bad]).sum() - chances.sum())

    # Finished loans may be a third safer than the older ones, or riskier by any amount.
    finished = likelihood(np.ones(len(ages)), usual * 2 / 3, 1)
    # The export came with the last loan or a little later, and defaults come evenly or late in a horizon.
    unfinished = max(
        likelihood(np.minimum((ages + 1) / horizon + later, 1) ** power, usual, usual * 3)
        for later, power in product((0, 0.25), (1, 2))
    )
    return feed.complete_through if unfinished - finished > YOUNG_FLAGS_EVIDENCE else None


def _days(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]")
