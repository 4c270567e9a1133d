"""What became of each application, and from when the lender knew it."""

from datetime import date

import numpy as np
import pandas as pd

from book.settings.tables import Target
from book.tables import Book
from features.days import NEVER, add_months, month_of, to_day, to_days


def default_days(book: Book, horizon_months: int) -> np.ndarray:
    """The day on which each application's default became known, or `NEVER`."""
    applications = book.applications
    if "default_date" in applications:
        return to_days(applications["default_date"])
    horizon_end = add_months(to_days(applications["date"]), horizon_months)
    return np.where(applications["default"] == 1, horizon_end, NEVER)


def mature_outcomes(book: Book, target: Target, as_of: date) -> np.ndarray:
    """1 for a default in [date, date + horizon], 0 for none, and NaN while unknown or immature.

    A month matures as one. Otherwise its early defaults would count before its good loans could.
    """
    applications = book.applications
    if not book.dated:
        return applications["default"].to_numpy()
    days = to_days(applications["date"])
    horizon_end = add_months(days, target.horizon_months)
    known_through = to_day(as_of) - 1
    if "default_date" in applications:
        defaulted = to_days(applications["default_date"])
        latest = defaulted[defaulted <= known_through].max(initial=-NEVER)
        known_through = min(
            known_through, to_day(target.outcomes_through) if target.outcomes_through else latest
        )
        outcomes = (defaulted <= horizon_end).astype(float)
    else:
        outcomes = applications["default"].to_numpy()
    month_end = pd.Series(horizon_end).groupby(month_of(days)).transform("max").to_numpy()
    return np.where(month_end <= known_through, outcomes, np.nan)
