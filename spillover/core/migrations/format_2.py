"""Format 1 named modules that are now inside the package `spillover`, in MLflow's models and Prefect's deployments."""

import re
from pathlib import Path

from spillover.core.files import write_text

# While this file is in the state folder, commands say to run `spillover schedule`.
OUTDATED_SCHEDULES = "schedule-outdated"
# The name `spillover` belongs to someone else on the public package index.
REQUIREMENT = r"^( *- )?spillover==.*\n?", ""
MODEL_EDITS = [
    ("requirements.txt", *REQUIREMENT),
    ("conda.yaml", *REQUIREMENT),
    ("MLmodel", r"loader_module: models\.pyfunc$", "loader_module: spillover.pyfunc"),
    # MLflow drops a column that the signature does not name, and so scored a row without its declared links.
    (
        "MLmodel",
        r"""^  inputs: '\[(?![\s\S]*"name":\s+"links")""",
        r'\g<0>{"type": "string", "name": "links", "required": false}, ',
    ),
]


def migrate(state: Path) -> None:
    # Only Spillover's models have a bundle. People may keep their own in the same MLflow.
    for manifest in state.glob("mlflow/artifacts/*/artifacts/model/data/bundle/bundle.json"):
        migrate_model(manifest.parents[2])
    # The deployments may be on a server whose address only the workers have.
    if (state / "schedule-id").exists():
        write_text(state / OUTDATED_SCHEDULES, "")


def migrate_model(model: Path) -> None:
    """Edit one MLflow model's folder. The bundle inside it, which the ledger's checksum covers, is untouched."""
    for name, old, new in MODEL_EDITS:
        if (path := model / name).is_file():
            text, edits = re.subn(old, new, path.read_text("utf-8", errors="replace"), flags=re.MULTILINE)
            if edits:
                write_text(path, text)
