"""A new project's databases start from dumps, and must end as the libraries' own migrations would make them."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from spillover.flows.runtime import prefect_database
from spillover.models.registry import mlflow_database


def outline(database):
    """Each statement's clauses, whose order varies between two runs of the same migrations."""
    with closing(database):
        return sorted(
            sorted(re.split(r"\s*[,()]\s*", " ".join(line.split()))) for line in database.iterdump()
        )


@pytest.mark.system
def test_the_dumps_give_what_the_migrations_give(tmp_path, monkeypatch):
    dumps = [tmp_path / "prefect.sql", tmp_path / "mlflow.sql"]
    subprocess.run(
        [sys.executable, Path(__file__).with_name("write_schemas.py"), *dumps], cwd=tmp_path, check=True
    )
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    prefect_database.update_schema()
    mlflow_database.create(tmp_path / "mlflow.db")
    for dump in dumps:
        (migrated := sqlite3.connect(":memory:")).executescript(dump.read_text())
        assert outline(sqlite3.connect(dump.with_suffix(".db"))) == outline(migrated)
