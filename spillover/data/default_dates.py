"""Which default, if any, follows each application. Labels, coverage and the leak checks all ask here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.data.lookup import Timeline
from spillover.data.parties import firm_ids
from spillover.data.tables import Book


def default_dates(book: Book) -> np.ndarray:
    """As `datetime64[D]`, with NaT for none: the loan's own, or its firm's first on or after the application's day."""
    applications = book.applications
    if (defaults := book.tables.get("defaults")) is None:
        return applications["default_date"].to_numpy("datetime64[D]")
    days = applications["date"], defaults["default_date"]
    applicants, defaulters = (
        pa.array(firm_ids(rows["firm_id"], dates, book.tables.get("aliases"), hindsight=True))
        for rows, dates in zip((applications, defaults), days, strict=True)
    )
    applied, happened = (dates.to_numpy("datetime64[D]") for dates in days)
    asked, firms = (pc.index_in(ids, defaulters).fill_null(-1).to_numpy() for ids in (applicants, defaulters))
    at = Timeline(firms, -happened.astype(int)).latest(asked, -applied.astype(int))
    return np.append(happened, np.datetime64("NaT"))[at]
