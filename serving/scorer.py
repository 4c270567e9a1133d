"""One model version on one feature version. Files, the endpoint, shadows and replays all score through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spillover.core.contracts import Type
from spillover.core.project import Project
from spillover.core.settings.table import TableSettings
from spillover.features.dataset.assemble import Applications, days_of, declared_by, snapshot_months
from spillover.features.dataset.examples import Examples
from spillover.features.ragged import Ragged
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.leases import lease
from spillover.models.bundle import Bundle
from spillover.models.predict import Store, chunks, examples_of, predict
from spillover.serving.curves import column_of
from spillover.serving.reasons.analyst import AnalystReason, for_analyst
from spillover.serving.reasons.applicant import Disclosure, Languages, Reason
from spillover.serving.reasons.ranking import Cause, Ranking
from spillover.serving.score_warnings import RaisedWarnings, ScoreWarnings

# Rows that a model takes at a time, without and with reasons, which hold several copies of each.
BATCH = {False: 2048, True: 512}


@dataclass(frozen=True)
class Scores:
    examples: Examples
    pds: np.ndarray
    grades: np.ndarray
    # Both are empty when reasons were not asked for.
    causes: list[list[Cause]]
    reasons: list[list[Reason]] | list[list[AnalystReason]]
    warnings: RaisedWarnings
    # The cumulative PDs at each horizon that was asked for, under names such as `pd_6m`.
    curves: dict[str, np.ndarray]


@dataclass(frozen=True)
class Scorer:
    project: Project
    version: str
    bundle: Bundle
    feature_version: FeatureVersion
    source: Store
    # Until this is called or the scorer is dropped, no clean-up removes its features.
    let_go: Callable[[], object] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "let_go", lease(self.feature_version, self))

    @cached_property
    def types(self) -> dict[str, Type]:
        """The columns that are read of an application."""
        schema, spec = self.bundle.schema, self.bundle.spec.underived
        own = schema.of("applications")
        # Training did not let an ignored or protected column override the `firms` column of the same name.
        read = {column.name for column in (*spec.numbers, *spec.categories)} - {
            *own.ignored,
            *own.protected,
        }
        return {
            name: kind
            for name, kind in self.bundle.inputs.types.items()
            if name in read or kind in ("id", "date")
        }

    @cached_property
    def input_settings(self) -> TableSettings:
        """The settings by which this version reads an application's values."""
        return self.bundle.inputs.settings(self.project.settings.tables)

    @property
    def required(self) -> list[str]:
        """The features that only the application can bring."""
        return self.score_warnings.asked

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.bundle, self.project.settings.labels)

    @cached_property
    def disclosure(self) -> Disclosure:
        return Disclosure(self.bundle, self.project.settings.reasons)

    @cached_property
    def languages(self) -> Languages:
        return Languages(self.project)

    @cached_property
    def score_warnings(self) -> ScoreWarnings:
        return ScoreWarnings(self.bundle, self.feature_version, self.project.settings)

    def months(self, applications: Applications) -> np.ndarray:
        return snapshot_months(self.feature_version, applications.days)

    def examples(self, applications: Applications) -> Examples:
        return examples_of(applications, self.source, self.bundle.spec)

    def pds(self, applications: Applications) -> np.ndarray:
        """`score` without reasons or warnings."""
        return predict(self.bundle, applications, self.source)

    def score(
        self,
        applications: Applications,
        *,
        reasons: bool = True,
        horizons: Sequence[int] = (),
        language: str | None = None,
        analyst: bool = False,
        examples: Examples | None = None,
    ) -> Scores:
        """The reasons are the applicant's, in `language`, or else the `analyst`'s.

        A caller that has the applications' `examples` already may pass them.
        """
        examples = self.examples(applications) if examples is None else examples
        declared, size = self._declared(applications), BATCH[reasons]

        def judge(some: Examples, links: Ragged) -> tuple[np.ndarray, list, list]:
            if not reasons:
                return self.bundle.logits(some), [], []
            logits, causes = self.ranking(some, links)
            if analyst:
                return logits, causes, for_analyst(self.ranking, self.disclosure, some, causes, links)
            catalogue = self.languages(language)
            return logits, causes, [self.disclosure.reasons(of_row, catalogue) for of_row in causes]

        if len(examples) <= size:
            parts = [judge(examples, declared)]
        else:
            batches = chunks(np.arange(len(examples)), size)
            parts = [judge(examples.take(rows), declared.take(rows)) for rows in batches]
        pds = self.bundle.pds_from(np.concatenate([logits for logits, _, _ in parts]), examples)
        causes, found = ([of_row for part in parts for of_row in part[at]] for at in (1, 2))
        warnings = self.score_warnings(applications, examples, declared, max(horizons, default=0))
        curves = dict(zip(map(column_of, horizons), self.bundle.curves(pds, horizons).T, strict=True))
        return Scores(examples, pds, self.bundle.calibration.grade(pds), causes, found, warnings, curves)

    def _declared(self, applications: Applications) -> Ragged:
        return declared_by(applications, days_of(applications, self.feature_version), self.feature_version)
