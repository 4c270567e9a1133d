"""Days and months as integers counted from 1970, which NumPy sorts and compares fastest."""

from datetime import date
from typing import Any

import numpy as np

NEVER = 2**30
DAYS_IN_MONTH = 365.25 / 12


def to_days(dates: Any) -> np.ndarray:
    """A missing date is `NEVER`."""
    days = np.asarray(dates).astype("datetime64[D]")
    return np.where(np.isnat(days), NEVER, days.astype(np.int64))


def to_dates(days: np.ndarray) -> np.ndarray:
    """The inverse of `to_days`."""
    return np.where(days < NEVER, days.astype("datetime64[D]"), np.datetime64("NaT"))


def to_day(when: date) -> int:
    return int(to_days(np.datetime64(when)))


def month_of(days: Any) -> Any:
    return np.asarray(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def first_day(months: Any) -> Any:
    return np.asarray(months).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def add_months(days: np.ndarray, months: int | np.ndarray) -> np.ndarray:
    """The same day of a later month, or that month's last day when it is shorter."""
    month = month_of(days)
    return np.minimum(days - first_day(month) + first_day(month + months), first_day(month + months + 1) - 1)


def month_name(month: int) -> str:
    return str(np.datetime64(int(month), "M"))


def month_number(name: str) -> int:
    """The inverse of `month_name`."""
    return int(np.datetime64(name, "M").astype(np.int64))


def start_of(month: int) -> date:
    return date.fromisoformat(f"{month_name(month)}-01")


def day_name(day: int) -> str:
    return str(np.datetime64(int(day), "D"))
