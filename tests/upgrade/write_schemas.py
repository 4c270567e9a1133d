"""Dumps the empty databases that the installed Prefect and MLflow make, from which new projects start.

    python tests/upgrade/write_schemas.py

Run it with the oldest releases that pyproject.toml allows: a later one migrates the dump, and an earlier one cannot.
"""

import os
import sqlite3
import sys
from contextlib import closing
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from spillover.flows.runtime import prefect_database
from spillover.models.registry import mlflow_database


def dump(database, library, target):
    with closing(sqlite3.connect(database)) as connection:
        (mark,) = connection.execute("PRAGMA user_version").fetchone()
        statements = [" ".join(statement.split()) for statement in connection.iterdump()]
    origin = f"-- An empty database of {library} {metadata.version(library)} (Apache-2.0), from {Path(__file__).name}."
    target.write_text("\n".join([origin, *statements, f"PRAGMA user_version = {mark};", ""]))


def write(prefect_target=prefect_database.SCHEMA, mlflow_target=mlflow_database.SCHEMA):
    with TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = scratch
        prefect_database.migrate(database := Path(scratch, "prefect.db"))
        dump(database, "prefect", prefect_target)

        import mlflow

        mlflow.MlflowClient(mlflow_database.sqlite_uri(database := Path(scratch, "mlflow.db")))
        with closing(sqlite3.connect(database)) as connection, connection:
            # The default experiment names a folder of this machine, and MLflow makes it again.
            connection.execute("DELETE FROM experiments")
        dump(database, "mlflow", mlflow_target)


if __name__ == "__main__":
    write(*map(Path, sys.argv[1:]))
