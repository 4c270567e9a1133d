"""The training set: mature applications in their windows, with features from Feast's point-in-time join."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.files import digest
from spillover.core.memory import release
from spillover.core.progress import each
from spillover.core.project import Project
from spillover.data.coverage import OUTCOME_TABLES
from spillover.data.input_schema import InputSchema
from spillover.data.tables import Book
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_selection import select_features
from spillover.features.days import NEVER
from spillover.features.history.labels import (
    exclusions,
    firm_keys,
    mature_outcomes,
    shares_a_default,
)
from spillover.features.keys import NO_KEY, row_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.models import predict
from spillover.models.base import Labelled
from spillover.models.training.split import UNUSED, WINDOWS, check_windows, split_by_content, split_by_time
from spillover.models.unknown_values import common_shares

# Why an application that could have an outcome is in no window.
LATER = "dated on or after the as-of date"
IMMATURE = "outcome unknown or not mature"
IN_GAP = "in a gap between windows"
CHUNK = 40_000
MOST_DESCRIBED = 50_000
MOST_FITTED = 120_000
GOOD_LOANS_PER_DEFAULT = 3


@dataclass(frozen=True)
class Sample:
    """The applications that were used, in an order that depends only on their content."""

    rows: pd.DataFrame
    # For each row: `split`, `outcome`, `new_firm` (never seen in training) and `purged` (its default also
    # labels a loan of its firm in an earlier window).
    marks: pd.DataFrame
    # Every application of the book, counted once under its window or the reason that it was left out.
    reconciliation: dict[str, int]
    # As `Book.decimals`.
    decimals: dict[str, dict[str, str]] = field(default_factory=dict)


def draw_sample(project: Project, book: Book, as_of: date) -> Sample:
    """Split the book, or say why it cannot be. It needs no features, so a run can fail early."""
    settings = project.settings
    visible = Book(
        {name: book.tables[name] for name in OUTCOME_TABLES if name in book.tables}, book.schema
    ).before(as_of)
    rows = visible.applications
    outcomes = mature_outcomes(visible, settings.target, as_of)
    content = [c for c in ("firm_id", "date", *book.schema.of("applications").features) if c in rows]
    keys = row_keys(rows[content or ["application_id"]])
    days = Applications.of(rows[["date"] if book.dated else []]).days
    firms = firm_keys(visible)
    if book.dated:
        windows = split_by_time(days, outcomes, settings.split)
    elif settings.split.test_from:
        raise InputError(
            "[split] has dates, but the applications have no `date` column. Map it, or remove [split]."
        )
    else:
        windows = split_by_content(keys, outcomes, firms)
    check_windows(windows, outcomes, days if book.dated else None)
    excluded = exclusions(visible)
    reconciliation = {window: int((windows == window).sum()) for window in WINDOWS} | {
        LATER: len(book.applications) - len(rows),
        **{reason: int((excluded == reason).sum()) for reason in sorted(set(excluded) - {""})},
        IMMATURE: int((np.isnan(outcomes) & (excluded == "")).sum()),
        IN_GAP: int(((windows == UNUSED) & ~np.isnan(outcomes)).sum()),
    }
    order = np.lexsort((outcomes, keys, days))
    order = order[windows[order] != UNUSED]
    train = windows == "train"
    seen = train | ((firms != NO_KEY) & np.isin(firms, firms[train]))
    shared = partial(shares_a_default, visible, settings.target.horizon_months, outcomes)
    purged = shared(train) | shared(train | (windows == "validation"))
    marks = pd.DataFrame({"split": windows, "outcome": outcomes, "new_firm": ~seen, "purged": purged})
    return Sample(
        rows.iloc[order].reset_index(drop=True),
        marks.iloc[order].reset_index(drop=True),
        reconciliation,
        book.decimals,
    )


class Dataset:
    def __init__(self, project: Project, feature_version: FeatureVersion, sample: Sample) -> None:
        from spillover.features.store.point_in_time import PointInTime

        self.feature_version, self.sample = feature_version, sample
        self.source = PointInTime(project, feature_version)
        self.applications = Applications.of(sample.rows)
        self.outcomes = sample.marks["outcome"].to_numpy()
        train = self.rows_of("train")
        self.spec = select_features(self.source, self.applications.take(train), self.outcomes[train])
        self.source.forget()
        if not self.spec.factors:
            raise InputError("The book has no features. Add columns to the applications, or another table.")

    def rows_of(self, window: str) -> np.ndarray:
        return np.flatnonzero(self.sample.marks["split"] == window)

    @cached_property
    def firms(self) -> np.ndarray:
        """Each row's firm, through every alias known by the as-of date."""
        days = self.applications.days if self.feature_version.dated else np.full(len(self.outcomes), NEVER)
        return self.feature_version.same_day.aliases.owners(self.applications.firms, days)[0]

    def window(self, window: str) -> Labelled:
        rows = self.rows_of(window)
        return Labelled(self.examples.take(rows), self.outcomes[rows])

    def for_fitting(self) -> tuple[Labelled, Labelled]:
        """The training and validation windows. Of a large book, all the defaults and a share of the good loans.

        Defaults are what a model learns from, and calibration on the whole validation window restores the rate.
        """
        train = self.outcomes[self.rows_of("train")]
        share = max(MOST_FITTED - train.sum(), GOOD_LOANS_PER_DEFAULT * train.sum()) / (train == 0).sum()

        def thinned(window: str) -> Labelled:
            rows = self.rows_of(window)
            kept = np.flatnonzero(
                (self.outcomes[rows] == 1) | (np.random.default_rng(0).random(len(rows)) < share)
            )
            return Labelled(self.examples.take(rows[kept]), self.outcomes[rows[kept]], kept)

        return thinned("train"), thinned("validation")

    def apply(self, score: Callable[[Examples], np.ndarray], window: str | None = None) -> np.ndarray:
        """`score` of every row, or of a window's, a chunk at a time."""
        rows = self.rows_of(window) if window else np.arange(len(self.outcomes))
        return predict.apply(score, self.examples, rows)

    @cached_property
    def description(self) -> dict[str, Any]:
        """What a `Bundle` keeps about the training rows, by the names of its fields."""
        rows, spec = self.rows_of("train"), self.spec
        typical, seen, shares, ranges = dict[str, float | str | None](), {}, {}, {}
        table = self.examples.table[rows[:: len(rows) // MOST_DESCRIBED + 1]]
        for name, values in zip(spec.columns, table.T, strict=True):
            typical[name] = None if np.isnan(values).all() else float(np.nanmedian(values))
        for column in spec.numbers:
            if not np.isnan(values := self.examples.column(column.name)[rows]).all():
                ranges[column.name] = float(np.nanmin(values)), float(np.nanmax(values))
        for column, values in zip(spec.categories, self.examples.categories[rows].T, strict=True):
            known = pd.Series(values).dropna()
            typical[column.name], seen[column.name] = next(iter(known.mode()), None), sorted(known.unique())
            if common := common_shares(values):
                shares[column.name] = common
        own = self.feature_version.schema.of("applications").features
        blank = [name for name in own if self.sample.rows[name].iloc[rows].isna().mean() > 0.5]
        inputs = InputSchema.of(self.feature_version.schema)
        return {
            "inputs": inputs,
            "typical": typical,
            "seen": seen,
            "usually_blank": blank,
            "shares": shares,
            "ranges": ranges,
        }

    @cached_property
    def key(self) -> str:
        """Names the rows, their windows and outcomes, and their features."""
        return digest(
            [
                self.feature_version.id,
                hashlib.sha256(row_keys(self.sample.marks).tobytes()).hexdigest(),
                asdict(self.spec),
            ]
        )

    @cached_property
    def examples(self) -> Examples:
        examples = Examples.concat(self._chunks())
        self.source.forget()
        release()
        return examples

    def _chunks(self) -> Iterator[Examples]:
        count = len(self.outcomes)
        for rows in each(np.array_split(np.arange(count), count // CHUNK + 1), "Joining"):
            yield assemble(self.applications.take(rows), self.source, self.feature_version, self.spec)
            if count > CHUNK:
                release()
