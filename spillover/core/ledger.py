"""The audit trail. Its newest entry says what is current, so a run takes effect in one insert or not at all."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from spillover.core.databases.base import Store
from spillover.core.databases.database import LEDGER_FILE, Database
from spillover.core.project import Project

LEDGER = Store(
    "the audit trail",
    LEDGER_FILE,
    {
        "entries": """number {serial} PRIMARY KEY, at TEXT NOT NULL, action TEXT NOT NULL, actor TEXT NOT NULL,
            details TEXT NOT NULL, state TEXT NOT NULL"""
    },
)


@dataclass(frozen=True)
class State:
    book: str | None = None
    # The feature version, under the name that stored records give it.
    generation: str | None = None
    champion: str | None = None
    challenger: str | None = None


@dataclass(frozen=True)
class Entry:
    action: str
    actor: str
    # What is current once the entry is written.
    state: State
    details: dict[str, Any] = field(default_factory=dict)
    at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Ledger:
    def __init__(self, project: Project) -> None:
        self.project, self._database = project, Database(project, LEDGER)

    def state(self) -> State:
        rows = self._read("SELECT state FROM entries ORDER BY number DESC LIMIT 1")
        return State(**json.loads(rows[0][0])) if rows else State()

    def entries(self, *actions: str) -> list[Entry]:
        """Oldest first; only those of `actions`, when any is named."""
        rows = self._read("SELECT action, actor, state, details, at FROM entries ORDER BY number")
        return [
            Entry(action, actor, State(**json.loads(state)), json.loads(details), at)
            for action, actor, state, details, at in rows
            if not actions or action in actions
        ]

    def append(self, *entries: Entry) -> None:
        """Write all of the entries or none. The caller holds the project's lock."""
        with self._database.writing() as database:
            database.run_many(
                "INSERT INTO entries (at, action, actor, details, state) VALUES (?, ?, ?, ?, ?)",
                [
                    (e.at, e.action, e.actor, json.dumps(e.details, default=str), json.dumps(asdict(e.state)))
                    for e in entries
                ],
            )

    def _read(self, query: str) -> list[tuple[str, ...]]:
        return self._database.read(query) if self._database.exists() else []
