"""The training set: mature applications in their windows, with features from Feast's point-in-time join."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from book.errors import InputError
from book.files import digest
from book.project import Project
from book.tables import Book
from features.assemble import Applications, assemble
from features.examples import Examples
from features.generation import Generation
from features.keys import NO_KEY, row_keys
from features.outcomes import OUTCOME_TABLES, exclusions, firm_keys, mature_outcomes, shares_a_default
from features.planning import plan_layout
from models.base import Labelled
from models.split import UNUSED, WINDOWS, check_windows, split_by_content, split_by_time

CHUNK = 100_000


@dataclass(frozen=True)
class Sample:
    """The applications that were used, in an order that depends only on their content."""

    rows: pd.DataFrame
    # For each row: `split`, `outcome`, `new_firm` (never seen in training) and `purged` (its default also
    # labels a training or validation loan of its firm).
    marks: pd.DataFrame
    # Every application of the book, counted once under its window or the reason that it was left out.
    reconciliation: dict[str, int]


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
    if book.dated:
        windows = split_by_time(days, outcomes, settings.split)
    elif settings.split.test_from:
        raise InputError(
            "[split] has dates, but the applications have no `date` column. Map it, or remove [split]."
        )
    else:
        windows = split_by_content(keys, outcomes)
    check_windows(windows, outcomes, days if book.dated else None)
    excluded = exclusions(visible)
    reconciliation = {window: int((windows == window).sum()) for window in WINDOWS} | {
        "dated on or after the as-of date": len(book.applications) - len(rows),
        **{reason: int((excluded == reason).sum()) for reason in sorted(set(excluded) - {""})},
        "outcome unknown or not mature": int((np.isnan(outcomes) & (excluded == "")).sum()),
        "in a gap between windows": int(((windows == UNUSED) & ~np.isnan(outcomes)).sum()),
    }
    order = np.lexsort((outcomes, keys, days))
    order = order[windows[order] != UNUSED]
    firms, train = firm_keys(visible), windows == "train"
    seen = train | ((firms != NO_KEY) & np.isin(firms, firms[train]))
    purged = shares_a_default(
        visible, settings.target.horizon_months, outcomes, train | (windows == "validation")
    )
    marks = pd.DataFrame({"split": windows, "outcome": outcomes, "new_firm": ~seen, "purged": purged})
    return Sample(
        rows.iloc[order].reset_index(drop=True), marks.iloc[order].reset_index(drop=True), reconciliation
    )


class Dataset:
    def __init__(self, project: Project, generation: Generation, sample: Sample) -> None:
        from features.feast_store import PointInTime

        self.generation, self.sample = generation, sample
        self.source = PointInTime(project, generation)
        self.applications = Applications.of(sample.rows)
        self.outcomes = sample.marks["outcome"].to_numpy()
        train = self.rows_of("train")
        self.layout = plan_layout(self.source, self.applications.take(train), self.outcomes[train])
        if not self.layout.factors:
            raise InputError("The book has no features. Add columns to the applications, or another table.")

    def rows_of(self, window: str) -> np.ndarray:
        return np.flatnonzero(self.sample.marks["split"] == window)

    def window(self, window: str) -> Labelled:
        rows = self.rows_of(window)
        return Labelled(self.examples.take(rows), self.outcomes[rows])

    def apply(self, score: Callable[[Examples], np.ndarray]) -> np.ndarray:
        """`score` of every row, a chunk at a time."""
        return np.concatenate([score(self.examples.take(rows)) for rows in self._chunks()])

    @cached_property
    def key(self) -> str:
        """Names the rows, their windows and outcomes, and their features."""
        return digest(
            [
                self.generation.id,
                hashlib.sha256(row_keys(self.sample.marks).tobytes()).hexdigest(),
                asdict(self.layout),
            ]
        )

    @cached_property
    def examples(self) -> Examples:
        chunks = (self.applications.take(rows) for rows in self._chunks())
        return Examples.concat(
            [assemble(chunk, self.source, self.generation, self.layout) for chunk in chunks]
        )

    def _chunks(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self.outcomes), CHUNK):
            yield np.arange(start, min(start + CHUNK, len(self.outcomes)))
