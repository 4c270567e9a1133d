"""A book's coverage as plain values, for the ledger, `status`, `validate` and the data-quality page."""

from datetime import date
from typing import Any

from spillover.data.coverage.feeds import BookCoverage
from spillover.data.coverage.outcomes import OutcomeCoverage


def describe(coverage: BookCoverage | None, outcomes: OutcomeCoverage | None) -> dict[str, Any]:
    """`coverage` by table, the feeds that the snapshot `waits_for`, and the span of the `outcomes`."""
    feeds = coverage.feeds if coverage else {}
    return {
        "coverage": {name: _span(feed) | {"basis": feed.basis} for name, feed in feeds.items()},
        "waits_for": coverage.waits_for if coverage else [],
        "outcomes": _span(outcomes) if outcomes and outcomes.complete_through != date.min and feeds else None,
    }


def _span(covered: Any) -> dict[str, str | None]:
    days = {name: getattr(covered, name) for name in ("complete_from", "complete_through")}
    return {name: day and day.isoformat() for name, day in days.items()}
