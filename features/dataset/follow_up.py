"""For how long each loan or borrower-month has been watched, when it defaulted, and how fast loans close."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from spillover.core.settings import Settings
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Book
from spillover.data.tape.facilities import is_closed
from spillover.features.dataset.borrowers import loan_column
from spillover.features.dataset.scored_rows import ScoredRows
from spillover.features.dataset.stored_applications import find_ids
from spillover.features.days import NEVER, add_months, month_of, to_day, to_days
from spillover.features.history.aliases import Aliases
from spillover.features.history.default_episodes import DefaultEpisodes
from spillover.features.history.labels import default_days, exclusions, has_default_dates
from spillover.features.keys import text_keys

# Months count from the row's day, and month m ends with the same day m months later, as a label's horizon does.
# The first is how many whole months the outcomes cover. The second is the default's month among them, or 0.
FOLLOWED, DEFAULT_MONTH = COLUMNS = ["months_followed", "default_month"]
# A default may be recorded a while after a loan's last instalment. If many come later still, they are the firm's.
MONTHS_AFTER_TERM, MOST_AFTER_TERM = 6, 0.05


@dataclass(frozen=True)
class FollowUp:
    # `application_id`, `month`, `weight` and `COLUMNS` of each row that can have an outcome, mature or not.
    rows: pd.DataFrame
    # What shows that a loan has closed: `tape`, `term`, or None.
    closing: str | None
    # The share still open in each month from the first, of those that do not default.
    still_open: np.ndarray

    @classmethod
    def of(
        cls, stored: StoredBook, settings: Settings, as_of: date, portfolio: bool, months: int
    ) -> "FollowUp | None":
        """As known before `as_of`, with `still_open` for that many `months`. None if defaults have no dates."""
        if not (stored.dated and has_default_dates(stored.outcomes)):
            return None
        horizon = settings.target.horizon_months
        scored = ScoredRows.of(stored, settings, as_of, horizon, portfolio)
        book, coverage = scored.book, scored.coverage
        days, defaulted = to_days(book.applications["date"]), default_days(book, horizon)
        through = min(to_day(as_of) - 1, to_day(coverage.complete_through or as_of))
        followed = _months_to(days, np.full(len(days), through + 1)) - 1
        month = np.maximum(_months_to(days, defaulted), 1)
        rows = book.applications[["application_id"]].assign(
            month=month_of(days),
            weight=1.0 if scored.weights is None else scored.weights[: len(days)],
            **{FOLLOWED: followed, DEFAULT_MONTH: np.where(month <= followed, month, 0)},
        )
        usable = (exclusions(book) == "") & (days >= to_day(coverage.complete_from or date.min))
        rows, ages = rows[usable & (followed > 0)], np.arange(months)
        if "exposures" in stored.tables:
            return cls(rows, "tape", (1 - _leaving_rate(stored, book, as_of)) ** ages)
        # A borrower outlasts its present loans by taking new ones.
        terms = None if portfolio else _terms(rows, loan_column(stored, settings, "term"))
        if terms is None:
            return cls(rows, None, np.ones(months))
        weights = rows["weight"].to_numpy()
        return cls(rows, "term", np.array([np.average(terms > age, weights=weights) for age in ages]))

    def at(self, ids: pd.Series) -> pd.DataFrame:
        """The `COLUMNS` of these rows, which are 0 for one that was not followed."""
        found = self.rows[COLUMNS].reset_index(drop=True)
        return found.reindex(find_ids(ids, self.rows["application_id"]), fill_value=0).set_axis(ids.index)


def _months_to(days: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The fewest months that, added to each day, reach the later one."""
    months = month_of(later) - month_of(days)
    return np.where(later == NEVER, NEVER, months + (add_months(days, months) < later))


def _terms(rows: pd.DataFrame, column: pd.Series) -> np.ndarray | None:
    """Each row's term, endless where it is blank. None if the book has none, or if defaults go on after them."""
    terms = column.where(column > 0).fillna(np.inf).to_numpy()[rows.index]
    months = rows[DEFAULT_MONTH].to_numpy()
    late = (months > terms + MONTHS_AFTER_TERM).sum()
    return None if np.isinf(terms).all() or late > MOST_AFTER_TERM * (months > 0).sum() else terms


def _leaving_rate(stored: StoredBook, book: Book, as_of: date) -> float:
    """The share of the tape's firms that, in a month, close their last facility without ever having defaulted."""
    tape, aliases, spans = stored.tables["exposures"], Aliases.of(book), []
    for months in tape.batches():
        rows = tape.read(["firm_id", "date", "status"], months)
        days, is_open = to_days(rows["date"]), ~is_closed(rows, stored.schema.of("exposures").closed)
        seen = pd.Series(month_of(days), aliases.owners(text_keys(rows["firm_id"]), days)[0])
        spans.append(seen[is_open & (days < to_day(as_of))].groupby(level=0).agg(["min", "max"]))
    firms = pd.concat(spans).groupby(level=0).agg({"min": "min", "max": "max"})
    gone = firms["max"] < firms["max"].max()
    repaid = gone & ~firms.index.isin(DefaultEpisodes.of(book, aliases).rows["firm"])
    return float(repaid.sum() / max((firms["max"] - firms["min"] + gone).sum(), 1))
