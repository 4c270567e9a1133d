"""A borrower fills in no form each month, so it brings the form of its latest loan."""

import numpy as np
import pandas as pd

from spillover.data.lookup import Timeline
from spillover.data.storage.tables import StoredBook
from spillover.features.dataset.stored_applications import OwnColumns, find_ids, sample_weights
from spillover.features.days import to_days
from spillover.features.history.aliases import Aliases
from spillover.features.keys import NO_KEY, text_keys


class LatestLoans:
    """Its methods take rows with a `firm_id` and a `date`, and see only the loans booked before that day."""

    def __init__(self, book: StoredBook) -> None:
        self._book, outcomes = book, book.outcomes
        self._loans, self._own = outcomes.applications[outcomes.booked], OwnColumns(book)
        days, keys = to_days(self._loans["date"]), text_keys(self._loans["firm_id"])
        firms, known = Aliases.of(outcomes).owners(keys, days)
        # A loan is its own id's until an alias ties that id to a firm.
        self._timelines = Timeline(keys, days), Timeline(firms, np.maximum(days, known))

    def of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each row's latest loan: its `application_id` and `date`, which are missing if it has none."""
        firms, eve = text_keys(rows["firm_id"]), to_days(rows["date"]) - 1
        # Loans are in order of date.
        at = np.maximum(*(timeline.latest(firms, eve) for timeline in self._timelines))
        loans = self._loans[["application_id", "date"]].reset_index(drop=True)
        return loans.reindex(np.where(firms == NO_KEY, -1, at)).set_axis(rows.index)

    def add_to(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with the lender's own columns of that loan, which are blank if there is none."""
        return with_forms(rows, self.of(rows), self._own)

    def weights(self, rows: pd.DataFrame) -> np.ndarray | None:
        """That loan's `[target] weight`, or 1 if there is none. None in a book that was not sampled."""
        if (weights := sample_weights(self._book)) is None:
            return None
        every = self._book.outcomes.applications["application_id"]
        return np.append(weights, 1.0)[find_ids(self.of(rows)["application_id"], every)]


def with_forms(rows: pd.DataFrame, loans: pd.DataFrame, own: OwnColumns) -> pd.DataFrame:
    """For a caller that knows the rows' `loans`, as `LatestLoans.of` gives them."""
    loans = loans.reset_index(drop=True).dropna()
    forms = own.add_to(loans).drop(columns=list(loans)).reindex(range(len(rows)))
    return pd.concat([rows.reset_index(drop=True), forms], axis=1).set_axis(rows.index)


def forms_of(book: StoredBook, portfolio: bool) -> LatestLoans | OwnColumns:
    """What adds the lender's own columns to borrowers or, without `portfolio`, to the book's applications."""
    return LatestLoans(book) if portfolio else OwnColumns(book)
