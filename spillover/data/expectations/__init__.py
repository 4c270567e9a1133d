"""Great Expectations: each table's contract, the lender's own suites, and Data Docs."""

from spillover.data.expectations.run import Expectations

__all__ = ["Expectations"]
