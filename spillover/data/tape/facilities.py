"""When each facility came onto the tape, and when it closed."""

import numpy as np
import pandas as pd

from spillover.core.contracts import bare
from spillover.data.reading import statuses
from spillover.data.storage.tables import StoredBook
from spillover.data.tape.episodes import has_status, month_ends

FACILITY = ["firm_id", "facility_id"]


def is_closed(rows: pd.DataFrame, closed: list[str]) -> np.ndarray:
    """Marks the rows whose status is one of `closed` or, without that setting, a usual word for it."""
    if "status" not in rows:
        return np.zeros(len(rows), bool)
    usual = [word for word in rows["status"].dropna().unique() if statuses.CLOSED.fullmatch(bare(word))]
    return has_status(rows["status"], closed or usual).to_numpy()


def facilities(book: StoredBook) -> pd.DataFrame:
    """Each one's `first_date`, `last_date`, last `balance` and `status`, and `close_date`.

    It closed when its status first said so or else at the first month-end without it, unless it came back.
    """
    tape, closed = book.tables["exposures"], book.schema.of("exposures").closed
    lag, found = pd.Timedelta(days=book.schema.timing_of("exposures").lag_days), list[pd.DataFrame]()
    for months in tape.batches():
        rows = tape.read([*FACILITY, "date", "balance", "status"], months)
        days = rows.pop("date") - lag
        rows = rows.assign(first_date=days, last_date=days, close_date=days.where(is_closed(rows, closed)))
        found = [_by_facility(pd.concat([*found, rows], ignore_index=True))]
    (rows,), ends = found, month_ends(tape, lag)
    after = np.searchsorted(
        ends.astype("datetime64[M]"), rows["last_date"].to_numpy("datetime64[M]"), "right"
    )
    gone = pd.Series(np.append(ends, np.datetime64("NaT"))[after].astype("datetime64[ns]"), rows.index)
    return rows.assign(close_date=rows["close_date"].fillna(gone)).sort_values(FACILITY, ignore_index=True)


def _by_facility(rows: pd.DataFrame) -> pd.DataFrame:
    """From rows in order of date. A facility that was open again has not closed before that."""
    facility = rows.groupby(FACILITY, sort=False).ngroup()
    last_open = rows["last_date"].where(rows["close_date"].isna()).groupby(facility).transform("max")
    closing = rows["close_date"].mask(rows["close_date"] <= last_open)
    return rows.assign(
        first_date=rows["first_date"].groupby(facility).transform("min"),
        close_date=closing.groupby(facility).transform("min"),
    )[~facility.duplicated(keep="last")]
