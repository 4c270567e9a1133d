"""Where each table of a stored book came from. It is no part of the version, which depends on the rows alone."""

from pathlib import Path
from typing import Any

from spillover.core.files import read_json, write_json
from spillover.core.project import Project


def save(project: Project, version: str, checksums: dict[str, dict[str, str]]) -> None:
    """`checksums` has each file's SHA-256, by table and file. A query's file is its result."""
    sources = {
        name: settings.model_dump(include={"path", "query", "url_env"}, exclude_defaults=True)
        | {"files": checksums[name]}
        for name, settings in project.settings.tables.given.items()
    }
    write_json(folder(project) / f"{version}.json", sources)


def load(project: Project, version: str) -> dict[str, dict[str, Any]]:
    """By table: its `path`, or its `query` and `url_env`, and its `files`. Release 0.1.0 stored none."""
    path = folder(project) / f"{version}.json"
    return read_json(path) if path.exists() else {}


def folder(project: Project) -> Path:
    return project.state / "book" / "sources"
