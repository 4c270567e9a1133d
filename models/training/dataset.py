"""The training set: mature applications in their windows, with features from Feast's point-in-time join."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.files import digest
from spillover.core.memory import release
from spillover.core.progress import each
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.input_schema import InputSchema
from spillover.features.dataset.ages import age_name, written_later
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.dataset.derived import with_derived
from spillover.features.dataset.example_file import ExampleFile
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.exclusions import without_excluded
from spillover.features.dataset.feature_selection import select_features, stored_figures
from spillover.features.dataset.feature_spec import FeatureSpec, Input
from spillover.features.dataset.latest_loans import forms_of
from spillover.features.dataset.monotone import with_directions
from spillover.features.days import NEVER, month_name, month_of
from spillover.features.keys import row_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import SequentialStore
from spillover.models import predict
from spillover.models.adverse import adverse_sides, adverse_values
from spillover.models.base import Labelled
from spillover.models.caution import MOST_BLANK, category_stand_ins, number_stand_ins
from spillover.models.training.sample import Sample
from spillover.models.unknown_values import common_shares

# Why an application that could have an outcome is in no window.
CHUNK = 40_000
MOST_DESCRIBED = 50_000
MOST_FITTED = 120_000
GOOD_LOANS_PER_DEFAULT = 3


class Dataset:
    """It holds a few figures for each row. The rows' examples are joined once, and then wait on disk."""

    # The dataset that `with_examples` made this one from.
    _whole: "Dataset | None" = None

    def __init__(
        self,
        project: Project,
        feature_version: FeatureVersion,
        sample: Sample,
        spec: FeatureSpec | None = None,
    ) -> None:
        """Without a `spec`, the features are chosen from what came before the test window."""
        self.project, self.feature_version, self.sample = project, feature_version, sample
        self.days = Applications.of(sample.rows.filter(["date"])).days
        self.outcomes = sample.marks["outcome"].to_numpy()
        asked = project.settings.features
        self.spec = spec or self._with_directions(without_excluded(self._select_features(), asked.exclude))
        if not self.spec.factors:
            raise InputError(
                "The book has no features. "
                + (
                    "Take some out of `exclude`."
                    if asked.exclude
                    else "Add columns to the applications, or another table."
                )
            )

    def applications(self, rows: np.ndarray) -> pd.DataFrame:
        """These rows with all of their columns."""
        book = versions.open_book(self.project, self.feature_version.book)
        return forms_of(book, self.sample.portfolio).add_to(self.sample.rows.iloc[rows])

    def rows_of(self, *windows: str) -> np.ndarray:
        return np.flatnonzero(self.sample.marks["split"].isin(windows))

    @cached_property
    def firms(self) -> np.ndarray:
        """Each row's firm, through every alias known by the as-of date."""
        days = self.days if self.feature_version.dated else np.full(len(self.outcomes), NEVER)
        firms = Applications.of(self.sample.rows.filter(["firm_id"])).firms
        return self.feature_version.same_day.aliases.owners(firms, days)[0]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        """These rows' `[target] weight`, or None in a book that has none."""
        marks = self.sample.marks
        return marks["weight"].to_numpy()[rows] if "weight" in marks else None

    def window(self, window: str) -> Labelled:
        rows = self.rows_of(window)
        return self._labelled(self.examples.take(rows), rows)

    def for_fitting(self) -> tuple[Labelled, Labelled]:
        """The training and validation windows or, of a large book, a sample of them that favours the defaults.

        Defaults are what a model learns from, and calibration restores the rate.
        """
        examples, places = self._fitting
        train, validation = (
            self._labelled(examples.chunk(at), self.rows_of(window)[kept], kept)
            for at, (window, kept) in enumerate(places.items())
        )
        return train, validation

    @property
    def sampling_offset(self) -> float:
        """What turns log-odds among the rows of `for_fitting` into the book's."""
        good, bad = self._sampled_shares
        return float(np.log(good / bad))

    def parts(self, rows: np.ndarray) -> Iterator[Examples]:
        """The examples of these rows, which are in order, a few at a time."""
        for inside in self.examples.split(rows):
            yield from map(self.examples.take, predict.chunks(inside))

    def apply(self, score: Callable[[Examples], np.ndarray], window: str | None = None) -> np.ndarray:
        """`score` of every row, or of a window's."""
        rows = self.rows_of(window) if window else np.arange(len(self.outcomes))
        return np.concatenate([np.empty(0), *map(score, self.parts(rows))])

    def frame(self, read: Callable[[Examples], pd.DataFrame], window: str) -> pd.DataFrame:
        """Like `apply`, for a few columns."""
        return pd.concat(map(read, self.parts(self.rows_of(window))), ignore_index=True)

    def with_examples(self, examples: Any) -> "Dataset":
        """The same rows with other examples, which need only the `take` and `split` of an `ExampleFile`."""
        other = copy.copy(self)
        other.examples, other._whole = examples, self._whole or self
        vars(other).pop("_fitting", None)
        return other

    @cached_property
    def description(self) -> dict[str, Any]:
        return self.describe("train")

    def describe(self, *windows: str) -> dict[str, Any]:
        """What a `Bundle` keeps about the rows that its model was fitted on, by the names of its fields."""
        if self._whole:
            return self._whole.describe(*windows)
        rows, spec = self.rows_of(*windows), self.spec
        typical, seen, shares = dict[str, float | str | None](), {}, {}
        described = rows[:: len(rows) // MOST_DESCRIBED + 1]
        table = self.examples.rowwise("table", described)
        for name, values in zip(spec.columns, table.T, strict=True):
            typical[name] = None if np.isnan(values).all() else float(np.nanmedian(values))
        adverse = {
            name: adverse_sides(values, self.outcomes[described], median)
            for name, values in zip(spec.columns, table.T, strict=True)
            if spec.roles[name] != "neighbours" and isinstance(median := typical[name], float)
        }
        places = [spec.places[column.name] for column in spec.numbers]
        lowest, highest = np.full((2, len(places)), np.nan)
        missing = np.zeros(len(places), int)
        for inside in self.examples.split(rows):
            numbers = self.examples.rowwise("table", inside)[:, places]
            lowest, highest = (
                np.fmin(lowest, np.fmin.reduce(numbers)),
                np.fmax(highest, np.fmax.reduce(numbers)),
            )
            missing += np.isnan(numbers).sum(axis=0)
        ranges = {
            column.name: (float(low), float(high))
            for column, low, high in zip(spec.numbers, lowest, highest, strict=True)
            if not np.isnan(low)
        }
        blanks = dict(zip((column.name for column in spec.numbers), missing, strict=True))
        stand_ins: dict[str, list] = {
            name: number_stand_ins(table[:, at], self.outcomes[described], spec.monotone.get(name, 0))
            for (name, count), at in zip(blanks.items(), places, strict=True)
            if count <= MOST_BLANK * len(rows)
        }
        for column, values in zip(spec.categories, self.examples.rowwise("categories", rows).T, strict=True):
            known = pd.Series(values).dropna()
            typical[column.name], seen[column.name] = next(iter(known.mode()), None), sorted(known.unique())
            blanks[column.name] = len(rows) - len(known)
            adverse[column.name] = adverse_values(values, self.outcomes[rows])
            if common := common_shares(values):
                shares[column.name] = common
            if blanks[column.name] <= MOST_BLANK * len(rows):
                stand_ins[column.name] = category_stand_ins(values, self.outcomes[rows])
        own = self.feature_version.schema.of("applications").features
        # A date is as blank as its age.
        blank = [name for name in own if blanks.get(name, blanks.get(age_name(name), 0)) > len(rows) / 2]
        inputs = InputSchema.of(self.feature_version.schema)
        return {
            "inputs": inputs,
            "typical": typical,
            "seen": seen,
            "usually_blank": blank,
            "shares": shares,
            "ranges": ranges,
            "stand_ins": stand_ins,
            "adverse": adverse,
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
    def examples(self) -> ExampleFile:
        examples = ExampleFile(self.project.state, self._joined())
        release()
        return examples

    def _joined(self) -> Iterator[Examples]:
        from spillover.features.store.point_in_time import PointInTime

        source, count = PointInTime(self.project, self.feature_version), len(self.outcomes)
        own = forms_of(versions.open_book(self.project, self.feature_version.book), self.sample.portfolio)
        for rows in each(np.array_split(np.arange(count), count // CHUNK + 1), "Joining"):
            applications = Applications.of(own.add_to(self.sample.rows.iloc[rows]))
            yield assemble(applications, source, self.feature_version, self.spec)
            if count > CHUNK:
                release()

    @cached_property
    def _fitting(self) -> tuple[ExampleFile, dict[str, np.ndarray]]:
        """A chunk for each window of `for_fitting`, and its rows' places in that window."""
        places = {}
        for window in ("train", "validation"):
            outcomes, drawn = self.outcomes[self.rows_of(window)], np.random.default_rng(0)
            of_each = [np.flatnonzero(outcomes == outcome) for outcome in (0, 1)]
            kept = (
                drawn.choice(rows, math.ceil(share * len(rows)), replace=False)
                for rows, share in zip(of_each, self._sampled_shares, strict=True)
            )
            places[window] = np.sort(np.concatenate([*kept]))
        chunks = (self.examples.take(self.rows_of(window)[kept]) for window, kept in places.items())
        return ExampleFile(self.project.state, chunks), places

    @cached_property
    def _sampled_shares(self) -> np.ndarray:
        """Of the good loans and of the defaults, so that neither window of `for_fitting` passes `MOST_FITTED`."""
        larger = max(map(self.rows_of, ("train", "validation")), key=len)
        good, bad = np.bincount(self.outcomes[larger].astype(int))
        defaults = min(bad, max(MOST_FITTED // (1 + GOOD_LOANS_PER_DEFAULT), MOST_FITTED - good))
        return np.array([min((MOST_FITTED - defaults) / good, 1), defaults / bad])

    def _labelled(self, examples: Examples, rows: np.ndarray, places: np.ndarray | None = None) -> Labelled:
        return Labelled(
            examples,
            self.outcomes[rows],
            places,
            self.weights_of(rows),
            days=self.days[rows] if self.feature_version.dated else None,
            firms=self.firms[rows],
            purged=self.sample.marks["purged"].to_numpy()[rows],
            device=self.project.settings.training.device,
        )

    def _with_directions(self, spec: FeatureSpec) -> FeatureSpec:
        book, days = (
            versions.open_book(self.project, self.feature_version.book),
            self.days[self.rows_of("validation")],
        )
        last_month = month_name(month_of(days.max())) if self.feature_version.dated else None
        return with_directions(spec, book, self.project.settings.features, last_month)

    def _select_features(self) -> FeatureSpec:
        """A figure that first appears in the validation window counts, but only training's outcomes are read."""
        train, known = self.rows_of("train"), self.rows_of("train", "validation")
        store = SequentialStore(self.project, self.feature_version)
        keys = Applications.of(self.sample.rows.filter(["application_id", "firm_id", "date"]).iloc[known])
        spec = select_features(
            store,
            keys,
            self.outcomes[train],
            lambda rows: Applications.of(self.applications(train[rows])),
            self.project.settings.features.exclude,
        )
        book = versions.open_book(self.project, self.feature_version.book)
        figures = stored_figures(store, keys) if self.project.settings.features.derive else ()
        spec = replace(spec, portfolio=self.sample.portfolio)
        return with_derived(spec, book, self.project.settings, figures, self._written_later)

    def _written_later(self, dates: list[Input]) -> list[Input]:
        rows = (train := self.rows_of("train"))[:: len(train) // MOST_DESCRIBED + 1]
        store = SequentialStore(self.project, self.feature_version)
        return written_later(dates, store, Applications.of(self.applications(rows)), self.outcomes[rows])
