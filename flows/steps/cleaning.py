"""Reclaims the space of whatever no registered model, rated month, logged decision or running scorer needs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from spillover.core.checksums import checksum_file
from spillover.core.errors import Damaged
from spillover.core.files import PARTIAL, remove
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.core.scratch import sweep
from spillover.data import versions
from spillover.data.incremental import receipt
from spillover.features.store import locations
from spillover.features.store.feature_version import (
    FeatureVersion,
    feature_versions_folder,
    latest_rows_folder,
    shared_folder,
)
from spillover.features.store.leases import leased
from spillover.flows.steps import retention
from spillover.models.registry.paths import UNREGISTERED, artifacts_folder
from spillover.models.registry.versions import Registry
from spillover.models.training.candidates import work_folder
from spillover.models.training.comparison import studies_folder
from spillover.serving.decision_log.decisions import feature_versions_in_use
from spillover.serving.ratings.stored import Ratings


def tidy(project: Project) -> None:
    """After a scheduled run: only what has expired, books and features. A person's trials and open files stay."""
    with project.lock():
        retention.apply(project)
        if project.settings.schedule.clean:
            _free_books_and_features(project)


def clean(project: Project) -> dict[str, Any]:
    with project.lock():
        before, runs = _size(project.state), {version.run_id for version in Registry(project).all_versions()}
        expired = retention.apply(project)
        _free_books_and_features(project)
        # People keep runs and models of their own in MLflow's folder too.
        begun = (mark.parent for mark in artifacts_folder(project).glob(f"*/{UNREGISTERED}"))
        _remove(
            [*(run for run in begun if run.name not in runs), work_folder(project), studies_folder(project)]
        )
        _remove([*project.state.rglob(f"{PARTIAL}*"), *project.reports.rglob(f"{PARTIAL}*")])
        sweep(project)
        after = _size(project.state)
    return {"freed_bytes": max(before - after, 0), "kept_bytes": after} | expired


def _free_books_and_features(project: Project) -> None:
    feature_versions, registered = feature_versions_folder(project), Registry(project).all_versions()
    states = [entry.state for entry in Ledger(project).entries()]
    line = list(dict.fromkeys(state.generation for state in reversed(states)))
    # The one before too, since a server may have read the ledger and not yet taken its lease.
    live = {name for name in line[:2] if name} | leased(feature_versions)
    # The log is read after the leases: a server logs its last decision before it ends its lease.
    needed = live | {version.generation for version in registered} | feature_versions_in_use(project)
    ratings = Ratings(project)
    months = ratings.ever_stored()
    needed |= {rated.generation for rated in months}
    kept = []
    for name in needed:
        with suppress(Damaged):
            kept.append(FeatureVersion.open(project, name))
    # `repair` rebuilds a damaged feature version from its book, so that book stays too.
    books = {found.book for found in kept} | {version.book for version in registered}
    books |= {str(state.book) for state in states if state.generation in needed}
    books |= {rated.book for rated in months}
    files = {
        file
        for feature_version in kept
        for months in feature_version.files.values()
        for file in months.values()
    }
    # First, so that a server that is down stops the clean-up before anything is removed.
    locations.free(project, live)
    _remove(_others(feature_versions, needed))
    # Replays read the offline files, and a promotion loads the online store that it needs.
    _remove(feature_version.online_folder for feature_version in kept if feature_version.id not in live)
    _remove(feature_versions.glob(f"*/{PARTIAL}*"))
    _remove(_others(shared_folder(project), files))
    _remove(_others(ratings.folder, {ratings.path(rated).name for rated in months}))
    if not needed:
        # What a failed first run carried forward for a next month.
        _remove(latest_rows_folder(project).glob("*"))
    versions.collect(project, books)
    receipt.collect(project)


def _others(folder: Path, names: set[str]) -> Iterator[Path]:
    kept = {path for name in names for path in (folder / name, checksum_file(folder / name))}
    return (path for path in folder.glob("*") if path not in kept)


def _remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        remove(path)


def _size(folder: Path) -> int:
    """A file with several links counts once."""
    sizes = {}
    for path in folder.rglob("*"):
        # Servers come and go with their journals meanwhile.
        with suppress(FileNotFoundError):
            if path.is_file():
                found = path.stat()
                sizes[found.st_ino] = found.st_size
    return sum(sizes.values())
