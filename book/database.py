"""Append-only tables, in a SQLite file or in PostgreSQL. Queries are written once, with `?` for each value."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from book.errors import InputError
from book.project import Project
from book.services import ServiceError, Tenancy, enrolling, require_extra

LEDGER_FILE = "ledger.db"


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

    def definitions(self, **types: str) -> list[str]:
        tables = [f"CREATE TABLE IF NOT EXISTS {name} ({of})" for name, of in self.tables.items()]
        return [*(table.format(**types) for table in tables), *self.indexes]

    def path(self, project: Project) -> Path:
        return project.state / self.file


class Connection(Protocol):
    def run(self, query: str, *values: object) -> list[Any]: ...

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None: ...

    def begin(self) -> None:
        """Start writing. Writers take turns, so rows are numbered in the order in which they are committed."""

    def close(self) -> None: ...


class Sqlite:
    def __init__(self, path: Path, store: Store) -> None:
        self._file = sqlite3.connect(
            path, timeout=10 if store.busy else 30, check_same_thread=False, isolation_level=None
        )
        # With FULL, a commit returns only once the disk has it.
        script = ["PRAGMA journal_mode = WAL"] * store.busy + ["PRAGMA synchronous = FULL"]
        script += store.definitions(serial="INTEGER", bytes="BLOB")
        script += [
            f"CREATE TRIGGER IF NOT EXISTS no_{change}_of_{table} BEFORE {change} ON {table} "
            f"BEGIN SELECT RAISE(ABORT, '{store.title} is append-only'); END"
            for table in store.tables
            for change in ("update", "delete")
        ]
        self._file.executescript(";".join(script))

    def run(self, query: str, *values: object) -> list[Any]:
        return self._file.execute(query, values).fetchall()

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        self._file.executemany(query, rows)

    def begin(self) -> None:
        self._file.execute("BEGIN IMMEDIATE")

    def close(self) -> None:
        self._file.close()


class Database:
    """A store, wherever the project keeps it. Safe to share between threads."""

    def __init__(self, project: Project, store: Store) -> None:
        self.project, self.store = project, store
        self._connection: Connection | None = None
        self._turn = threading.RLock()

    def exists(self) -> bool:
        return bool(
            self._connection or postgres_schema(self.project) or self.store.path(self.project).exists()
        )

    def open(self) -> None:
        self.read("SELECT 1")

    def read(self, query: str, *values: object) -> list[Any]:
        with self._using("run", query, *values) as (_, rows):
            return rows

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All of the block's statements, or none."""
        with self._using("begin") as (connection, _):
            yield connection
            connection.run("COMMIT")

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _using(self, first: str, *given: Any) -> Iterator[tuple[Connection, Any]]:
        with self._turn:
            kept = self._connection
            try:
                try:
                    connection = kept or self._connect()
                    result = getattr(connection, first)(*given)
                except ServiceError:
                    if not kept:
                        raise
                    # The server may have restarted since the last call, and nothing is written yet.
                    self.close()
                    connection = self._connect()
                    result = getattr(connection, first)(*given)
                yield connection, result
            except BaseException:
                # Closing rolls back.
                self.close()
                raise
            if isinstance(connection, Sqlite) and not self.store.busy:
                self.close()

    def _connect(self) -> Connection:
        if schema := postgres_schema(self.project):
            from book.postgres import Postgres

            self._connection = Postgres(self.project, schema, self.store)
        else:
            self._connection = Sqlite(self.store.path(self.project), self.store)
        return self._connection


def postgres_schema(project: Project) -> str | None:
    """None for SQLite. Refuses when the settings name one place and the records lie in the other."""
    if not project.settings.services.postgres:
        if (stored := Tenancy.stored(project)) and stored.in_postgres:
            raise InputError(
                "This project's ledger and decisions are in PostgreSQL. Set SPILLOVER_POSTGRES_URL. To stop "
                "using PostgreSQL, then run `spillover services leave`, which brings them back."
            )
        return None
    require_extra("postgres")
    tenancy = Tenancy.of(project)
    if not tenancy.in_postgres:
        if (project.state / LEDGER_FILE).exists():
            raise InputError(
                "PostgreSQL is set, but this project's ledger and decisions are in its folder. Run `spillover "
                "services join` to move them, or remove SPILLOVER_POSTGRES_URL and [services] postgres."
            )
        from book.postgres import create_schema

        with enrolling(project):
            create_schema(project, tenancy.name)
            replace(tenancy, in_postgres=True).save(project)
    return tenancy.name
