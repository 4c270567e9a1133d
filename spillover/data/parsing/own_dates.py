"""Dates among the lender's own columns, such as a firm's founding, which models read as ages.

A book holds them as numbers: days from 1970.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from spillover.core.settings.table import TableSettings
from spillover.data.parsing import dates

# Beyond this share, dates that are later than their application are no typing errors.
MOST_LATER = 0.02
# With fewer different dates, an age only tells the time.
FEWEST_DATES = 10
EARLIEST, LATEST = np.datetime64("1800-01-01"), np.datetime64("2199-12-31")
# What spreadsheets and databases write for "no date".
PLACEHOLDERS = np.array(["1899-12-30", "1899-12-31", "1900-01-01"], "datetime64[D]")
# The law of many countries keeps a person's age out of credit decisions.
_BIRTH = re.compile("birth|(^|_)(dob|born)(_|$)|geburt|geboorte|naissance|nacimiento|nascita")


def as_numbers(days: np.ndarray) -> np.ndarray:
    """From `datetime64[D]`, with NaN for a blank or a placeholder."""
    real = (days >= EARLIEST) & (days <= LATEST) & ~np.isin(days, PLACEHOLDERS)
    return np.where(real, days.astype(np.int64), np.nan)


def as_dates(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype("datetime64[D]").astype("datetime64[ns]")


def read_days(pieces: Sequence[pa.Array], name: str, settings: TableSettings) -> np.ndarray:
    """For judging a column, before its faults are reported. What cannot be read is NaN."""
    missing = settings.missing_in(name)
    days = [
        dates.read_dates(of, dates.day_order(of, settings) or dates.DAY_FIRST, settings, missing)
        for of in pieces
    ]
    return as_numbers(np.concatenate(days))


def come_later(days: np.ndarray, known_on: np.ndarray, bad: np.ndarray | None = None) -> bool:
    """Whether the dates were written after their rows' days. Given outcomes, the few defaults count apart."""
    filled, later = ~np.isnan(days), days > known_on
    groups = [filled] if bad is None else [filled & bad, filled & ~bad]
    return any(later[group].sum() > MOST_LATER * group.sum() for group in groups)


def why_no_age(name: str, days: np.ndarray, known_on: np.ndarray | None) -> str | None:
    """Why a column of dates is left out, unless the lender allows it. An extract's rows have no `known_on`."""
    if _BIRTH.search(name):
        return "persons' dates of birth"
    if known_on is not None and come_later(days, known_on):
        return "dates that are later than their row's own"
    if known_on is not None and 2 * (days == known_on).sum() > (~np.isnan(days)).sum():
        return "dates that are mostly their row's own"
    return "only a few different dates" if len(np.unique(days[~np.isnan(days)])) < FEWEST_DATES else None
