"""A store in a SQLite file."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from spillover.core.databases.base import Store
from spillover.core.errors import Damaged

# What SQLite reports of a sound file that it cannot use just now, or of a write that it refuses.
NOT_DAMAGE = re.compile("SQLITE_(BUSY|LOCKED|FULL|IOERR|CANTOPEN|NOMEM|PERM|CONSTRAINT|READONLY|PROTOCOL)")


def is_damage(error: Exception) -> bool:
    """Damage shows in many ways: as a malformed page, but also as an unknown column or as text that is not UTF-8."""
    return not NOT_DAMAGE.match(getattr(error, "sqlite_errorname", ""))


def require_sound(path: Path, remedy: str) -> None:
    """Check a library's database, if there is one, before the library fails on it in words of its own."""
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, timeout=30)) as connection:
            (found,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not is_damage(error):
            raise
        found = str(error)
    if found != "ok":
        raise Damaged(path, f"is damaged ({found.splitlines()[-1][:80]})", remedy)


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
        self._paths = [path, *[path.with_name(f"{path.name}-wal")] * store.busy]
        self._inodes, self._size = [file.stat().st_ino for file in self._paths if file.exists()], 0

    def was_replaced(self) -> bool:
        """SQLite goes on committing to a file that has been removed, where nobody could read it again."""
        try:
            found = [file.stat() for file in self._paths[: len(self._inodes)]]
        except FileNotFoundError:
            return True
        # The store is append-only, so a file that has shrunk was overwritten.
        self._size = max(self._size, found[0].st_size)
        return [file.st_ino for file in found] != self._inodes or found[0].st_size < self._size

    def run(self, query: str, *values: object) -> list[Any]:
        return self._file.execute(query, values).fetchall()

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        self._file.executemany(query, rows)

    def begin(self) -> None:
        self._file.execute("BEGIN IMMEDIATE")

    def close(self) -> None:
        self._file.close()
