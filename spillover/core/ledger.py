"""The audit trail. Its newest entry says what is current, so a run takes effect in one insert or not at all."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from spillover.core.databases.base import Store
from spillover.core.databases.database import LEDGER_FILE, Database
from spillover.core.erased import Erased
from spillover.core.errors import Busy, Damaged
from spillover.core.ledger_copies import LedgerCopies, Row
from spillover.core.project import Project

LEDGER = Store(
    "the audit trail",
    LEDGER_FILE,
    {
        "entries": """number {serial} PRIMARY KEY, at TEXT NOT NULL, action TEXT NOT NULL, actor TEXT NOT NULL,
            details TEXT NOT NULL, state TEXT NOT NULL"""
    },
    remedy="Restore the latest one from a backup, or run `spillover repair` to rebuild it from its entries' copies.",
)
ROWS = f"SELECT {', '.join(Row._fields)} FROM entries ORDER BY number"
NEWEST_ROW = f"{ROWS} DESC LIMIT 1"
INSERT = f"INSERT INTO entries ({', '.join(Row._fields)}) VALUES (?, ?, ?, ?, ?, ?)"


@dataclass(frozen=True)
class State:
    book: str | None = None
    # The feature version, under the name that stored records give it.
    generation: str | None = None
    champion: str | None = None
    challenger: str | None = None
    # Those two score applications, and these rate borrowers.
    portfolio_champion: str | None = None
    portfolio_challenger: str | None = None
    # How often `erase` has rewritten stored files, which otherwise never change.
    erasures: int = 0


@dataclass(frozen=True)
class Entry:
    action: str
    actor: str
    # What is current once the entry is written.
    state: State
    details: dict[str, Any] = field(default_factory=dict)
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Overtaken(Busy):
    """Another change was committed after the state on which this one was planned."""


class Ledger:
    """Every read is checked against the entries' copies, so nothing acts on a ledger that has lost some."""

    def __init__(self, project: Project) -> None:
        self.project, self._database = project, Database(project, LEDGER)
        self._copies, self._checked = LedgerCopies(project), set[Row]()

    def state(self) -> State:
        rows = self._read(NEWEST_ROW)
        # The endpoint asks five times a second, so the whole trail is checked only when its end has moved.
        if (
            not self._checked.issuperset(rows)
            or self._copies.path(rows[0].number + 1 if rows else 1).exists()
        ):
            rows = self.rows()
        return self._entry(rows[-1]).state if rows else State()

    def entries(self, *actions: str) -> list[Entry]:
        """Oldest first; only those of `actions`, when any is named."""
        return [self._entry(row) for row in self.rows() if not actions or row.action in actions]

    def append(self, *entries: Entry, after: State | None = None) -> None:
        """Write all of the entries or none. With `after`, raise `Overtaken` unless that is still the state."""
        if not entries:
            return
        self.rows()
        with self._database.writing() as database:
            newest = [Row(*row) for row in database.run(NEWEST_ROW)]
            if after not in (None, self._entry(newest[0]).state if newest else State()):
                raise Overtaken(
                    "The champion or the features changed meanwhile. See `spillover status`, and try again."
                )
            rows = [
                Row(
                    number,
                    e.at,
                    e.action,
                    e.actor,
                    json.dumps(e.details, default=str),
                    json.dumps(asdict(e.state)),
                )
                for number, e in enumerate(entries, newest[0].number + 1 if newest else 1)
            ]
            database.run_many(INSERT, rows)
        for row in rows:
            self._copies.save(row)

    def commit(self, plan: Callable[[State], Sequence[Entry]]) -> Sequence[Entry]:
        """Append the entries that `plan` makes of the current state, and give them.

        A rollback does not wait for the project's lock. If one comes between, `plan` is asked again.
        """
        while True:
            entries = plan(state := self.state())
            with suppress(Overtaken):
                self.append(*entries, after=state)
                return entries

    def amend(self, rows: Sequence[Row]) -> None:
        """Put these in the place of the rows with their numbers. It is only for `erase`."""
        if not self._database.exists():
            return
        with self._database.amending() as database:
            for row in rows:
                database.run(
                    "UPDATE entries SET actor = ?, details = ? WHERE number = ?",
                    row.actor,
                    row.details,
                    row.number,
                )
                # A row without a copy is taken as it is, so a kill leaves no disagreement.
                self._copies.path(row.number).unlink(missing_ok=True)
        for row in rows:
            self._copies.save(row)
        self._database.compact()

    def restore(self) -> int:
        """Put back, from their copies, the entries that are lost or altered. Gives how many were written."""
        try:
            held, readable = set(self._read(ROWS)), True
        except Damaged:
            held, readable = set(), False
        wanted = self._copies.merged_with(held)
        if not readable or not held <= wanted:
            self._database.set_aside()
            held = set()
        if rows := sorted(wanted - held):
            with self._database.writing() as database:
                database.run_many(INSERT, rows)
        return len(rows)

    def rows(self) -> list[Row]:
        # Whatever follows the ledger thus knows the keys of the parties that it says were erased.
        Erased.of(self.project.state)
        # The copies are listed first, since each is written only after its entry.
        expected, rows = self._copies.numbers(), self._read(ROWS)
        if lost := expected - {row.number for row in rows}:
            problem = f"lacks {len(lost):,} of the audit trail's entries" if rows else "is missing or empty"
            raise self._database.damage(problem)
        for row in rows:
            if row not in self._checked and not self._copies.agree_with(row):
                raise self._database.damage(f"is damaged: entry {row.number} is not as it was written")
            self._checked.add(row)
        return rows

    def _entry(self, row: Row) -> Entry:
        return Entry(row.action, row.actor, State(**json.loads(row.state)), json.loads(row.details), row.at)

    def _read(self, query: str) -> list[Row]:
        return [Row(*row) for row in self._database.read(query)] if self._database.exists() else []
