"""The embedded MLflow's SQLite database: where it lies, and keeping its schema at the installed MLflow's."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from importlib import resources
from pathlib import Path

from filelock import FileLock

from spillover.core.databases.schema_change import changed_aside, fill_if_empty
from spillover.core.databases.sqlite import require_sound
from spillover.core.errors import InputError
from spillover.core.progress import step
from spillover.core.project import Project

SCHEMA = Path(__file__).parent / "templates" / "mlflow.sql"


def database(project: Project) -> Path:
    return project.state / "mlflow" / "mlflow.db"


def tracking_uri(project: Project) -> str:
    return sqlite_uri(database(project))


def sqlite_uri(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()


def create(path: Path) -> None:
    fill_if_empty(path, SCHEMA)
    _migrate(path)


def check(project: Project) -> None:
    require_sound(
        database(project), "Restore it from a backup, or move it away, and the next retrain fills a new one."
    )


def upgrade_schema(project: Project) -> None:
    with FileLock(f"{database(project)}.lock"):
        check(project)
        _migrate(database(project))


def _migrate(path: Path) -> None:
    """Migrate a database that an older MLflow wrote. MLflow's own migrations cannot resume after a kill."""
    with closing(sqlite3.connect(path, timeout=30)) as connection:
        (revision,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    if revision not in _revisions():
        raise InputError(f"{path} was written by a newer MLflow than the one installed. Upgrade MLflow.")
    if revision == _revisions()[0]:
        return
    with step("Upgrading MLflow's database"), changed_aside(path) as draft:
        command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", sqlite_uri(draft)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"MLflow could not upgrade {path}, which is unchanged: {done.stderr[-500:]}")


@cache
def _revisions() -> list[str]:
    """Of the installed MLflow's schema, newest first."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(resources.files("mlflow.store.db_migrations")))
    return [script.revision for script in scripts.walk_revisions()]
