"""Columns whose units changed, for good or for a while."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from spillover.data.checks.columns import measured, periods
from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.incremental.summaries import typical_size

RULE = "units_changed"
# Cents, thousands and percentages are 100 or 1,000 times out. No economy moves a whole column this far.
UNIT_FACTOR = 40


class Period(NamedTuple):
    month: str
    span: slice
    # The quartiles of a column's size, in the whole period and in each week of the month that has enough rows.
    size: list[float]
    weeks: dict[int, list[float]]


class Change(NamedTuple):
    """The median sizes in the old unit and in the new."""

    before: float
    after: float

    def holds_for(self, sizes: np.ndarray | float) -> np.ndarray:
        """Which sizes are nearer to the new unit's, on a logarithmic scale."""
        return np.greater(sizes, np.sqrt(self.before * self.after)) == (self.after > self.before)


def changed_units(delivery: DeliveredTable, earlier: pd.DataFrame | None) -> Iterator[Finding]:
    """Columns whose values jumped by `UNIT_FACTOR`. `earlier` is the last period of the accepted book."""
    summaries = [(month, span, delivery.summary(span)) for month, span in periods(delivery.months)]
    ours = [name for name in measured(delivery) if name != "days_past_due"]
    for name in [*ours, *(name for name in delivery.columns.numbers if name not in delivery.columns.dates)]:
        # Without dates, the only earlier period is the last delivery.
        compared = not _dated(delivery) and earlier is not None and name in earlier.select_dtypes(float)
        delivered = typical_size(earlier[name].to_numpy()) if earlier is not None and compared else None
        sized = [
            Period(month, span, of.sizes[name], of.weekly_sizes.get(name, {}))
            for month, span, of in summaries
            if name in of.sizes
        ]
        yield from _changes(
            delivery, name, [Period("", slice(0, 0), delivered, {})] if delivered else [], sized
        )


def _changes(
    delivery: DeliveredTable, name: str, history: list[Period], sized: list[Period]
) -> Iterator[Finding]:
    """One finding for each run of periods in another unit. The return to the old unit is no second change."""
    at = 0
    while at < len(sized):
        # Two periods back as well, since a change may fall inside a period that is too small to have weeks.
        usual = next((before for before in history[-2:] if _change(before, sized[at])), None)
        if not (usual and (change := _change(usual, sized[at]))):
            history.append(sized[at])
            at += 1
            continue
        run = _run(usual, change, sized[at:])
        keys = [f"{RULE}:{name}:{period.month}" for period in run[:2]]
        if accepted := [key for key in keys if key in delivery.settings.accept]:
            # The new unit is the usual one from here on, so a return from it is a change of its own.
            run, key = run[:2], accepted[0]
            history = run[-1:]
        else:
            key = keys[0] + f"..{run[-1].month}" * (run[-1] is not sized[-1])
            history = [usual]
        # It may begin in the period before the run, and end in the one after it.
        around = sized[max(at - 1, 0) : at + len(run) + 1]
        yield replace(_finding(delivery, name, change, around if _dated(delivery) else run), key=key)
        at += len(run)


def _change(usual: Period, period: Period) -> Change | None:
    """Of the whole period, or else of one week. A week that is as odd every month, such as payday's, is no change."""
    weeks = [
        size for week, size in period.weeks.items() if week in usual.weeks and _jumps(usual.weeks[week], size)
    ]
    changed = [size for size in [period.size, *weeks] if _jumps(usual.size, size)]
    return Change(usual.size[1], changed[0][1]) if changed else None


def _jumps(before: Sequence[float], after: Sequence[float]) -> bool:
    ratios = np.divide(after, before)
    return bool((ratios >= UNIT_FACTOR).all() or (ratios <= 1 / UNIT_FACTOR).all())


def _run(usual: Period, change: Change, sized: list[Period]) -> list[Period]:
    """The first of `sized`, and those after it that are still in the new unit."""
    return list(takewhile(lambda period: change.holds_for(period.size[1]) or _change(usual, period), sized))


def _finding(delivery: DeliveredTable, name: str, change: Change, around: list[Period]) -> Finding:
    rows, when = slice(around[0].span.start, around[-1].span.stop), ""
    if _dated(delivery):
        rows, first, last = _changed_days(delivery, name, change, rows)
        when = f" in the {count(rows.stop - rows.start)} from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
    return Finding(
        delivery.name,
        RULE,
        f"its typical size goes from {change.before:,.6g} to {change.after:,.6g}{when}, as if its units had changed.",
        "Export it in one unit throughout.",
        name,
        rows=delivery.cite(rows, [name]),
    )


def _changed_days(
    delivery: DeliveredTable, name: str, change: Change, span: slice
) -> tuple[slice, pd.Timestamp, pd.Timestamp]:
    """The run of days in which sizes of the new unit most outnumber those of the old: its rows, and its ends."""
    rows = delivery.take(span, ["date", name])
    sizes = rows[name].abs()
    votes = np.where(change.holds_for(sizes.to_numpy()), 1, -1) * (sizes > 0)
    daily = votes.groupby(rows["date"]).agg(["sum", "size"])
    lead, starts = (np.r_[0, daily[column].cumsum()] for column in ("sum", "size"))
    stop = max(int(np.argmax(lead - np.minimum.accumulate(lead))), 1)
    start = int(np.argmin(lead[:stop]))
    return (
        slice(span.start + starts[start], span.start + starts[stop]),
        daily.index[start],
        daily.index[stop - 1],
    )


def _dated(delivery: DeliveredTable) -> bool:
    return "date" in delivery and not delivery.columns.static
