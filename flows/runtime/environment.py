"""Points the libraries at the project's folder, before any of them is imported."""

import logging
import os
from pathlib import Path

from spillover.core.log_file import SharedLog
from spillover.core.project import Project


def log_file(project: Project) -> Path:
    return project.state / "spillover.log"


def prefect_home(project: Project) -> Path:
    return project.state / "prefect"


def prefect_variables(project: Project) -> dict[str, str]:
    return {
        "PREFECT_HOME": str(prefect_home(project)),
        "PREFECT_LOGGING_SETTINGS_PATH": str(Path(__file__).parent / "templates" / "prefect-logging.yml"),
        "PREFECT_SERVER_UI_ENABLED": "false",
    }


def prepare(project: Project) -> None:
    os.environ.update(
        prefect_variables(project),
        BENTOML_HOME=str(project.state / "bentoml"),
        MLFLOW_CONFIGURE_LOGGING="false",
        MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
        # Idle OpenMP threads would otherwise spin, and starve whatever shares the machine.
        OMP_WAIT_POLICY="passive",
        # Child processes must not import a user's `random.py` or `xgboost.py` in place of the library.
        PYTHONSAFEPATH="1",
    )
    logging.basicConfig(
        handlers=[SharedLog(log_file(project))],
        level=logging.INFO,
        format="%(asctime)s %(levelname)s %(name)s %(message)s",
        force=True,
    )
    logging.captureWarnings(True)
