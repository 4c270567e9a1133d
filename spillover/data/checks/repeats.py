"""Rows that were delivered twice, which keys cannot show if the table has none or the copy got new ids."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
import pandas as pd

from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, count
from spillover.data.ordering import is_month

# Rows that are alike by chance come in odd numbers as often as in even ones. Rows that were sent again come in
# multiples, for this share of the different rows.
MULTIPLES = 0.95
# The fewest different rows that show it. A book has many more runs of days than months to be unlucky in.
FEWEST_IN_MONTH, FEWEST_IN_DAYS = 10, 15


def repeated_rows(delivery: Delivery) -> Iterator[Finding]:
    """Whole months that came more than once and, in the other months, runs of days."""
    ids = [name for name in delivery.contract.key if name in ("application_id", "payment_id", "event_id")]
    rows = delivery.rows
    content = [name for name in rows if name not in ids]
    varied = max(
        rows.iloc[:0].select_dtypes(float), key=lambda name: rows[name].iloc[-1000:].nunique(), default=None
    )
    # Each day's span and, if it came more than once, a number for each row that its copies share.
    days: list[tuple[slice, np.ndarray | None]] = []
    for month, span in delivery.months.items():
        spans = _days(rows, span)
        if varied and all(_mostly_alone(rows[varied].to_numpy()[day]) for day in spans):
            days.append((span, None))
            continue
        copies = rows.iloc[span].groupby(content, dropna=False, sort=False).ngroup().to_numpy()
        if copies.max() + 1 >= FEWEST_IN_MONTH and _in_multiples(copies) >= MULTIPLES:
            what = f"{month if is_month(month) else 'the table'} seems"
            yield _finding(delivery, "month_repeated", month, what, _again(span, copies))
            days.append((span, None))
            continue
        for day in spans:
            own = copies[day.start - span.start : day.stop - span.start]
            days.append((day, own if "date" in rows and _in_multiples(own) >= MULTIPLES else None))
    for _, group in groupby(days, key=lambda day: day[1] is None):
        run = [(day, copies) for day, copies in group if copies is not None]
        # Large counts are even as often as odd, so only rows that come two or three times are evidence.
        if sum(np.isin(_sizes(copies), (2, 3)).sum() for _, copies in run) >= FEWEST_IN_DAYS:
            first, last = (f"{rows['date'].iloc[day.start]:%Y-%m-%d}" for day, _ in (run[0], run[-1]))
            what = f"{first} seems" if first == last else f"the days from {first} to {last} seem"
            yield _finding(
                delivery, "days_repeated", first, what, np.concatenate([_again(*day) for day in run])
            )


def _days(rows: pd.DataFrame, month: slice) -> list[slice]:
    if "date" not in rows:
        return [month]
    dates = rows["date"].to_numpy()[month]
    starts = month.start + 1 + np.flatnonzero(dates[1:] != dates[:-1])
    return [slice(start, stop) for start, stop in pairwise([month.start, *starts.tolist(), month.stop])]


def _mostly_alone(numbers: np.ndarray) -> bool:
    """A row whose number occurs once has no copy. That clears most days, much faster than whole rows would."""
    return (_sizes(numbers) == 1).sum() > (1 - MULTIPLES) * len(numbers)


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_counts=True)[1]


def _in_multiples(values: np.ndarray) -> float:
    """The largest share of the different values that come in twos, in threes or in fives."""
    sizes = _sizes(values)
    return max((sizes % times == 0).mean() for times in (2, 3, 5))


def _again(span: slice, copies: np.ndarray) -> np.ndarray:
    return span.start + np.flatnonzero(pd.Series(copies).duplicated())


def _finding(delivery: Delivery, rule: str, when: str, what: str, again: np.ndarray) -> Finding:
    problem = f"{what} to have been delivered more than once: {count(len(again))} repeat another."
    remedy = "Remove the second copy."
    return Finding(delivery.name, rule, problem, remedy, rows=delivery.cite(again), key=f"{rule}:{when}")
