"""A store's tables, and the connection that SQLite and PostgreSQL each provide to them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from spillover.core.checksums import RESTORE
from spillover.core.project import Project


@dataclass(frozen=True)
class Store:
    """Tables that change together."""

    title: str
    file: str
    # Each table's columns, with `{serial}` and `{bytes}` for the two types that the databases name differently.
    tables: dict[str, str]
    indexes: Sequence[str] = ()
    # Written on every request, so its file stays open and has a write-ahead log.
    busy: bool = False
    # What to do when its file is damaged.
    remedy: str = RESTORE

    def definitions(self, **types: str) -> list[str]:
        tables = [f"CREATE TABLE IF NOT EXISTS {name} ({of})" for name, of in self.tables.items()]
        return [*(table.format(**types) for table in tables), *self.indexes]

    def columns(self, table: str) -> list[str]:
        return [column.split()[0] for column in self.tables[table].split(",")]

    def path(self, project: Project) -> Path:
        return project.state / self.file


class Connection(Protocol):
    def run(self, query: str, *values: object) -> list[Any]: ...

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None: ...

    def begin(self) -> None:
        """Start writing. Writers take turns, so rows are numbered in the order in which they are committed."""

    def unguarded(self) -> AbstractContextManager[None]:
        """Within a write, let this block update and delete. No other connection ever can."""

    def compact(self) -> None:
        """Write the tables anew, so that nothing is left of the rows that were updated or deleted."""

    def close(self) -> None: ...
