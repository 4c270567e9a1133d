"""A store in a SQLite file."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from spillover.core.databases.base import Store
from spillover.core.errors import Busy, Damaged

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


def compact(file: sqlite3.Connection) -> None:
    """Leaves no free page, and an empty write-ahead log."""
    file.execute("VACUUM")
    if file.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        path = file.execute("PRAGMA database_list").fetchone()[2]
        raise Busy(f"Another program is in the middle of reading {path}. Try again when it has finished.")


class Sqlite:
    def __init__(self, path: Path, store: Store) -> None:
        self._file = sqlite3.connect(
            path, timeout=10 if store.busy else 30, check_same_thread=False, isolation_level=None
        )
        # With FULL, a commit returns only once the disk has it.
        script = ["PRAGMA journal_mode = WAL"] * store.busy + [
            "PRAGMA synchronous = FULL",
            "PRAGMA secure_delete = ON",
        ]
        script += store.definitions(serial="INTEGER", bytes="BLOB")
        self._guards = {
            f"no_{change}_of_{table}": f"CREATE TRIGGER IF NOT EXISTS no_{change}_of_{table} "
            f"BEFORE {change} ON {table} BEGIN SELECT RAISE(ABORT, '{store.title} is append-only'); END"
            for table in store.tables
            for change in ("update", "delete")
        }
        self._file.executescript(";".join([*script, *self._guards.values()]))
        self._compactions = self._compacted()
        self._paths = [path, *[path.with_name(f"{path.name}-wal")] * store.busy]
        self._inodes, self._size = [file.stat().st_ino for file in self._paths if file.exists()], 0

    def was_replaced(self) -> bool:
        """SQLite goes on committing to a file that has been removed, where nobody could read it again."""
        try:
            found = [file.stat() for file in self._paths[: len(self._inodes)]]
        except FileNotFoundError:
            return True
        # A file that has shrunk was overwritten, unless it says that it was compacted.
        if found[0].st_size < self._size:
            with suppress(sqlite3.DatabaseError):
                if (compactions := self._compacted()) > self._compactions:
                    self._compactions, self._size = compactions, 0
        self._size = max(self._size, found[0].st_size)
        return [file.st_ino for file in found] != self._inodes or found[0].st_size < self._size

    def run(self, query: str, *values: object) -> list[Any]:
        return self._file.execute(query, values).fetchall()

    def run_many(self, query: str, rows: Sequence[Sequence[object]]) -> None:
        self._file.executemany(query, rows)

    def begin(self) -> None:
        self._file.execute("BEGIN IMMEDIATE")

    @contextmanager
    def unguarded(self) -> Iterator[None]:
        for name in self._guards:
            self.run(f"DROP TRIGGER {name}")
        yield
        for guard in self._guards.values():
            self.run(guard)

    def compact(self) -> None:
        self.run(f"PRAGMA user_version = {self._compacted() + 1}")
        compact(self._file)

    def close(self) -> None:
        self._file.close()

    def _compacted(self) -> int:
        return self.run("PRAGMA user_version")[0][0]
