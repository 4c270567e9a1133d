"""The rows that a month's drift rests on: its own, and a sample of those that the version was built on.

They hold no id. Names in capitals are Spillover's, since no column of the lender's is.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spillover.core.checksums import is_intact, sealed
from spillover.core.contracts import column_name
from spillover.core.files import digest
from spillover.core.settings import Settings
from spillover.data import versions
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.explain import evenly
from spillover.models.predict import apply
from spillover.models.registry.paths import HELD_OUT, PREDICTIONS
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring.context import MonthContext
from spillover.monitoring.drift.watched import PD
from spillover.monitoring.reference import lenders_columns, representative, watched_values
from spillover.monitoring.segments import segment_values

WINDOW, SEGMENT, ATTRIBUTION = "WINDOW", "SEGMENT.", "ATTRIBUTION."
TRAINING = "the training window"
MOST_REFERENCE_ROWS = 10_000


@dataclass(frozen=True)
class Comparison:
    """Some columns of the month's rows, and of the rows from which their bins were frozen."""

    title: str
    window: str
    columns: list[str]
    current: pd.DataFrame
    # None for a version that was trained before the book had dates.
    reference: pd.DataFrame | None


def comparisons(context: MonthContext, version: Version) -> list[Comparison]:
    """The PD and the derived features against the later windows, then the lender's columns against training."""
    if not len(context.rows):
        return []
    current, own = _frame(context, context.rows, scored=True), lenders_columns(context.bundle.spec)
    derived = [PD, *(name for name in context.reference.columns if name in current and name not in own)]
    if (kept := _reference_rows(context, version)) is None:
        return [Comparison("All columns", "", [*derived, *own], current, None)]
    return [
        Comparison("Your columns", TRAINING, own, current, rows)
        if window == TRAINING
        else Comparison("The PD and Spillover's figures", str(window), derived, current, rows)
        for window, rows in kept.groupby(WINDOW, sort=False)
    ]


def _reference_rows(context: MonthContext, version: Version) -> pd.DataFrame | None:
    """Read once from the book and the features that the version was trained on, which `clean` keeps."""
    project, settings = context.project, context.project.settings
    key = digest([version.checksum, settings.segments.model_dump(), settings.labels])
    path = project.state / "monitoring" / "reference-rows" / f"{version.version}-{key}.parquet"
    if is_intact(path):
        return pd.read_parquet(path)
    book = versions.open_book(project, version.book)
    if not book.dated:
        return None
    features, as_of = FeatureVersion.open(project, version.generation), pd.Timestamp(version.as_of).date()
    champion = version.version, context.bundle, context.reference
    then = MonthContext(project, book, features, *champion, context.month, as_of)
    used = pd.read_parquet(Registry(project).evidence_file(version, PREDICTIONS))
    # A model that was refitted on the validation window is too sure of its PDs there.
    later = ["test"] if version.model + HELD_OUT in used else ["validation", "test"]
    windows = {f"the {' and '.join(later)} window{'s' * (len(later) > 1)}": later, TRAINING: ["train"]}
    frames = [
        _frame(then, rows, scored=name != TRAINING).assign(**{WINDOW: name})
        for name, splits in windows.items()
        if len(rows := _applicants(then, used["application_id"][used["split"].isin(splits)]))
    ]
    if len(frames) < len(windows):
        return None
    with sealed(path) as partial:
        pd.concat(frames, ignore_index=True).to_parquet(partial)
    return pd.read_parquet(path)


def _applicants(context: MonthContext, loan_ids: pd.Series) -> np.ndarray:
    """A sample of these loans and of the applications declined beside them, as the frozen bins have."""
    days, loans = (
        context.applications.days,
        context.book.applications["application_id"].isin(loan_ids).to_numpy(),
    )
    if not loans.any():
        return np.flatnonzero(loans)
    beside = (days >= days[loans].min()) & (days <= days[loans].max())
    beside &= np.isin(context.months, context.months[loans]) & ~np.asarray(context.book.booked)
    rows = np.flatnonzero((loans | beside) & ~context.in_default)
    return evenly(rows[representative(len(rows), context.weights(rows))], MOST_REFERENCE_ROWS)


def _settings_for(context: MonthContext) -> Settings:
    """Without the segments that name a column which this version lacks, as they may for the next one."""
    settings, known = context.project.settings, lenders_columns(context.bundle.spec)
    chosen = settings.segments
    kept = {
        role: None for role in ("size", "sector") if column_name(getattr(chosen, role) or "") not in known
    }
    others = [name for name in chosen.others if column_name(name) in known]
    return settings.model_copy(update={"segments": chosen.model_copy(update={**kept, "others": others})})


def _frame(context: MonthContext, rows: np.ndarray, scored: bool) -> pd.DataFrame:
    """With `scored`, each row has its PD, and a sample of them their attributions."""
    bundle = context.bundle
    examples = context.current if rows is context.rows else context.examples(rows)
    parts = [
        pd.DataFrame(watched_values(examples, bundle), pd.RangeIndex(len(rows))),
        segment_values(_settings_for(context), examples).add_prefix(SEGMENT),
    ]
    if scored:
        sample = evenly(np.arange(len(rows)))
        attributions = pd.DataFrame(bundle.attributions(examples.take(sample)), sample, bundle.spec.factors)
        pds = context.pds(rows) if rows is context.rows else apply(bundle.pds, examples, np.arange(len(rows)))
        parts += [pd.Series(pds, name=PD), attributions.add_prefix(ATTRIBUTION)]
    return pd.concat(parts, axis=1)
