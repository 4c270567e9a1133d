"""Pseudonyms in databases: the decision log and the ledger, wherever they are, and any other SQLite file."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from spillover.core.databases.database import Database
from spillover.core.databases.sqlite import compact
from spillover.core.ledger import Ledger
from spillover.core.ledger_copies import Row
from spillover.core.project import Project
from spillover.core.pseudonyms import Pseudonyms
from spillover.serving.decision_log.decisions import DECISIONS, has_log
from spillover.serving.decision_log.retries import as_logged

BATCH = 2000
# A statement, and its values.
Change = tuple[str, Sequence[object]]


def is_sqlite(path: Path) -> bool:
    # By name, since closing a database's file would end this process's locks on it.
    return path.suffix in (".db", ".sqlite")


def in_decision_log(project: Project, names: Pseudonyms, dry_run: bool) -> int:
    """Gives the rows that change. A server may go on logging meanwhile."""

    def rewritten(cell: Any, column: str) -> Any:
        # Release 0.1.0 logged the body, in which the lender's own headers hide which field is a party.
        if column == "body":
            return as_logged(cell) if cell and names.may_be_in(cell) else cell
        return names.stored(cell, column)

    if not has_log(project):
        return 0
    count = 0
    with closing(Database(project, DECISIONS)) as log:
        if not dry_run:
            # A writer that began before the party was in the register has committed once this has its turn.
            with log.writing():
                pass
        for table in DECISIONS.tables:
            for changes in _changes(log.read, table, "number", DECISIONS.columns(table), rewritten):
                count += len(changes)
                if not dry_run:
                    with log.amending() as amended:
                        for statement, values in changes:
                            amended.run(statement, *values)
        if not dry_run:
            log.compact()
    return count


def in_ledger(project: Project, names: Pseudonyms, dry_run: bool) -> int:
    ledger = Ledger(project)
    rows = ledger.rows()
    now = (Row(*map(names.stored, row, Row._fields)) for row in rows)
    changed = [row for row, before in zip(now, rows, strict=True) if row != before]
    if not dry_run:
        ledger.amend(changed)
    return len(changed)


def in_sqlite(path: Path, names: Pseudonyms, dry_run: bool) -> int:
    """A library's database, whatever its tables."""
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as file:

        def read(query: str, *values: object) -> list[Any]:
            return file.execute(query, values).fetchall()

        changes: list[Change] = []
        for (table,) in read("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"):
            columns = [name for (name,) in read("SELECT name FROM pragma_table_info(?)", table)]
            changes += [one for some in _changes(read, table, "rowid", columns, names.stored) for one in some]
        if not dry_run:
            file.execute("BEGIN IMMEDIATE")
            for statement, values in changes:
                file.execute(statement, values)
            file.execute("COMMIT")
            # Also with no change, since a row that was deleted long ago may still lie in a free page.
            compact(file)
    return len(changes)


def _changes(
    read: Callable[..., list[Any]],
    table: str,
    key: str,
    columns: list[str],
    rewritten: Callable[[Any, str], Any],
) -> Iterator[list[Change]]:
    """The updates that a table needs, a batch of its rows at a time."""
    quoted = {name: '"' + name.replace('"', '""') + '"' for name in (table, *columns)}
    selected = ", ".join(quoted[column] for column in columns)
    query = f"SELECT {key}, {selected} FROM {quoted[table]} WHERE {key} > ? ORDER BY {key} LIMIT ?"
    last = -1
    while rows := read(query, last, BATCH):
        changes: list[Change] = []
        for number, *cells in rows:
            now = zip(columns, cells, map(rewritten, cells, columns), strict=True)
            if new := {quoted[column]: after for column, before, after in now if after != before}:
                assigned = ", ".join(f"{column} = ?" for column in new)
                changes.append(
                    (f"UPDATE {quoted[table]} SET {assigned} WHERE {key} = ?", [*new.values(), number])
                )
        if changes:
            yield changes
        last = rows[-1][0]
