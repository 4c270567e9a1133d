"""Reclaims the space of whatever no registered model, logged decision or running server needs."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from book import versions
from book.files import PARTIAL
from book.ledger import Ledger
from book.project import Project
from features import online_stores
from features.generation import Generation, generations_folder, shared_folder
from models.candidates import work_folder
from models.comparison import studies_folder
from models.registry import Registry, artifacts_folder
from serving.decisions import generations_in_use


def clean(project: Project) -> dict[str, Any]:
    with project.lock():
        before, registered = _size(project.state), Registry(project).versions()
        line = list(dict.fromkeys(e.state.generation for e in reversed(Ledger(project).entries())))
        # A server answers from the previous generation until it has loaded the current one.
        live = {name for name in line[:2] if name}
        live |= {version.generation for version in registered if "features_wait_on" in version.results}
        needed = live | {version.generation for version in registered} | generations_in_use(project)
        kept = [Generation.open(project, name) for name in needed]
        files = {
            file for generation in kept for months in generation.files.values() for file in months.values()
        }
        unneeded = [
            *_others(generations_folder(project), needed),
            # Replays read the offline files.
            *(generation.online_folder for generation in kept if generation.id not in live),
            *_others(shared_folder(project), files),
            *_others(artifacts_folder(project), {version.run_id for version in registered}),
            work_folder(project),
            studies_folder(project),
        ]
        # First, so that a server that is down stops the clean-up before anything is removed.
        online_stores.free(project, live)
        for path in unneeded:
            # Renamed first, so that an interrupted clean-up leaves nothing that looks whole.
            if path.exists() and not path.name.startswith(PARTIAL):
                path.rename(path.with_name(PARTIAL + path.name))
        for path in [*project.state.rglob(f"{PARTIAL}*"), *project.reports.rglob(f"{PARTIAL}*")]:
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        versions.collect(project, {generation.book for generation in kept})
        after = _size(project.state)
    return {"freed_bytes": max(before - after, 0), "kept_bytes": after}


def _others(folder: Path, names: set[str]) -> Iterator[Path]:
    return (path for path in folder.glob("*") if path.name not in names)


def _size(folder: Path) -> int:
    """A file with several links counts once."""
    return sum(
        {(s := path.stat()).st_ino: s.st_size for path in folder.rglob("*") if path.is_file()}.values()
    )
