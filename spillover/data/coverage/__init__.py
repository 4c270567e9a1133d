"""The days for which each feed, and the loans' outcomes, are complete. Nothing else says how fresh a book is."""

from spillover.data.coverage.feeds import BookCoverage, Coverage, feed_coverage
from spillover.data.coverage.outcomes import OutcomeCoverage, outcome_coverage, stored_outcome_coverage
from spillover.data.coverage.summary import describe

__all__ = [
    "BookCoverage",
    "Coverage",
    "OutcomeCoverage",
    "describe",
    "feed_coverage",
    "outcome_coverage",
    "stored_outcome_coverage",
]
