"""The past must not change between deliveries: a rewritten row carries hindsight into training."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd

from spillover.core.files import digest
from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.storage.tables import StoredTable

# The tables that say who is in default. Their old rows matter as much as their new ones.
LASTING = ("defaults", "exposures", "aliases")


def rewritten(
    delivery: DeliveredTable, accepted: StoredTable, ids_were_ours: bool, horizon_months: int, as_of: date
) -> Iterator[Finding]:
    """Compare with the same table of the last accepted book, on the columns that both read alike.

    Only the months that differ are read from it, one at a time.
    """
    rows, layout = delivery.stored.layout, accepted.layout
    if "date" not in rows or "date" not in layout or not accepted.size:
        return
    numbered = {"application_id"} if delivery.numbered or ids_were_ours else set()
    shared = [
        name
        for name in rows
        if name in layout and name not in numbered and rows[name].dtype == layout[name].dtype
    ]
    later = [name for name in delivery.contract.filled_later if name in shared]
    fixed = [name for name in shared if name not in later]
    daily, delivered = accepted.daily, delivery.stored.daily.index
    first, last = delivered[0].replace(day=1), delivered[-1]
    within = daily[first:last]
    if outside := int(daily.sum() - within.sum()):
        problem = f"it runs from {first:%Y-%m} to {last:%Y-%m-%d}, and the last book had {count(outside)} outside that."
        # An export for an earlier day rightly lacks what came from that day on.
        missed = daily.index[0] < first or ((daily.index > last) & (daily.index < pd.Timestamp(as_of))).any()
        stops = delivery.name in LASTING and bool(missed)
        yield Finding(
            delivery.name,
            "book_shorter",
            problem,
            "Check that no file was left out."
            + " Without those rows, firms in default may get ordinary PDs." * stops,
            "date",
            stops,
            key=f"book_shorter:{first:%Y-%m}:{outside}",
        )
    if within.empty:
        return
    known_until = dict.fromkeys(later, within.index[-1])
    if "default_date" in later and (defaulted := delivery.statistics["default_date"].days):
        # A book that was cut short has lost its latest defaults too.
        known_until["default_date"] = max(pd.Timestamp(max(defaulted)), last)
    lost, added, open_month = [], [np.zeros(0, int)], f"{within.index[-1]:%Y-%m}"
    for month in sorted({*accepted.months, *delivery.months}):
        if not f"{first:%Y-%m}" <= month <= open_month or accepted.months.get(
            month
        ) == delivery.stored.months.get(month):
            continue
        old, new = accepted.read(shared, [month]), delivery.stored.read(shared, [month])
        old = old[old["date"] <= last]
        settled = {name: _final(name, old, known_until[name], horizon_months) for name in later}
        if old[fixed].equals(new[fixed]) and not any(
            (old[name] != new[name])[settled[name]].any() for name in later
        ):
            continue
        gone = _absent(old[fixed], new[fixed])
        for name, kept in settled.items():
            gone[kept] |= _absent(old.loc[kept, [*fixed, name]], new[[*fixed, name]])
        lost += [old.loc[gone, shared]] if gone.any() else []
        if month < open_month and len(new):
            added.append(delivery.months[month].start + np.flatnonzero(_absent(new[fixed], old[fixed])))
    if lost:
        yield _changes(delivery, pd.concat(lost))
    # News of a default is often late, and without a date of its own it lands in a closed month.
    elif len(late := np.concatenate(added)) and delivery.name != "defaults":
        problem = f"{count(len(late))} added to months that the last accepted book had already closed."
        remedy = "Check that each is dated the day that you learned of it, or training will see it too early."
        yield Finding(delivery.name, "past_rows_added", problem, remedy, "date", False, delivery.cite(late))


def _final(name: str, earlier: pd.DataFrame, known_until: pd.Timestamp, horizon_months: int) -> np.ndarray:
    """Which earlier outcomes or end dates must stay as they were: not the blank ones, nor those yet to come."""
    if name == "booked":
        return (earlier[name] == 1).to_numpy()
    if name == "default":
        settled = earlier["date"] + pd.DateOffset(months=horizon_months) <= known_until
        return (settled & earlier[name].notna()).to_numpy()
    return (earlier[name] <= known_until).to_numpy()


def _absent(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Which rows have no counterpart among `others`. Each copy of a row needs its own."""
    mine, theirs = (pd.util.hash_pandas_object(table, index=False) for table in (rows, others))
    return (mine.groupby(mine).cumcount() >= mine.map(theirs.value_counts()).fillna(0)).to_numpy()


def _changes(delivery: DeliveredTable, lost: pd.DataFrame) -> Finding:
    """Show each lost row as it is now, if its key finds it, and otherwise as it was."""
    key, lost = delivery.contract.key_in(delivery), lost.reset_index(drop=True)
    now = np.full(len(lost), -1)
    if key and set(key) <= set(lost):
        now = pd.MultiIndex.from_frame(delivery.read(key)[key]).get_indexer(
            pd.MultiIndex.from_frame(lost[key])
        )
    old, new = lost[now >= 0].reset_index(drop=True), delivery.take(now[now >= 0])
    differing = {
        name: int(_differ(old[name], new[name], name in delivery.contract.filled_later).sum())
        for name in lost
    }
    columns = [name for name in sorted(differing, key=lambda name: -differing[name]) if differing[name]][:3]
    changed = delivery.cite(now[now >= 0], columns)
    for name in reversed(columns):
        changed.insert(changed.columns.get_loc(name) + 1, f"{name} before", old[name])
    gone = lost[now < 0][[name for name in delivery.contract.columns if name in lost]]
    gone = gone.assign(file=delivery.settings.source, row="(no longer there)")[["file", "row", *gone]]
    # The key names this very change, so that accepting it does not wave through the next one.
    change = digest(int(pd.util.hash_pandas_object(lost, index=False).sum()))[:8]
    return Finding(
        delivery.name,
        "past_rows_changed",
        f"{count(len(lost))} of the last accepted book changed or went missing, from {lost['date'].min():%Y-%m} on.",
        "Deliver past rows as they were, and a restatement as a new row with a later date. If rows are missing, "
        "the file may be cut short.",
        columns[0] if columns else "",
        rows=pd.concat([part for part in (changed, gone) if len(part)], ignore_index=True),
        key=f"past_rows_changed:{change}",
    )


def _differ(old: pd.Series, new: pd.Series, may_fill: bool) -> pd.Series:
    still_open = old == 0 if old.name == "booked" else old.isna()
    same = (old == new).fillna(False).astype(bool) | (old.isna() & new.isna()) | (still_open & may_fill)
    return ~same
