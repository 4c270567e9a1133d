"""The decision log: every answer of the endpoint, on disk before it is sent."""

import json
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spillover.core.databases.base import Store
from spillover.core.databases.database import Database
from spillover.core.erased import Erased
from spillover.core.errors import InputError
from spillover.core.files import write_text
from spillover.core.project import Project
from spillover.core.services import ServiceError
from spillover.serving.decision_log.retries import fingerprint, hashed_key
from spillover.serving.limits import Refusal

if TYPE_CHECKING:
    import pandas as pd

DECISIONS = Store(
    "the decision log",
    "decisions.db",
    {
        "requests": "number {serial} PRIMARY KEY, idempotency_key TEXT, body {bytes} NOT NULL, answer {bytes} NOT NULL",
        "decisions": """number {serial} PRIMARY KEY, request_number BIGINT NOT NULL REFERENCES requests,
            decision_id TEXT NOT NULL UNIQUE, logged_at TEXT NOT NULL, application_id TEXT, firm_id TEXT,
            date TEXT NOT NULL, model_version TEXT NOT NULL, book TEXT NOT NULL, generation TEXT NOT NULL,
            pd DOUBLE PRECISION NOT NULL, grade TEXT NOT NULL, challenger_version TEXT,
            request TEXT NOT NULL, reasons TEXT NOT NULL, warnings TEXT NOT NULL, features {bytes} NOT NULL""",
        "shadows": "number {serial} PRIMARY KEY REFERENCES decisions, pd DOUBLE PRECISION, problem TEXT",
    },
    [
        "CREATE UNIQUE INDEX IF NOT EXISTS by_key ON requests (idempotency_key) WHERE idempotency_key IS NOT NULL",
        "CREATE INDEX IF NOT EXISTS by_date ON decisions (date, generation)",
        "CREATE INDEX IF NOT EXISTS by_request ON decisions (request_number)",
        "CREATE INDEX IF NOT EXISTS by_firm ON decisions (firm_id)",
    ],
    busy=True,
    remedy="Restore it from a backup. To start a new log instead, move it away with its `-wal` and `-shm` files.",
)
# Release 0.1.0 logged the key itself, and not its hash.
BY_KEY = "SELECT body, answer FROM requests WHERE idempotency_key IN (?, ?)"
AS_JSON = ("request", "reasons", "warnings")
# Holds an empty file for each feature version that a decision was made on.
PINS = "replayable"


@dataclass(frozen=True)
class Decision:
    decision_id: str
    logged_at: str
    application_id: str | None
    firm_id: str | None
    # The application's day, which is the day of the request when it gave none.
    date: str
    model_version: str
    book: str
    # The feature version, under the name that stored records give it.
    generation: str
    pd: float
    grade: str
    challenger_version: str | None
    # The fields that were sent and are among `Champion.logged`, under the book's names and in its types.
    request: dict[str, Any]
    reasons: list[dict[str, Any]]
    warnings: list[dict[str, str]]
    # The row that the model was given, packed by `answers.pack_features`.
    features: bytes


FIELDS = [field.name for field in fields(Decision)]


@dataclass(frozen=True)
class Exchange:
    """A request's body and its answer, byte for byte. One from the log has only the body's fingerprint."""

    body: bytes
    answer: bytes


@dataclass(frozen=True)
class Entry:
    """All that is logged of one request."""

    exchange: Exchange
    decisions: Sequence[Decision]
    key: str | None = None


def log_path(project: Project) -> Path:
    return DECISIONS.path(project)


def has_log(project: Project) -> bool:
    return Database(project, DECISIONS).exists()


class DecisionLog:
    """Safe to share between threads and processes, and in PostgreSQL between machines."""

    def __init__(self, project: Project) -> None:
        self._project, self._database = project, Database(project, DECISIONS)
        self._pinned: set[str] = set()
        self._database.open()

    def close(self) -> None:
        self._database.close()

    def append(self, exchange: Exchange, decisions: Sequence[Decision], key: str | None = None) -> Exchange:
        return self.append_all([Entry(exchange, decisions, key)])[0]

    def append_all(self, entries: Sequence[Entry]) -> list[Exchange]:
        """Log all of them in one commit, or none. For one whose key is taken, give the exchange that took it."""
        # Before the transaction, during which the other workers wait.
        requests = [_request_row(entry) for entry in entries]
        rows = [[_row(made) for made in entry.decisions] for entry in entries]
        if unpinned := {made.generation for entry in entries for made in entry.decisions} - self._pinned:
            with _or_refuse():
                _pin(self._project, unpinned)
            self._pinned |= unpinned
        logged, numbered = [], []
        with _or_refuse(), self._database.writing() as database:
            # Read in this writer's turn, so that `erase` finds every row that was written without it.
            if erased := Erased.of(self._project.state):
                for entry, request, its_rows in zip(entries, requests, rows, strict=True):
                    _hide_erased(erased, entry, request, its_rows)
            for entry, request, its_rows in zip(entries, requests, rows, strict=True):
                added = database.run(
                    "INSERT INTO requests (idempotency_key, body, answer) VALUES (?, ?, ?) "
                    "ON CONFLICT DO NOTHING RETURNING number",
                    *request,
                )
                numbered += [(*added[0], *row) for row in its_rows] if added else []
                logged.append(
                    entry.exchange if added else Exchange(*database.run(BY_KEY, request[0], entry.key)[0])
                )
            database.run_many(
                f"INSERT INTO decisions (request_number, {', '.join(FIELDS)}) VALUES (?{', ?' * len(FIELDS)})",
                numbered,
            )
        return logged

    def answered(self, key: str) -> Exchange | None:
        with _or_refuse():
            rows = self._database.read(BY_KEY, hashed_key(key), key)
        return Exchange(*rows[0]) if rows else None

    def made_with(self, decision_id: str) -> list[Decision]:
        """The decisions of the request that this one answered, in order."""
        where = "request_number = (SELECT request_number FROM decisions WHERE decision_id = ?)"
        return list(self._decisions(f"{where} ORDER BY number", decision_id).values())

    def answer_to(self, decision_id: str) -> dict[str, Any]:
        """The answer that gave this decision. Only it holds the PDs at other horizons."""
        query = (
            "SELECT answer FROM requests r JOIN decisions ON r.number = request_number WHERE decision_id = ?"
        )
        return _parsed(self._project, self._database.read(query, decision_id)[0][0])

    def awaiting_shadow(self, after: int, most: int) -> tuple[dict[int, Decision], int]:
        """Those of the `most` decisions past number `after` whose challenger has not scored, and the last looked at."""
        last = min(after + most, self._database.read("SELECT coalesce(max(number), 0) FROM decisions")[0][0])
        waiting = self._decisions(
            "number > ? AND number <= ? AND challenger_version IS NOT NULL "
            "AND NOT EXISTS (SELECT 1 FROM shadows WHERE shadows.number = decisions.number)",
            after,
            last,
        )
        return waiting, last

    def last_shadow(self) -> int:
        return self._database.read("SELECT coalesce(max(number), 0) FROM shadows")[0][0]

    def append_shadows(self, shadows: Sequence[tuple[int, float | None, str | None]]) -> None:
        """Each is a decision's number, with the challenger's PD or with why there is none."""
        with self._database.writing() as database:
            database.run_many("INSERT INTO shadows VALUES (?, ?, ?) ON CONFLICT DO NOTHING", shadows)

    def _decisions(self, where: str, *values: object) -> dict[int, Decision]:
        found = {}
        for number, *row in self._database.read(
            f"SELECT number, {', '.join(FIELDS)} FROM decisions WHERE {where}", *values
        ):
            stored = dict(zip(FIELDS, row, strict=True))
            found[number] = Decision(
                **stored | {name: _parsed(self._project, stored[name]) for name in AS_JSON}
            )
        return found


