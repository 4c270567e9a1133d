"""What became of each application, and from when the lender knew it."""

from datetime import date

import numpy as np
import pandas as pd

from spillover.core.settings.tables import Target
from spillover.data.tables import Book
from spillover.features.days import NEVER, add_months, month_of, to_day, to_days
from spillover.features.history.aliases import Aliases
from spillover.features.history.default_episodes import DefaultEpisodes
from spillover.features.keys import NO_KEY, text_keys

# All that outcomes depend on.
OUTCOME_TABLES = ("applications", "defaults", "aliases")
NOT_BOOKED = "not booked"
IN_DEFAULT = "the firm was known to be in default"
FOUND_IN_DEFAULT = "the firm was already in default, as the lender learned later"
# A day's defaults count as reported after the wait within which this share of recent defaults were.
REPORTED_SHARE, RECENT_NEWS_DAYS, LONGEST_WAIT_DAYS = 0.95, 730, 365


def firm_keys(book: Book) -> np.ndarray:
    """Each application's firm, through every alias in the book."""
    applications = book.applications
    if "firm_id" not in applications:
        return np.full(len(applications), NO_KEY)
    days = to_days(applications["date"]) if book.dated else np.full(len(applications), NEVER)
    return Aliases.of(book).owners(text_keys(applications["firm_id"]), days)[0]


def has_default_dates(book: Book) -> bool:
    return "defaults" in book.tables or "default_date" in book.applications


def default_days(book: Book, horizon_months: int) -> np.ndarray:
    """The day of each booked application's default, or `NEVER`. A flag counts from the end of its horizon."""
    applications = book.applications
    days = to_days(applications["date"])
    if "defaults" in book.tables:
        found = DefaultEpisodes.of(book, Aliases.of(book)).next_default(firm_keys(book), days)
    elif "default_date" in applications:
        found = to_days(applications["default_date"])
    else:
        found = np.where(applications["default"] == 1, add_months(days, horizon_months), NEVER)
    return np.where(_booked(book), found, NEVER)


def exclusions(book: Book) -> np.ndarray:
    """Why each application can have no outcome at all, or an empty string."""
    reasons = np.where(_booked(book), "", NOT_BOOKED).astype(object)
    if "defaults" in book.tables:
        episodes, asked = (
            DefaultEpisodes.of(book, Aliases.of(book)),
            (firm_keys(book), to_days(book.applications["date"])),
        )
        reasons[(reasons == "") & episodes.known_in_default(*asked)] = IN_DEFAULT
        reasons[(reasons == "") & episodes.already_in_default(*asked)] = FOUND_IN_DEFAULT
    return reasons


def mature_outcomes(book: Book, target: Target, as_of: date) -> np.ndarray:
    """1 for a default in [date, date + horizon], 0 for none, and NaN while unknown, immature or excluded.

    A month matures as one. Otherwise its early defaults would count before its good loans could.
    """
    applications, usable = book.applications, exclusions(book) == ""
    if not book.dated:
        return np.where(usable, applications["default"], np.nan)
    days = to_days(applications["date"])
    horizon_end = add_months(days, target.horizon_months)
    known_through = to_day(as_of) - 1
    if has_default_dates(book):
        stated = target.outcomes_through
        known_through = min(known_through, to_day(stated) if stated else _reported_through(book, as_of))
        outcomes = (default_days(book, target.horizon_months) <= horizon_end).astype(float)
    else:
        outcomes = applications["default"].to_numpy()
    month_end = pd.Series(horizon_end).groupby(month_of(days)).transform("max").to_numpy()
    return np.where(usable & (month_end <= known_through), outcomes, np.nan)


def _reported_through(book: Book, as_of: date) -> int:
    """The latest default date or, where news of defaults comes late, the last day whose news has had time to."""
    table = book.tables.get("defaults", book.applications)
    happened = to_days(table["default_date"])
    latest = int(happened[happened < to_day(as_of)].max(initial=-NEVER))
    if "defaults" not in book.tables:
        return latest
    first = table.groupby(["firm_id", "default_date"], as_index=False)["date"].min()
    learned, happened = to_days(first["date"]), to_days(first["default_date"])
    last_news = learned[learned < to_day(as_of)].max(initial=-NEVER)
    recent = (learned > last_news - RECENT_NEWS_DAYS) & (learned <= last_news)
    # Old defaults are stamped with the day on which a register was loaded, and are no guide to the wait.
    news = recent & (happened >= learned.min(initial=NEVER)) & (learned - happened <= LONGEST_WAIT_DAYS)
    if not news.any():
        return latest
    return min(
        latest, int(last_news - np.quantile((learned - happened)[news], REPORTED_SHARE, method="lower"))
    )


def shares_a_default(book: Book, horizon_months: int, outcomes: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Marks the other applications whose default also labels a `fitted` one of the same firm.

    A flag has no date, so two flags are taken for one default when their horizons overlap.
    """
    firms = firm_keys(book)
    bad = (outcomes == 1) & (firms != NO_KEY)
    if not book.dated:
        return bad & ~fitted & np.isin(firms, firms[bad & fitted])
    defaulted = default_days(book, horizon_months)
    last = pd.Series(np.where(bad & fitted, defaulted, -NEVER)).groupby(firms).transform("max").to_numpy()
    return (
        bad
        & ~fitted
        & (last >= (defaulted if has_default_dates(book) else to_days(book.applications["date"])))
    )


def _booked(book: Book) -> np.ndarray:
    applications = book.applications
    return (
        (applications["booked"] == 1).to_numpy()
        if "booked" in applications
        else np.ones(len(applications), bool)
    )
