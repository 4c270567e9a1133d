"""Predicts a chunk of rows at a time, since a large book's examples take gigabytes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from spillover.core.progress import each
from spillover.features.dataset.assemble import Applications, assemble, snapshot_months
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.store.offline import OfflineStore
from spillover.models.bundle import Bundle

if TYPE_CHECKING:
    from spillover.features.store.online import OnlineStore

Store: TypeAlias = "OfflineStore | OnlineStore"
CHUNK = 10_000


def chunks(rows: np.ndarray, size: int = CHUNK) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def apply(score: Callable[[Examples], np.ndarray], examples: Examples, rows: np.ndarray) -> np.ndarray:
    """One value of `score`, such as `Bundle.pds`, for each of these rows of examples that are in memory."""
    return np.concatenate([np.empty(0), *(score(examples.take(part)) for part in chunks(rows))])


def predict(bundle: Bundle, applications: Applications, source: Store) -> np.ndarray:
    """Each application's PD as of its own day. Only one chunk's examples are in memory at a time."""
    pds = np.empty(len(applications))
    for rows in each(by_month(applications, source), "Scoring"):
        pds[rows] = bundle.pds(assemble(applications.take(rows), source, source.feature_version, bundle.spec))
    return pds


def examples_of(applications: Applications, source: Store, spec: FeatureSpec) -> Examples:
    """All of the applications' examples, in their order."""
    parts = by_month(applications, source)
    if len(parts) <= 1:
        return assemble(applications, source, source.feature_version, spec)
    joined = Examples.concat(
        assemble(applications.take(rows), source, source.feature_version, spec) for rows in parts
    )
    return joined.take(np.argsort(np.concatenate(parts)))


def by_month(applications: Applications, source: Store) -> list[np.ndarray]:
    """Chunks of one month each, so that a snapshot is read once and only earlier months leave the online store."""
    months = snapshot_months(source.feature_version, applications.days)
    order = np.argsort(months, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(months[order])) + 1)
    return [part for rows in runs for part in chunks(rows)]
