"""What every monitoring check reads: the champion, its reference and one month of the book."""

from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.data.storage.tables import StoredBook
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.latest_loans import forms_of
from spillover.features.dataset.scored_rows import ScoredRows
from spillover.features.days import month_of
from spillover.features.history.labels import exclusions, firm_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import SequentialStore
from spillover.models.bundle import Bundle
from spillover.models.metrics import weights_at
from spillover.models.predict import chunks, examples_of, predict
from spillover.models.registry.versions import Registry
from spillover.monitoring.promotion.holdout import unseen_by
from spillover.monitoring.reference import MOST_ROWS, Reference, grade_ranks, representative
from spillover.serving.reasons.wording import describe


class MonthContext:
    def __init__(
        self,
        project: Project,
        book: StoredBook,
        feature_version: FeatureVersion,
        version: str,
        bundle: Bundle,
        reference: Reference,
        month: int,
        as_of: date,
    ) -> None:
        self.project, self.policy = project, project.settings.monitoring
        self.portfolio = bundle.spec.portfolio
        self.noun = "borrower" if self.portfolio else "application"
        self.scored = ScoredRows.of(book, project.settings, as_of, bundle.horizon_months, self.portfolio)
        self.stored, self.book = book, self.scored.book
        self.version, self.bundle, self.reference = version, bundle, reference
        self.month, self.as_of = month, as_of
        self.offline, self._own = SequentialStore(project, feature_version), forms_of(book, self.portfolio)
        self.applications = Applications.of(self.book.applications.filter(["firm_id", "date"]))
        self.months = month_of(self.applications.days)
        self.firms, self.exclusions = firm_keys(self.book), exclusions(self.book)
        same_day, days = feature_version.same_day, self.applications.days
        self.episodes = same_day.episodes
        self.in_default = self.episodes.known_in_default(
            same_day.aliases.resolve(self.applications.firms, days), days
        )
        self._pds, self._weights = np.full(len(self.months), np.nan), self.scored.weights

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        return weights_at(self._weights, rows)

    @cached_property
    def unseen(self) -> np.ndarray:
        """Marks the rows that the champion was not fitted, tuned or calibrated on."""
        if not self.portfolio:
            return self.applications.days > self.reference.fitted_through
        version = Registry(self.project, portfolio=True).get(self.version)
        return unseen_by(self.project, version, self.offline.feature_version, self.book.applications)

    def rows_of(self, first: int, last: int) -> np.ndarray:
        """The applications of these months that the model judged, booked or not: so none of a firm in default.

        They are thinned evenly where they are more than a comparison needs, and by weight in a sampled book.
        """
        rows = np.flatnonzero((self.months >= first) & (self.months <= last) & ~self.in_default)
        return rows[representative(len(rows), self.weights(rows))]

    @cached_property
    def rows(self) -> np.ndarray:
        return self.rows_of(self.month, self.month)

    @cached_property
    def current(self) -> Examples:
        return self.examples(self.rows)

    @property
    def too_few(self) -> str:
        """Why the month cannot be judged, or nothing."""
        fewest = self.policy.fewest_applications
        if len(self.rows) >= fewest:
            return ""
        which = " of firms not in default" if self.in_default[self.months == self.month].any() else ""
        return f"The month has {len(self.rows)} {self.noun}s{which}, and a verdict needs {fewest}."

    def whole_rows(self, rows: np.ndarray) -> pd.DataFrame:
        """These applications with the lender's own columns, which `book` and `applications` lack."""
        return self._own.add_to(self.book.applications.iloc[rows])

    def examples(self, rows: np.ndarray) -> Examples:
        return examples_of(Applications.of(self.whole_rows(rows)), self.offline, self.bundle.spec)

    def pds(self, rows: np.ndarray) -> np.ndarray:
        """The champion's PD of each application as of its own day, computed once."""
        for part in chunks(np.unique(rows[np.isnan(self._pds[rows])]), MOST_ROWS):
            self._pds[part] = predict(self.bundle, Applications.of(self.whole_rows(part)), self.offline)
        return self._pds[rows]

    def ranks(self, rows: np.ndarray) -> np.ndarray:
        return grade_ranks(self.bundle, self.pds(rows))

    @property
    def grades(self) -> list[str]:
        return list(self.bundle.calibration.grades)

    def words(self, column: str) -> str:
        return describe(column, self.bundle.spec, self.project.settings.labels)
