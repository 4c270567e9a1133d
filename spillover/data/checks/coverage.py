"""Feeds that hold the snapshot back, and loans whose outcomes the book does not cover."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd

from spillover.core.contracts import section_of
from spillover.core.settings.target import Target
from spillover.data.coverage import BookCoverage, OutcomeCoverage
from spillover.data.coverage.outcomes import outcome_table
from spillover.data.findings import Finding, count
from spillover.data.tables import Book

STALE_FEED = "stale_feed"


def stale_feeds(coverage: BookCoverage, earlier: BookCoverage | None) -> Iterator[Finding]:
    """`earlier` is of the last accepted book. A feed that has newly fallen over a month behind stops the run."""
    for name in coverage.waits_for:
        feed = coverage.feeds[name]
        declared = feed.basis == "declared"
        yield Finding(
            name,
            STALE_FEED,
            f"{'`complete_through` ends it on' if declared else 'its rows stop after'} {feed.complete_through}, "
            f"while the book goes on to {coverage.reach}. The snapshot stays that of "
            f"{coverage.snapshot_month:%Y-%m}, and later scores carry the warning `stale_features`.",
            "Move `complete_through` once the rest has come."
            if declared
            else f"Add the missing rows. If none are missing, set `complete_through` under {section_of(name)}.",
            "date",
            stops=not declared and bool(earlier) and _far_behind(coverage, name) > _far_behind(earlier, name),
            key=f"{STALE_FEED}:{feed.complete_through:%Y-%m}",
        )


def uncovered_outcomes(
    book: Book, outcomes: OutcomeCoverage, target: Target, as_of: date
) -> Iterator[Finding]:
    """Tells of loans that lose their labels by inference. What the lender declared needs no telling."""
    table = outcome_table(book)
    timing, start, end = book.schema.timing_of(table), outcomes.complete_from, outcomes.complete_through
    earlier = book.booked & (book.applications["date"] < pd.Timestamp(start)) if start else np.zeros(0)
    if book.schema.tape_defaults:
        if earlier.any() and not (timing.complete_from or book.schema.timing_of("exposures").complete_from):
            problem = (
                f"it begins in {start:%Y-%m}, so the {count(earlier.sum(), 'earlier loan')} have no outcome."
            )
            yield Finding(
                "exposures", "defaults_start_late", problem, "Add its earlier months.", "date", False
            )
    elif start and not timing.complete_from:
        yield Finding(
            table,
            "defaults_start_late",
            f"defaults begin in {start:%Y-%m}, long after the loans do, so the {count(earlier.sum(), 'loan')} "
            "before that month have no outcome.",
            f"Add the earlier defaults or, if there were none, set `complete_from` under {section_of(table)}.",
            "default_date",
            stops=False,
        )
    has_flags = "default_date" not in book.tables[table]
    stated = target.outcomes_through or timing.complete_through
    # Within a month of the export, the as-of date keeps those loans out anyway.
    if has_flags and end and not stated and end + timedelta(days=31) < as_of:
        yield Finding(
            table,
            "young_loans",
            f"defaults fall away over the last {target.horizon_months} months of loans, as they would in flags "
            f"exported on {end}. Loans whose horizon had not ended by then have no outcome.",
            "Export the flags again or, if they are later, set `outcomes_through` under [target] to their day.",
            "default",
            stops=False,
        )


def _far_behind(coverage: BookCoverage | None, name: str) -> bool:
    """Whether the applications have reached a month for which the feed lacks all of the month before."""
    if not coverage or name not in coverage.waits_for or "applications" not in coverage.feeds:
        return False
    ends = coverage.feeds[name].complete_through, coverage.feeds["applications"].last_row
    return pd.Period(ends[0], "M") < pd.Period(ends[1], "M") - 1
