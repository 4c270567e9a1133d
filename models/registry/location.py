"""Keeps MLflow's records pointing at the project that holds them, after the folder is copied or moved."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.models.registry.mlflow_database import database
from spillover.models.registry.paths import BUNDLE, artifacts_folder

# In a model's folder. It tells a downloaded copy which project and run it belongs to.
ORIGIN = "origin.json"
PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def follow_move(project: Project) -> None:
    """Point each model, and the embedded MLflow's database, at the folder that the project is in now."""
    for bundle in artifacts_folder(project).glob(f"*/artifacts/model/{BUNDLE}"):
        record_origin(project, model := bundle.parents[1], run_id=model.parents[1].name)
    old, new = recorded_location(database(project)), artifacts_folder(project).as_uri()
    if old in (None, new):
        return
    # MLflow records absolute paths and has no call to change them.
    with closing(sqlite3.connect(database(project), timeout=30)) as connection, connection:
        for table, columns in PATH_COLUMNS.items():
            for column in columns:
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [old, new])


def try_to_follow_move(project: Project) -> None:
    """For commands that do not use MLflow, which a fault in its files must not stop."""
    with suppress(OSError, sqlite3.Error):
        follow_move(project)


def recorded_location(path: Path) -> str | None:
    """The URI of the artifacts' folder, according to the MLflow database at `path`."""
    if not path.exists():
        return None
    with closing(sqlite3.connect(path, timeout=5)) as connection:
        # Experiment 0 is MLflow's own, and 1 was made with the database.
        query = "SELECT artifact_location FROM experiments WHERE experiment_id = 1"
        return next((location for (location,) in connection.execute(query)), None)


def record_origin(project: Project, model: Path, run_id: str) -> None:
    origin = {"project": str(project.root), "run_id": run_id}
    with suppress(FileNotFoundError, ValueError):
        if read_json(model / ORIGIN) == origin:
            return
    write_json(model / ORIGIN, origin)
