"""Rows that were delivered twice: under the same key in different months, or with no key or a new one."""

import glob
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.data.findings import Finding, count
from spillover.data.incremental.copies import copy_numbers
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.ordering import is_month

# The fewest different rows that show it. A book has many more runs of days than months to be unlucky in.
FEWEST_IN_DAYS = 15
MEMORY_LIMIT = "1GB"


def repeated_rows(delivery: DeliveredTable) -> Iterator[Finding]:
    """Whole months that came more than once and, in the other months, runs of days."""
    # Each day's rows and, if it came more than once, its evidence.
    days: list[tuple[str, slice, int | None]] = []
    for month, span in delivery.months.items():
        summary, start = delivery.summary(span), span.start
        if summary.repeated:
            what = f"{month if is_month(month) else 'the table'} seems"
            yield _finding(delivery, "month_repeated", month, what, span)
        for day, rows in delivery.stored.about[month].days.items():
            days.append((day, slice(start, start + rows), summary.repeated_days.get(day)))
            start += rows
    for _, group in groupby(days, key=lambda day: day[2] is None):
        run = list(group)
        if sum(evidence or 0 for *_, evidence in run) >= FEWEST_IN_DAYS:
            (first, head, _), (last, tail, _) = run[0], run[-1]
            what = f"{first} seems" if first == last else f"the days from {first} to {last} seem"
            yield _finding(delivery, "days_repeated", first, what, slice(head.start, tail.stop))


def keys_across_blocks(
    delivery: DeliveredTable, fresh: Collection[tuple[str, ...]], scratch: Path
) -> Iterator[Finding]:
    """Each block has been checked by itself, and those whose span is not among the `fresh` against one another."""
    key = [] if delivery.numbered else delivery.contract.key_in(delivery)
    blocks = [block for block in delivery.receipt.blocks if block.size]
    if not key or "date" in key or len(blocks) < 2 or not fresh:
        # A key that holds the date cannot repeat in another month.
        return
    import duckdb

    column, settings = (
        ", ".join(key),
        {"memory_limit": MEMORY_LIMIT, "temp_directory": str(scratch / "spill")},
    )
    with duckdb.connect(config=settings | {"preserve_insertion_order": False}) as database:
        for view, is_fresh in (("fresh", True), ("kept", False)):
            months = [month for of in blocks if (tuple(of.span) in fresh) == is_fresh for month in of.months]
            places = [delivery.stored.place(month) for month in months]
            held = [place for place in places if not isinstance(place, Path)]
            rows = database.from_arrow(pa.concat_tables([delivery.stored.arrow(None, []), *held]).select(key))
            if files := [glob.escape(str(place)) for place in places if isinstance(place, Path)]:
                rows = rows.union(database.read_parquet(files, hive_partitioning=False).select(column))
            rows.create_view(view)
        keys = database.sql(
            f"SELECT {column} FROM (FROM fresh UNION ALL FROM kept SEMI JOIN fresh USING ({column})) "
            f"GROUP BY {column} HAVING count(*) > 1"
        ).df()
    if len(keys):
        batches = (delivery.stored.read(key, months)[key] for months in delivery.stored.batches())
        repeated = pd.MultiIndex.from_frame(keys)
        twice = np.concatenate([pd.MultiIndex.from_frame(rows).isin(repeated) for rows in batches])
        yield Finding(
            delivery.name,
            "duplicate_key",
            f"the same {' and '.join(key)} more than once, in {count(twice.sum())}.",
            "Keep one row of each. If a month was delivered twice, remove the second file.",
            key[0],
            rows=delivery.cite(twice, key).sort_values(key, kind="stable"),
        )


def _finding(delivery: DeliveredTable, rule: str, when: str, what: str, span: slice) -> Finding:
    again = span.start + np.flatnonzero(
        pd.Series(copy_numbers(delivery.name, delivery.take(span))).duplicated()
    )
    problem = f"{what} to have been delivered more than once: {count(len(again))} repeat another."
    remedy = "Remove the second copy."
    return Finding(delivery.name, rule, problem, remedy, rows=delivery.cite(again), key=f"{rule}:{when}")
