"""The project's own Prefect database, and keeping its schema at the installed Prefect's."""

import asyncio
import os
import sqlite3
import zlib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from spillover.core.databases.schema_change import changed_aside, fill_if_empty
from spillover.core.databases.sqlite import require_sound
from spillover.core.project import Project
from spillover.flows.runtime.environment import prefect_home

FILE = "prefect.db"
SCHEMA = Path(__file__).parent / "templates" / "prefect.sql"
# A run that is scheduled or under way has no end. Its states and tasks go with it, by their foreign keys.
ENDED = """SELECT id FROM flow_run
    WHERE end_time < :before AND state_type IN ('COMPLETED', 'FAILED', 'CRASHED', 'CANCELLED')"""
PRUNING = [
    *(
        f"DELETE FROM {table} WHERE flow_run_id IN ({ENDED})"
        for table in ("log", "artifact_collection", "artifact")
    ),
    *(f"DELETE FROM {table} WHERE occurred < :before" for table in ("event_resources", "events")),
    f"DELETE FROM flow_run WHERE id IN ({ENDED})",
]


def check(project: Project) -> None:
    home = prefect_home(project)
    require_sound(
        home / FILE,
        f"Delete {home}, which holds only past runs and the schedules, "
        "and run `spillover schedule` if you use them.",
    )


def prune(project: Project, days: int) -> int:
    """Delete the runs that ended over `days` ago, and give how many. Prefect's own pruning needs its server."""
    database = prefect_home(project) / FILE
    if not database.exists():
        return 0
    before = {"before": f"{datetime.now(UTC) - timedelta(days):%Y-%m-%d %H:%M:%S}"}
    with FileLock(f"{database}.lock"):
        check(project)
        fill_if_empty(database, SCHEMA)
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            with connection:
                return [connection.execute(statement, before).rowcount for statement in PRUNING][-1]


def release() -> int:
    """The installed Prefect, as a number for SQLite's `user_version`, which says who last checked the schema."""
    return zlib.crc32(metadata.version("prefect").encode()) >> 1


def update_schema() -> None:
    """Create or migrate the database in PREFECT_HOME on a copy, since Prefect cannot finish an interrupted change."""
    database = Path(os.environ["PREFECT_HOME"], FILE)
    with FileLock(f"{database}.lock"):
        fill_if_empty(database, SCHEMA)
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            if connection.execute("PRAGMA user_version").fetchone() == (release(),):
                return
        with changed_aside(database) as draft:
            migrate(draft)


def migrate(database: Path) -> None:
    from prefect.server.database import provide_database_interface
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import temporary_database_config

    with temporary_database_config(AioSqliteConfiguration(f"sqlite+aiosqlite:///{database}")):
        asyncio.run(provide_database_interface().create_db())
    with closing(sqlite3.connect(database)) as connection:
        connection.execute(f"PRAGMA user_version = {release()}")
