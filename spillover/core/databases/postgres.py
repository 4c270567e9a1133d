"""PostgreSQL, through psycopg. Each project has a schema of its own."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier

from spillover.core.databases.base import Store
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.services import failure

# Without these timeouts, a server that vanishes would hold a request for many minutes. The address may override them.
TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
# A replica that freezes while it is writing must not stop the others.
SESSION = "SET search_path = {}; SET lock_timeout = '20s'; SET idle_in_transaction_session_timeout = '15s'"
APPEND_ONLY = """
CREATE OR REPLACE FUNCTION append_only() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE EXCEPTION USING MESSAGE = TG_ARGV[0] || ' is append-only'; END $$"""


def connect(project: Project, schema: str, autocommit: bool = True) -> psycopg.Connection:
    try:
        given = conninfo_to_dict(project.settings.services.address("postgres"))
    except psycopg.Error:
        raise InputError(
            "PostgreSQL's address has an unknown option or a bare `%`. Percent-encode a password's punctuation."
        ) from None
    with reported(project):
        options: dict[str, Any] = TIMEOUTS | given
        connection = psycopg.connect(autocommit=True, **options)
        connection.execute(SQL(SESSION).format(Identifier(schema)))
        connection.autocommit = autocommit
    return connection


@contextmanager
def reported(project: Project) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise failure(project, "postgres", error) from None


def create_schema(project: Project, schema: str) -> None:
    with closing(connect(project, schema)) as connection, reported(project):
        connection.execute(SQL("CREATE SCHEMA IF NOT EXISTS {}").format(Identifier(schema)))


class Postgres:
    def __init__(self, project: Project, schema: str, store: Store) -> None:
        self.project, self._server = project, connect(project, schema)
        self._tables = list(store.tables)
        self._lock = zlib.crc32(f"{schema}.{store.file}".encode())
        # This is null when the search path names no schema that exists.
        if self.run("SELECT current_schema()") == [(None,)]:
            self.close()
            raise InputError(
                f"This project's ledger is in the schema {schema}, which "
                f"{project.settings.services.shown('postgres')} lacks or does not let this user read. "
                "Use the database that has it, or restore it there from a backup."
            )
        if not self._has(store):
            self._create(schema, store)

    def run(self, query: str, *values: object) -> list[Any]:
        with reported(self.project):
            cursor = self._server.execute(query.replace("?", "%s"), _storable(values) or None)
            return cursor.fetchall() if cursor.description else []

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        if len(rows) == 1:
            # psycopg's pipeline costs more than it saves on one row.
            self.run(query, *rows[0])
            return
        with reported(self.project):
            self._server.cursor().executemany(query.replace("?", "%s"), map(_storable, rows))

    def begin(self) -> None:
        with reported(self.project):
            self._server.execute(f"BEGIN; SELECT pg_advisory_xact_lock({self._lock})", prepare=False)

    @contextmanager
    def unguarded(self) -> Iterator[None]:
        self.run("; ".join(f"ALTER TABLE {table} DISABLE TRIGGER append_only" for table in self._tables))
        yield
        self.run("; ".join(f"ALTER TABLE {table} ENABLE TRIGGER append_only" for table in self._tables))

    def compact(self) -> None:
        # The planner's statistics quote a column's commonest values.
        self.run(f"VACUUM (FULL, ANALYZE) {', '.join(self._tables)}")

    def close(self) -> None:
        self._server.close()

    def __del__(self) -> None:
        if hasattr(self, "_server"):
            self.close()

    def _has(self, store: Store) -> bool:
        """Whether its tables are there with every index, since a release may add one."""
        names = [*store.tables, *(index.partition(" ON ")[0].split()[-1] for index in store.indexes)]
        query = "SELECT relname FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
        return set(names) <= {name for (name,) in self.run(query)}

    def _create(self, schema: str, store: Store) -> None:
        self.run("BEGIN")
        self.run("SELECT pg_advisory_xact_lock(?)", zlib.crc32(schema.encode()))
        if not self._has(store):
            definitions = store.definitions(serial="BIGINT GENERATED BY DEFAULT AS IDENTITY", bytes="BYTEA")
            triggers = [
                f"DROP TRIGGER IF EXISTS append_only ON {table}; "
                f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
                f"EXECUTE FUNCTION append_only('{store.title}')"
                for table in store.tables
            ]
            for statement in (*definitions, APPEND_ONLY, *triggers):
                self.run(statement)
        self.run("COMMIT")


def _storable(values: Sequence[object]) -> list[object]:
    """PostgreSQL's text cannot hold a NUL. The columns of JSON, which replays read, have it escaped."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
