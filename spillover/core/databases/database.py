"""Opens a store where the project keeps it. Queries are written once, with `?` for each value."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from spillover.core.checksums import RESTORE
from spillover.core.databases.base import Connection, Store
from spillover.core.databases.sqlite import Sqlite, is_damage
from spillover.core.errors import Damaged, InputError
from spillover.core.project import Project
from spillover.core.services import ServiceError, Tenancy, enrolling, require_extra

LEDGER_FILE = "ledger.db"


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
        with self._turn:
            with self._using("begin") as (connection, _):
                yield connection
                connection.run("COMMIT")
            self._require_same_file()

    @contextmanager
    def amending(self) -> Iterator[Connection]:
        """Like `writing`, with updates and deletions. It is only for `erase` and the retention period."""
        with self.writing() as connection, connection.unguarded():
            yield connection

    def compact(self) -> None:
        with self._using("compact"):
            pass

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = None

    def damage(self, problem: str) -> Damaged:
        schema = postgres_schema(self.project)
        place = f"PostgreSQL's schema {schema}" if schema else self.store.path(self.project)
        return Damaged(place, problem, self.store.remedy)

    def set_aside(self) -> None:
        """Rename a damaged file, so that the next use starts an empty one."""
        if schema := postgres_schema(self.project):
            raise Damaged(f"PostgreSQL's schema {schema}", f"has altered rows in {self.store.title}", RESTORE)
        self.close()
        for path in list(self.project.state.glob(f"{self.store.file}*")):
            path.replace(path.with_name(f"damaged-{path.name}"))

    def _require_same_file(self) -> None:
        if isinstance(self._connection, Sqlite) and self.store.busy and self._connection.was_replaced():
            raise Damaged(
                self.store.path(self.project),
                "was removed or replaced while it was in use",
                "Put it back, or restart the server to use the file that is there now.",
            )

    @contextmanager
    def _using(self, first: str, *given: Any) -> Iterator[tuple[Connection, Any]]:
        with self._turn:
            # Before the `try`, since a new connection would start a new file beside the old one's write-ahead log.
            self._require_same_file()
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
            except BaseException as error:
                # Closing rolls back.
                self.close()
                if isinstance(error, sqlite3.Error | UnicodeDecodeError) and is_damage(error):
                    raise self.damage(f"is damaged ({str(error).splitlines()[0][:80]})") from None
                raise
            if isinstance(connection, Sqlite) and not self.store.busy:
                self.close()

    def _connect(self) -> Connection:
        if schema := postgres_schema(self.project):
            from spillover.core.databases.postgres import Postgres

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
        from spillover.core.databases.postgres import create_schema

        with enrolling(project):
            create_schema(project, tenancy.name)
            replace(tenancy, in_postgres=True).save(project)
    return tenancy.name
