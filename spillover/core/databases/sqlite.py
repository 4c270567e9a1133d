"""A store in a SQLite file."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spillover.core.databases.base import Store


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
