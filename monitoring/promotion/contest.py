"""A version against the champion, from what the gate has stored. It loads no model and asks no MLflow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from spillover.core.charts import Spec
from spillover.core.checksums import verified
from spillover.core.errors import Damaged
from spillover.core.files import read_json
from spillover.core.project import Project
from spillover.models.calibration import Calibration
from spillover.models.registry.versions import RESTORE_VERSION, Registry, Version
from spillover.monitoring.promotion import verdicts
from spillover.monitoring.promotion.gate import CHAMPION_PD
from spillover.monitoring.promotion.shadow_scores import shadow_figures
from spillover.monitoring.validation import charts
from spillover.monitoring.validation.reconciliation import SETTINGS
from spillover.monitoring.validation.rows import ROWS

# The decision log may hold millions, and these are enough for a mean and for grade moves.
SHADOW_DECISIONS = 20_000


@dataclass(frozen=True)
class Contest:
    reached: verdicts.Reached
    charts: list[Spec]
    # As `shadow_figures` gives them.
    shadow: dict[str, Any] | None
    # Why there are no charts or shadow scores, if stored files are at fault.
    damage: str = ""


def contest(project: Project, version: Version) -> Contest:
    champion = Registry(project, version.portfolio).champion()
    reached = verdicts.standing(project, version, champion)
    try:
        return Contest(reached, _charts(project, version, reached), _shadow(project, version, champion))
    except Damaged as error:
        # A rollback is most needed when something is broken, so the rest of the screen must still show.
        return Contest(reached, [], None, str(error))


def _charts(project: Project, version: Version, reached: verdicts.Reached) -> list[Spec]:
    verdict, models = reached.verdict, {f"Version {version.version}": "pd"}
    if "auc" not in verdict and "level" not in verdict:
        return []
    if reached.rows:
        rows = pd.read_parquet(verified(reached.rows, "Run `spillover gate` again."))
    else:
        path = _evidence(project, version, ROWS)
        columns = [name for name in pq.read_schema(path).names if name in verdicts.MET_COLUMNS]
        rows = pd.read_parquet(path, columns=columns, filters=[("split", "==", "test")])
    if "auc" in verdict:
        models[f"Version {verdict['champion']}"] = CHAMPION_PD
        rows = rows.dropna(subset=CHAMPION_PD)
        last = charts.grade_moves(verdict["grades"], verdict["champion"], version.version)
    else:
        last = charts.precision_recall(rows, models)
    return [charts.roc(rows, models, version.portfolio), charts.calibration(rows, models), last]


def _shadow(project: Project, version: Version, champion: str | None) -> dict[str, Any] | None:
    if version.portfolio or champion in (None, version.version):
        return None
    # Only the scale of grades is needed, and the model itself may be on a remote MLflow.
    rating = read_json(_evidence(project, version, SETTINGS))["rating"]
    scale = Calibration(1, 0, rating["pd_floor"], rating["grades"])
    return shadow_figures(project, version.version, str(champion), scale, SHADOW_DECISIONS)


def _evidence(project: Project, version: Version, name: str) -> Path:
    """Unlike `Registry.evidence_file`, it never asks a remote MLflow for a folder that is missing."""
    return verified(Registry(project).folder(version) / "evidence" / name, RESTORE_VERSION)
