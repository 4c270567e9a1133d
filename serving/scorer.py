"""One model version on one feature version. Files, the endpoint, shadows and replays all score through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spillover.core.contracts import Type
from spillover.core.project import Project
from spillover.core.settings.tables import TableSettings
from spillover.features.dataset.assemble import Applications, days_of, declared_by, snapshot_months
from spillover.features.dataset.examples import Examples
from spillover.features.ragged import Ragged
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.leases import lease
from spillover.models.bundle import Bundle
from spillover.models.predict import Store, chunks, examples_of, predict
from spillover.serving.curves import column_of
from spillover.serving.reasons.ranking import Reason, Reasons
from spillover.serving.score_warnings import RaisedWarnings, ScoreWarnings

# Rows that a model takes at a time, without and with reasons, which hold several copies of each.
BATCH = {False: 2048, True: 512}


@dataclass(frozen=True)
class Scores:
    examples: Examples
    pds: np.ndarray
    grades: np.ndarray
    # Empty when they were not asked for.
    reasons: list[list[Reason]]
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
    def reasons(self) -> Reasons:
        return Reasons(self.bundle, self.project.settings.labels)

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
        each: Callable = map,
    ) -> Scores:
        """`each` may be a pool's `map`. The models release the interpreter, so threads share their work."""
        examples, declared, size = self.examples(applications), self._declared(applications), BATCH[reasons]
        judge: Callable = self.reasons if reasons else lambda some, _: (self.bundle.logits(some), [])
        if len(examples) <= size:
            parts = [judge(examples, declared)]
        else:
            batches = chunks(np.arange(len(examples)), size)
            parts = list(each(lambda rows: judge(examples.take(rows), declared.take(rows)), batches))
        pds = self.bundle.pds_from(np.concatenate([logits for logits, _ in parts]), examples)
        found = [of_row for _, more in parts for of_row in more]
        warnings = self.score_warnings(applications, examples, declared, max(horizons, default=0))
        curves = dict(zip(map(column_of, horizons), self.bundle.curves(pds, horizons).T, strict=True))
        return Scores(examples, pds, self.bundle.calibration.grade(pds), found, warnings, curves)

    def _declared(self, applications: Applications) -> Ragged:
        return declared_by(applications, days_of(applications, self.feature_version), self.feature_version)
