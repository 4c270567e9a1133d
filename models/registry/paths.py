"""Where a version's files lie. They are found from the project, never from the path that MLflow recorded."""

import shutil
from pathlib import Path

from spillover.core.files import atomic
from spillover.core.project import Project

# In a version's evidence folder.
PREDICTIONS = "predictions.parquet"
PAGE = "validation.html"
# Ends the name of a refitted model's column of predictions from before it saw the validation window.
HELD_OUT = ".held_out"
# In its model folder.
BUNDLE = "data/bundle"
# Marks the folder of a run that Spillover began and the ledger does not name yet. `clean` removes no other.
UNREGISTERED = ".unregistered"


def artifacts_folder(project: Project) -> Path:
    return project.state / "mlflow" / "artifacts"


def run_folder(project: Project, run_id: str) -> Path:
    """Holds the run's `model` and `evidence` folders."""
    return artifacts_folder(project) / run_id / "artifacts"


def store_part(project: Project, run_id: str, part: str, folder: Path) -> None:
    """Copy in a run's `model` or `evidence`. This is also where the embedded MLflow looks for its artifacts."""
    with atomic(run_folder(project, run_id) / part) as draft:
        shutil.copytree(folder, draft)


def unregistered_mark(project: Project, run_id: str) -> Path:
    return artifacts_folder(project) / run_id / UNREGISTERED
