"""Ratings and watchlists as CSV files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from spillover.core.errors import InputError
from spillover.core.files import atomic
from spillover.core.project import Project
from spillover.core.spreadsheets import write_csv
from spillover.data.sources.files import check_apart
from spillover.serving.ratings.watchlist import part_paths


@contextmanager
def destination(project: Project, out: Path) -> Iterator[Path]:
    """A file that becomes `out` if the block succeeds. It is made first, so that a faulty `out` stops a run early."""
    if out.suffix.lower() != ".csv" or (out.exists() and not out.is_file()):
        raise InputError(f"{out} is not a .csv file. Choose another --out.")
    check_apart(project, out)
    with _writable(out):
        out.parent.mkdir(parents=True, exist_ok=True)
    with atomic(out) as partial:
        with _writable(out):
            partial.touch()
        yield partial


def export(project: Project, table: pd.DataFrame, out: Path) -> None:
    with destination(project, out) as partial:
        write_csv(table, partial)


def export_parts(project: Project, parts: dict[str, pd.DataFrame], folder: Path) -> None:
    """The folder must be new, since a list left from another month would pass for this one's."""
    if folder.exists():
        raise InputError(f"{folder} exists. Name a new folder, or a .csv file, for --out.")
    paths = part_paths(folder, list(parts))
    for path in paths:
        check_apart(project, path)
    with _writable(folder), atomic(folder) as partial:
        partial.mkdir()
        for path, rows in zip(paths, parts.values(), strict=True):
            write_csv(rows, partial / path.name)


@contextmanager
def _writable(out: Path) -> Iterator[None]:
    try:
        yield
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
