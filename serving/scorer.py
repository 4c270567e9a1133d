"""One model version on one generation of features. Files, the endpoint, shadows and replays all score through it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from book.contracts import Type
from book.project import Project
from book.reading.applications import scoring_types
from features.assemble import Applications, assemble, days_of, declared_by, snapshot_months
from features.examples import Examples
from features.generation import Generation
from features.holding import hold
from features.ragged import Ragged
from features.rows import Source
from models.bundle import Bundle
from serving.cautions import Cautions, Raised
from serving.reasons import Reason, Reasons

# Rows that a model takes at a time, without and with reasons, which hold several copies of each.
BATCH = {False: 2048, True: 512}


@dataclass(frozen=True)
class Scores:
    examples: Examples
    pds: np.ndarray
    grades: np.ndarray
    # Empty when they were not asked for.
    reasons: list[list[Reason]]
    warnings: Raised


@dataclass(frozen=True)
class Scorer:
    project: Project
    version: str
    bundle: Bundle
    generation: Generation
    source: Source
    # Until this is called or the scorer is dropped, no clean-up removes its features.
    let_go: Callable[[], object] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "let_go", hold(self.generation, self))

    @cached_property
    def types(self) -> dict[str, Type]:
        """The columns that are read of an application."""
        schema, layout = self.bundle.schema, self.bundle.layout
        own = schema.of("applications")
        # Training did not let an ignored or protected column override the `firms` column of the same name.
        read = {column.name for column in (*layout.numbers, *layout.categories)} - {
            *own.ignored,
            *own.protected,
        }
        return {
            name: kind
            for name, kind in scoring_types(schema).items()
            if name in read or kind in ("id", "date")
        }

    @property
    def required(self) -> list[str]:
        """The features that only the application can bring."""
        return self.cautions.asked

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.bundle, self.project.settings.labels)

    @cached_property
    def cautions(self) -> Cautions:
        return Cautions(self.bundle, self.generation, self.project.settings.serving.stale_statement_days)

    def months(self, applications: Applications) -> np.ndarray:
        return snapshot_months(self.generation, applications.days)

    def examples(self, applications: Applications) -> Examples:
        """A month at a time, so that each snapshot is read once and only earlier months leave the online store."""
        months = self.months(applications)
        if (months == months[0]).all():
            return assemble(applications, self.source, self.generation, self.bundle.layout)
        order = np.argsort(months, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(months[order])) + 1)
        return Examples.concat([self.examples(applications.take(rows)) for rows in parts]).take(
            np.argsort(order)
        )

    def score(self, applications: Applications, *, reasons: bool = True, each: Callable = map) -> Scores:
        """`each` may be a pool's `map`. The models release the interpreter, so threads share their work."""
        examples, declared, size = self.examples(applications), self._declared(applications), BATCH[reasons]
        judge: Callable = self.reasons if reasons else lambda some, _: (self.bundle.model.logits(some), [])
        if len(examples) <= size:
            parts = [judge(examples, declared)]
        else:
            batches = np.split(np.arange(len(examples)), range(size, len(examples), size))
            parts = list(each(lambda rows: judge(examples.take(rows), declared.take(rows)), batches))
        pds = self.bundle.pds_from(np.concatenate([logits for logits, _ in parts]), examples)
        found = [of_row for _, more in parts for of_row in more]
        warnings = self.cautions(applications, examples, declared)
        return Scores(examples, pds, self.bundle.calibration.grade(pds), found, warnings)

    def _declared(self, applications: Applications) -> Ragged:
        return declared_by(applications, days_of(applications, self.generation), self.generation)
