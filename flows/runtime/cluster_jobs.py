"""The work that a cluster can take. Jobs fill the stores that the steps read, so the steps find it done."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np

from spillover.core.errors import InputError
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.data import versions
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.materialise import Part, fill_parts
from spillover.flows.runtime import cluster
from spillover.flows.runtime.cluster import Job
from spillover.models.catalogue import model_class
from spillover.models.own.importing import is_own, search_project
from spillover.models.training.candidates import fit_candidate
from spillover.models.training.comparison import run_trial
from spillover.models.training.dataset import Dataset
from spillover.models.training.grid import Variant
from spillover.models.training.sample import draw_sample


@dataclass(frozen=True)
class DatasetId:
    """The ids with which a worker makes the same dataset from the project's folder."""

    feature_version: str
    as_of: date
    key: str
    portfolio: bool

    @classmethod
    def of(cls, dataset: Dataset, as_of: date) -> "DatasetId":
        return cls(dataset.feature_version.id, as_of, dataset.key, dataset.sample.portfolio)


def snapshots(project: Project, book: str, as_of: date, parts: list[Part]) -> None:
    months = sorted({month for kind, month in parts if kind == "snapshots"})
    # Each job first reads the months before its own, which one month does not repay.
    if not project.settings.services.ray or len(months) < 2:
        return
    with cluster.connected(project):
        shares = np.array_split(months, min(cluster.cores(project), len(months)))
        work = [[part for part in parts if share[0] <= part[1] <= share[-1]] for share in shares]
        cluster.spread(project, [Job("snapshots", fill_parts, (book, as_of, some)) for some in work])


def candidates(project: Project, dataset: Dataset, as_of: date, names: Sequence[str], seed: int) -> None:
    rows = DatasetId.of(dataset, as_of)
    with step(f"Training {', '.join(names)} on the cluster"):
        cluster.spread(project, [Job(name, _fit, (rows, name, seed), wants_gpu(name)) for name in names])


def trials(
    project: Project, dataset: Dataset, as_of: date, chosen: Sequence[Variant], seeds: Sequence[int]
) -> None:
    rows = DatasetId.of(dataset, as_of)
    jobs = [Job(v.label, _try, (rows, v, seed), wants_gpu(v.model)) for v in chosen for seed in seeds]
    with step(f"Running {len(jobs)} trials on the cluster"):
        cluster.spread(project, jobs)


def attempts(
    project: Project, dataset: Dataset, as_of: date, name: str, seed: int
) -> Callable[[list[dict[str, Any]]], list[float]] | None:
    """What gives the validation AUCs of a round of `tune`, when there is a cluster."""
    rows = DatasetId.of(dataset, as_of)

    def spread(options: list[dict[str, Any]]) -> list[float]:
        jobs = [Job(f"tune {name}", _attempt, (rows, name, one, seed), wants_gpu(name)) for one in options]
        return cluster.spread(project, jobs)

    return spread if project.settings.services.ray else None


def wants_gpu(name: str) -> bool:
    return model_class(name).uses_gpu


@lru_cache(1)
def _dataset(project: Project, rows: DatasetId) -> Dataset:
    feature_version = FeatureVersion.open(project, rows.feature_version)
    sample = draw_sample(
        project, versions.open_book(project, feature_version.book), rows.as_of, rows.portfolio
    )
    dataset = Dataset(project, feature_version, sample)
    if dataset.key != rows.key:
        raise InputError(
            "A Ray worker drew other rows. If spillover.toml was changed meanwhile, run this again."
        )
    return dataset


def _fit(project: Project, rows: DatasetId, name: str, seed: int) -> None:
    if is_own(name):
        search_project(project)
    fit_candidate(project, _dataset(project, rows), name, seed)


def _try(project: Project, rows: DatasetId, variant: Variant, seed: int) -> None:
    if is_own(variant.model):
        search_project(project)
    run_trial(project, _dataset(project, rows), variant, seed)


def _attempt(project: Project, rows: DatasetId, name: str, options: dict[str, Any], seed: int) -> float:
    from spillover.models.training.tuning import validation_auc

    return validation_auc(name, options, *_dataset(project, rows).for_fitting(), seed)
