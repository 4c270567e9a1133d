"""Where a table's rows come from, as a list of files. A query's result is one Parquet file."""

import glob
from contextlib import suppress
from pathlib import Path

from spillover.core.contracts import section_of
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.settings.table import TableSettings
from spillover.data.sources.listing import SourceFile, matching_files

__all__ = ["SourceFile", "check_apart", "source_files"]


def source_files(root: Path, table: str, settings: TableSettings, scratch: Path) -> list[SourceFile]:
    """In a fixed order. `scratch` is a private folder that the caller removes."""
    # SQLAlchemy and DuckDB are slow to import, and most books need neither.
    if settings.url_env:
        from spillover.data.sources.warehouse import warehouse_result

        return [warehouse_result(root, settings, scratch)]
    if settings.query:
        from spillover.data.sources.query.running import query_result

        return [query_result(root, table, settings, scratch)]
    if files := matching_files(root, settings.path, scratch):
        return files
    raise InputError(
        f'No file matches `path = "{settings.path}"` under {section_of(table)}. '
        f'Name a file, or a glob such as "{table}/*.csv", relative to {root}.'
    )


def check_apart(project: Project, path: Path, option: str = "--out") -> None:
    """Refuse an output file that the next run would take for part of the book."""
    for name, table in project.settings.tables.given.items():
        if would_read(project.root, table, path):
            raise InputError(f"{path} would be read as the book's {name} table. Choose another {option}.")


def would_read(root: Path, settings: TableSettings, path: Path) -> bool:
    """Whether a file written at `path` would be read as part of the table."""
    patterns = [settings.path] if settings.path else []
    if settings.query and not settings.url_env:
        from spillover.data.sources.query.statement import Statement

        # A query that cannot be parsed reads nothing, and `validate` says why.
        with suppress(InputError):
            patterns = [pattern for read in Statement(settings).reads for pattern in read.patterns]
    target = path.resolve()
    return any(
        target == (root / p).resolve() or target.match(str(Path(glob.escape(str(root)), p))) for p in patterns
    )
