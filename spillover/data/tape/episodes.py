"""Default episodes from days past due and statuses, by the rule under `[target.default]`."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import squashed
from spillover.core.settings.target import DefaultRule
from spillover.data.parties import firm_ids
from spillover.data.storage.tables import StoredBook, StoredTable
from spillover.data.tables import TEXT

COLUMNS = ("firm_id", "date", "balance", "arrears", "days_past_due", "status")
# The last working days of two months are at least this far apart, and at most this long before the month's end.
FEWEST_DAYS_APART, MOST_DAYS_EARLY = np.timedelta64(25, "D"), np.timedelta64(4, "D")


def tape_episodes(book: StoredBook, rule: DefaultRule) -> pd.DataFrame:
    """`firm_id`, `default_date` and `cure_date`, on the tape's own dates and so without its lag."""
    tape, aliases = book.tables["exposures"], book.load(["aliases"]).tables.get("aliases")
    lag = pd.Timedelta(days=book.schema.timing_of("exposures").lag_days)

    found, watched = [], pd.Series([], dtype=TEXT)
    for months in tape.batches():
        rows = tape.read(COLUMNS, months)
        rows["firm_id"] = firm_ids(rows["firm_id"], rows["date"], aliases)
        found.append(triggers(rows, rule, watched))
        watched = pd.concat([watched, found[-1]["firm_id"][found[-1]["by_status"]]]).drop_duplicates()
    dates = pd.concat(found, ignore_index=True)
    return episodes(dates.assign(date=dates["date"] - lag), month_ends(tape, lag), rule.probation_months)


def triggers(rows: pd.DataFrame, rule: DefaultRule, watched: pd.Series) -> pd.DataFrame:
    """`firm_id`, `date`, whether it `triggers` and whether `by_status`, for the `watched` firms and any that may.

    `rows` has all the rows of its dates.
    """
    never = pd.Series(False, rows.index)
    marked = has_status(rows["status"], rule.statuses) if "status" in rows else never
    late = rows["days_past_due"] > rule.days_past_due if "days_past_due" in rows else never
    # Without arrears, the most that can be overdue is the balance.
    rows = rows.assign(marked=marked, late=late, arrears=rows.get("arrears", rows["balance"]))
    wanted = pa.array(pd.concat([watched, rows["firm_id"][marked | late]]).unique())
    rows = rows[np.asarray(pc.is_in(pa.array(rows["firm_id"]), wanted))]
    firms = rows.groupby(["firm_id", "date"])[["marked", "late", "arrears", "balance"]].sum()
    # Rounding keeps the error of a sum from deciding an amount that lies on a threshold.
    over = firms["arrears"] - np.maximum(rule.absolute, rule.relative * firms["balance"])
    by_status = firms["marked"] > 0
    met = by_status | ((firms["late"] > 0) & (over.round(6) > 0))
    return pd.DataFrame({"triggers": met, "by_status": by_status}).reset_index()


def episodes(dates: pd.DataFrame, ends: np.ndarray, probation_months: int) -> pd.DataFrame:
    """From what `triggers` gives, and the month-ends. A trigger before the firm's cure starts no new episode.

    After a status, probation waits for the firm's next row, so one that is written off and leaves is not cured.
    """
    dates = dates.sort_values(["firm_id", "date"], ignore_index=True)
    rows = dates.assign(next=dates.groupby("firm_id")["date"].shift(-1))[dates["triggers"]]
    after = np.searchsorted(ends, rows["date"].to_numpy("datetime64[D]"), "right")
    back = np.searchsorted(ends.astype("datetime64[M]"), rows["next"].to_numpy("datetime64[M]"))
    cured_at = np.maximum(after, back * rows["by_status"].to_numpy()) + max(probation_months, 1) - 1
    cures = np.append(ends, np.datetime64("NaT"))[cured_at.clip(max=len(ends))]
    rows = rows.assign(cure_date=cures.astype("datetime64[ns]"))
    starts = ~rows["firm_id"].duplicated() | (rows["date"] > rows["cure_date"].shift())
    first, last = rows[starts], rows[starts.shift(-1, fill_value=True)]
    return pd.DataFrame(
        {
            "firm_id": first["firm_id"].astype(TEXT).array,
            "default_date": first["date"].to_numpy("datetime64[ns]"),
            "cure_date": last["cure_date"].to_numpy(),
        }
    )


def month_ends(tape: StoredTable, lag: pd.Timedelta) -> np.ndarray:
    """One day for each month that has rows: its first date if that is a whole month's tape, else its last day.

    Only earlier dates decide which, so that no later row moves a cure.
    """
    days, rows = (tape.daily.index - lag).to_numpy("datetime64[D]"), tape.daily.to_numpy()
    months, first = np.unique(days.astype("datetime64[M]"), return_index=True)
    apart = np.diff(days, prepend=days[0] - FEWEST_DAYS_APART)[first] >= FEWEST_DAYS_APART
    whole = 2 * rows[first] > np.append(0, np.add.reduceat(rows, first)[:-1])
    ends = np.where(apart & whole, days[first], (months + 1).astype("datetime64[D]") - 1)
    return ends[ends <= days[-1] + MOST_DAYS_EARLY]


def has_status(statuses: pd.Series, words: Collection[str]) -> pd.Series:
    """Case and gaps do not matter."""
    wanted = set(map(squashed, words))
    return statuses.isin([word for word in statuses.dropna().unique() if squashed(word) in wanted])
