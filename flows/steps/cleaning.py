"""Reclaims the space of whatever no registered model, logged decision or running scorer needs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from spillover.core.files import PARTIAL, remove
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.data import versions
from spillover.features.store import locations
from spillover.features.store.feature_version import FeatureVersion, feature_versions_folder, shared_folder
from spillover.features.store.leases import leased
from spillover.models.registry.paths import artifacts_folder
from spillover.models.registry.versions import Registry
from spillover.models.training.candidates import work_folder
from spillover.models.training.comparison import studies_folder
from spillover.serving.decision_log.decisions import feature_versions_in_use


def tidy(project: Project) -> None:
    """After a scheduled run: only books and features, so a person's saved trials and open files stay."""
    with project.lock():
        _free_books_and_features(project)


def clean(project: Project) -> dict[str, Any]:
    with project.lock():
        before, runs = _size(project.state), {version.run_id for version in Registry(project).versions()}
        _free_books_and_features(project)
        _remove([*_others(artifacts_folder(project), runs), work_folder(project), studies_folder(project)])
        _remove([*project.state.rglob(f"{PARTIAL}*"), *project.reports.rglob(f"{PARTIAL}*")])
        after = _size(project.state)
    return {"freed_bytes": max(before - after, 0), "kept_bytes": after}


def _free_books_and_features(project: Project) -> None:
    feature_versions, registered = feature_versions_folder(project), Registry(project).versions()
    line = list(dict.fromkeys(entry.state.generation for entry in reversed(Ledger(project).entries())))
    # The one before too, since a server may have read the ledger and not yet taken hold of it.
    live = {name for name in line[:2] if name} | leased(feature_versions)
    # The log is read after the holds: a server logs its last decision before it lets go.
    needed = live | {version.generation for version in registered} | feature_versions_in_use(project)
    kept = [FeatureVersion.open(project, name) for name in needed]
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
    versions.collect(project, {feature_version.book for feature_version in kept})


def _others(folder: Path, names: set[str]) -> Iterator[Path]:
    return (path for path in folder.glob("*") if path.name not in names)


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
