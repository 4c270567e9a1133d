"""A firm's figures from a feed whose rows are its accounts'."""

import numpy as np
import pandas as pd
from scipy import sparse

from spillover.data.lookup import SPAN, best_on_arrival
from spillover.data.tables import Columns
from spillover.features.days import add_months
from spillover.features.history.facts import arrivals, own
from spillover.features.rows import as_float32


def summed_statements(rows: pd.DataFrame, columns: Columns, lag: int) -> pd.DataFrame:
    """Like `current_statements`, of rows that also have the `account` that they were delivered under.

    `lag` is the days by which each `period` is later than the day that its row describes.
    """
    rows = arrivals(rows)
    # Unless the ids are declared to be accounts, a row under the firm's own id describes the whole firm.
    whole = (rows["account"] == rows["party"]) & (not columns.by_account)
    if not whole.all():
        sums = _sums(best_on_arrival(rows[~whole], ["party", "account"]), columns, lag)
        rows = pd.concat([rows[whole][list(sums)], sums], ignore_index=True) if whole.any() else sums
    return best_on_arrival(rows, ["party"]).drop(columns=["revised", "account"], errors="ignore")


def _sums(rows: pd.DataFrame, columns: Columns, lag: int) -> pd.DataFrame:
    """A row for each firm and day on which any of its accounts' rows arrived."""
    rows = rows.sort_values(["party", "account", "day"], ignore_index=True)
    party, account, day, period = (
        rows[name].to_numpy(np.int64) for name in ("party", "account", "day", "period")
    )
    _, first, arrives = np.unique(party * SPAN + day, return_index=True, return_inverse=True)
    # The sums are in order of firm and then of day, so one running maximum serves all firms.
    newest = np.full(len(first), -SPAN)
    np.maximum.at(newest, arrives, party * SPAN + period)
    newest = np.maximum.accumulate(newest)
    # An account is left out once the firm has a row of the day on which its own next one was due.
    # Counting from the day after makes a month-end's due at the next month-end.
    due = add_months(period - lag + 1, columns.account_months) - 1 + lag
    leaves = np.searchsorted(newest, party * SPAN + due)
    replaced = np.flatnonzero((party[1:] == party[:-1]) & (account[1:] == account[:-1]))
    leaves[replaced] = np.minimum(leaves[replaced], arrives[replaced + 1])
    lengths = (leaves - arrives).clip(0)
    starts = np.append(0, np.cumsum(lengths))
    counted = np.arange(starts[-1]) + np.repeat(arrives - starts[:-1], lengths)
    # Sums x rows. Every sum has its firm's newest row.
    members = sparse.csc_array((np.ones(len(counted)), counted, starts), (len(first), len(rows))).tocsr()
    sums = rows.loc[first, ["day", "party"]].reset_index(drop=True)
    figures = {
        own(name): (_earliest if name in columns.dates else _total)(members, rows[own(name)].to_numpy(float))
        for name in columns.numbers
    }
    texts = {own(name): _newest(members, rows[own(name)], period) for name in columns.categories}
    dates = {"period": newest - party[first] * SPAN, "revised": sums["day"]}
    made = pd.DataFrame(dict(sums.items()) | figures | texts | dates)
    return made[[*sums, *map(own, columns.features), *dates]]


def _total(members: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Blank only where every account's figure is."""
    known = ~np.isnan(values)
    return as_float32(np.where(members @ known > 0, members @ np.where(known, values, 0), np.nan))


def _earliest(members: sparse.csr_array, days: np.ndarray) -> np.ndarray:
    return as_float32(np.fmin.reduceat(days[members.indices], members.indptr[:-1]))


def _newest(members: sparse.csr_array, texts: pd.Series, periods: np.ndarray) -> pd.Series:
    """Of the newest row that has a text. Among rows of one day, the first in the alphabet."""
    codes, _ = pd.factorize(texts, sort=True)
    order = np.lexsort((-codes, periods, codes >= 0))
    best = np.maximum.reduceat(np.argsort(order)[members.indices], members.indptr[:-1])
    return texts.iloc[order[best]].reset_index(drop=True)
