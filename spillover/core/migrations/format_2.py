"""Format 1 named modules that are now inside the package `spillover`, in MLflow's models and Prefect's deployments."""

import re
from pathlib import Path

from spillover.core.files import write_text

# While this file is in the state folder, commands say to run `spillover schedule`.
OUTDATED_SCHEDULES = "schedule-outdated"
# The name `spillover` belongs to someone else on the public package index.
REQUIREMENT = r"^( *- )?spillover==.*\n?", ""
MODEL_EDITS = {
    "requirements.txt": REQUIREMENT,
    "conda.yaml": REQUIREMENT,
    "MLmodel": (r"loader_module: models\.pyfunc$", "loader_module: spillover.pyfunc"),
}


def migrate(state: Path) -> None:
    for model in state.glob("mlflow/artifacts/*/artifacts/model"):
        migrate_model(model)
    # The deployments may be on a server whose address only the workers have.
    if (state / "schedule-id").exists():
        write_text(state / OUTDATED_SCHEDULES, "")


def migrate_model(model: Path) -> None:
    """Edit one MLflow model's folder. The bundle inside it, which the ledger's checksum covers, is untouched."""
    for name, (old, new) in MODEL_EDITS.items():
        if (path := model / name).is_file():
            text, edits = re.subn(old, new, path.read_text("utf-8", errors="replace"), flags=re.MULTILINE)
            if edits:
                write_text(path, text)