def _request_row(entry: Entry) -> list[Any]:
    """A request without a key cannot be retried, so nothing is kept to know it by."""
    known_by = [hashed_key(entry.key), fingerprint(entry.exchange.body)] if entry.key else [None, b""]
    return [*known_by, entry.exchange.answer]


def _hide_erased(erased: Erased, entry: Entry, request: list[Any], rows: list[list[Any]]) -> None:
    names = erased.found_in([], set(_texts([made.request for made in entry.decisions])), pending=True)
    if names.names:
        request[-1] = names.stored(request[-1], "answer")
        rows[:] = [list(map(names.stored, row, FIELDS)) for row in rows]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _row(made: Decision) -> list[Any]:
    return [json.dumps(getattr(made, name)) if name in AS_JSON else getattr(made, name) for name in FIELDS]


@contextmanager
def _or_refuse() -> Iterator[None]:
    """The log's disk is full or its server down, or the log has been moved or replaced since this replica started."""
    try:
        yield
    except (sqlite3.Error, OSError, ServiceError, InputError) as error:
        logging.getLogger("spillover").error("a decision could not be logged: %s", error)
        message = "The decision could not be logged, so none was made. Try again; the server's log says why."
        raise Refusal(503, "not_logged", message) from None


def read_decisions(project: Project, start: date, stop: date) -> "pd.DataFrame":
    """The decisions on applications dated in [start, stop), in the order that they were made.

    `date` is a naive timestamp and `logged_at` one in UTC. `challenger_pd` is NaN until the challenger has scored.
    """
    return _table(project, "date >= ? AND date < ? ORDER BY number", f"{start:%Y-%m-%d}", f"{stop:%Y-%m-%d}")


def decisions_of(project: Project, ids: Sequence[str]) -> "pd.DataFrame":
    """Like `read_decisions`, of the requests that gave one of these as their `firm_id`, the newest first."""
    return _table(project, f"firm_id IN (NULL{', ?' * len(ids)}) ORDER BY number DESC", *ids)


def _table(project: Project, where: str, *values: object) -> "pd.DataFrame":
    import pandas as pd

    own = ["decision_id", "logged_at", "application_id", "firm_id", "date", "model_version", "generation"]
    own += ["pd", "grade", "request", "challenger_version"]
    rows = _query(
        project,
        f"SELECT {', '.join(f'd.{name}' for name in own)}, s.pd FROM decisions d LEFT JOIN shadows s USING (number) "
        f"WHERE {where}",
        *values,
    )
    table = pd.DataFrame(rows, columns=[*own, "challenger_pd"]).astype({"pd": float, "challenger_pd": float})
    return table.assign(
        logged_at=pd.to_datetime(table["logged_at"], utc=True, format="ISO8601"),
        date=pd.to_datetime(table["date"]),
        request=table["request"].map(partial(_parsed, project)),
    )


def feature_versions_in_use(project: Project) -> set[str]:
    """The feature versions that `replay` needs. The pins name them even while the log is away or is an old backup."""
    logged = {name for (name,) in _query(project, "SELECT DISTINCT generation FROM decisions")}
    return logged | {pin.stem for pin in (project.state / PINS).glob("[!.]*.pin")}


def _pin(project: Project, feature_versions: set[str]) -> None:
    for name in feature_versions:
        write_text(project.state / PINS / f"{name}.pin", "")


def _parsed(project: Project, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise Database(project, DECISIONS).damage("is damaged: a decision in it is not JSON") from None


def _query(project: Project, query: str, *values: object) -> list[Any]:
    if not has_log(project):
        return []
    with closing(Database(project, DECISIONS)) as database:
        return database.read(query, *values)
