"""The rows that a model is judged on: the applications or, for the portfolio model, the borrower-months."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from spillover.core.settings import Settings
from spillover.data.coverage import OutcomeCoverage, stored_outcome_coverage
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Book
from spillover.features.dataset.borrowers import Borrowers
from spillover.features.dataset.latest_loans import LatestLoans
from spillover.features.dataset.stored_applications import sample_weights
from spillover.features.history.labels import mature_outcomes


@dataclass(frozen=True)
class ScoredRows:
    # The outcomes before the as-of date. Its `applications` are the rows, in order of date.
    book: Book
    # As `mature_outcomes`.
    outcomes: np.ndarray
    weights: np.ndarray | None
    coverage: OutcomeCoverage

    @classmethod
    def of(
        cls, stored: StoredBook, settings: Settings, as_of: date, horizon_months: int, portfolio: bool
    ) -> "ScoredRows":
        target = settings.target.model_copy(update={"horizon_months": horizon_months})
        if portfolio:
            book = Borrowers(stored, settings.model_copy(update={"target": target})).book(as_of)
            weights = LatestLoans(stored).weights(book.applications)
        else:
            book, weights = stored.outcomes.before(as_of), sample_weights(stored)
        # Only the lender's own rows can show how far defaults are known.
        coverage = stored_outcome_coverage(stored, target, as_of)
        return cls(book, mature_outcomes(book, target, as_of, coverage), weights, coverage)
