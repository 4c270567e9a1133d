"""Format 2 kept no checksums, and only the decision log said which features a replay needs."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from spillover.core.checksums import seal
from spillover.core.errors import Damaged
from spillover.core.files import write_text

SEALED = [
    "book/months",
    "features/months",
    "features/generations/[!.]*",
    "work/[!.]*",
    "studies/[!.]*",
]
VERSIONS_IN_MLFLOW = (
    "SELECT count(DISTINCT value) FROM model_version_tags WHERE name = 'spillover' AND key = 'version'"
)


def migrate(state: Path) -> None:
    _require_whole_ledger(state)
    for pattern in SEALED:
        for folder in state.glob(pattern):
            seal(folder)
    for bundle in state.glob("mlflow/artifacts/*/artifacts/model/data/bundle"):
        seal(bundle)
        seal(bundle.parents[2] / "evidence")
    logged = {name for (name,) in _rows(state / "decisions.db", "SELECT DISTINCT generation FROM decisions")}
    # A log that is away or in PostgreSQL could need any of them.
    for name in logged or [folder.name for folder in state.glob("features/generations/[!.]*")]:
        write_text(state / "replayable" / f"{name}.pin", "")


def _require_whole_ledger(state: Path) -> None:
    """From now on the ledger is checked against copies of the entries that it has today, so it must have all.

    MLflow's registry is the only other record of the versions, and is written after the ledger.
    """
    services, mlflow = state / "services.json", state / "mlflow" / "mlflow.db"
    if services.exists() and json.loads(services.read_bytes()).get("in_postgres"):
        return
    registered = _rows(state / "ledger.db", "SELECT number FROM entries WHERE action = 'register'")
    if any(count > len(registered) for (count,) in _rows(mlflow, VERSIONS_IN_MLFLOW)):
        raise Damaged(
            state / "ledger.db",
            "is missing, damaged or old: it lacks versions that MLflow's registry has",
            f"Restore the latest one from a backup. To give those versions up instead, move {mlflow} away.",
        )


def _rows(database: Path, query: str) -> list[Any]:
    """No rows, if the database is missing or damaged."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
            return connection.execute(query).fetchall()
    except sqlite3.DatabaseError:
        return []
