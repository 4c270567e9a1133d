"""Changes a library's SQLite database wholly or not at all, though the library's own migrations are not atomic."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spillover.core.files import PARTIAL


@contextmanager
def changed_aside(database: Path) -> Iterator[Path]:
    """Yield a copy to change, which is written back if the block succeeds. Nothing else may write meanwhile."""
    with TemporaryDirectory(prefix=PARTIAL, dir=database.parent) as scratch:
        draft = Path(scratch, database.name)
        _copy(database, draft)
        yield draft
        _copy(draft, database)


def fill_if_empty(database: Path, dump: Path) -> None:
    """Start a new database from a dump of the library's schema, in place of its hundred migrations."""
    if database.exists() and database.stat().st_size:
        return
    with closing(sqlite3.connect(":memory:")) as draft, closing(sqlite3.connect(database)) as written:
        draft.executescript(dump.read_text())
        draft.backup(written)


def _copy(source: Path, target: Path) -> None:
    # One transaction. Unlike a rename, it is also safe beside open connections and a journal.
    with closing(sqlite3.connect(source, timeout=30)) as read, closing(sqlite3.connect(target)) as written:
        read.backup(written)
