"""What became of each application, and from when the lender knew it."""

from datetime import date

import numpy as np
import pandas as pd

from spillover.core.settings.target import Target
from spillover.data.coverage import OutcomeCoverage, outcome_coverage
from spillover.data.default_dates import default_dates
from spillover.data.tables import Book
from spillover.features.days import NEVER, add_months, month_of, to_day, to_days
from spillover.features.history.aliases import Aliases
from spillover.features.history.default_episodes import DefaultEpisodes
from spillover.features.keys import NO_KEY, text_keys

NOT_BOOKED = "not booked"
IN_DEFAULT = "the firm was known to be in default"
FOUND_IN_DEFAULT = "the firm was already in default, as the lender learned later"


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
    if has_default_dates(book):
        found = to_days(default_dates(book))
    else:
        ends = add_months(to_days(applications["date"]), horizon_months)
        found = np.where(applications["default"] == 1, ends, NEVER)
    return np.where(book.booked, found, NEVER)


def exclusions(book: Book) -> np.ndarray:
    """Why each application can have no outcome at all, or an empty string."""
    reasons = np.where(book.booked, "", NOT_BOOKED).astype(object)
    if "defaults" in book.tables:
        episodes, asked = (
            DefaultEpisodes.of(book, Aliases.of(book)),
            (firm_keys(book), to_days(book.applications["date"])),
        )
        reasons[(reasons == "") & episodes.known_in_default(*asked)] = IN_DEFAULT
        reasons[(reasons == "") & episodes.already_in_default(*asked)] = FOUND_IN_DEFAULT
    return reasons


def mature_outcomes(
    book: Book, target: Target, as_of: date, coverage: OutcomeCoverage | None = None
) -> np.ndarray:
    """1 for a default in [date, date + horizon], 0 for none, and NaN where excluded or not wholly covered.

    A month matures as one. Otherwise its early defaults would count before its good loans could.
    """
    applications, usable = book.applications, exclusions(book) == ""
    if not book.dated:
        return np.where(usable, applications["default"], np.nan)
    days = to_days(applications["date"])
    horizon_end = add_months(days, target.horizon_months)
    if has_default_dates(book):
        outcomes = (default_days(book, target.horizon_months) <= horizon_end).astype(float)
    else:
        outcomes = applications["default"].to_numpy()
    coverage = coverage or outcome_coverage(book, target, as_of)
    known_through = min(to_day(as_of) - 1, to_day(coverage.complete_through or as_of))
    month_end = pd.Series(horizon_end).groupby(month_of(days)).transform("max").to_numpy()
    covered = (days >= to_day(coverage.complete_from or date.min)) & (month_end <= known_through)
    return np.where(usable & covered, outcomes, np.nan)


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
