"""What a challenger would have changed in the endpoint's decisions, whose outcomes are still to come."""

from contextlib import closing
from typing import Any

import pandas as pd

from spillover.core.databases.database import Database
from spillover.core.project import Project
from spillover.models.calibration import Calibration
from spillover.monitoring.promotion import gate
from spillover.serving.decision_log.decisions import DECISIONS, has_log

# A firm in default has a PD of 1 under either model.
QUERY = """SELECT d.application_id, d.pd, s.pd, s.problem FROM decisions d JOIN shadows s USING (number)
    WHERE d.challenger_version = ? AND d.model_version = ? AND d.pd < 1 AND number > ? ORDER BY number"""


def shadow_figures(
    project: Project, version: str, champion: str, scale: Calibration, latest: int | None = None
) -> dict[str, Any] | None:
    """Of the applications that `champion` answered and `version` was then given. None if there were none.

    With `latest`, only that many of the log's last decisions are read.
    """
    if not has_log(project):
        return None
    with closing(Database(project, DECISIONS)) as log:
        after = log.read("SELECT coalesce(max(number), 0) FROM shadows")[0][0] - latest if latest else 0
        rows = pd.DataFrame(
            log.read(QUERY, version, champion, after), columns=["id", gate.CHAMPION_PD, "pd", "problem"]
        )
    if rows.empty:
        return None
    # An application may be sent again as its form is corrected, and the last answer stands.
    rows = rows[rows["id"].isna() | ~rows.duplicated("id", keep="last")]
    problems, scored = rows["problem"].dropna(), rows.dropna(subset="pd")
    figures = {
        "scored": len(scored),
        "unscored": len(problems),
        "problem": problems.iloc[-1] if len(problems) else None,
    }
    if scored.empty:
        return figures
    before, after = scored[gate.CHAMPION_PD], scored["pd"]
    cutoff = gate.cutoff(before, project.settings.promotion)
    return figures | {
        "mean_pd": {"champion": float(before.mean()), "challenger": float(after.mean())},
        "grades": gate.grade_moves(scored, scale),
        "cutoff": cutoff,
        "now_declined": int(((after >= cutoff) & (before < cutoff)).sum()),
        "now_accepted": int(((after < cutoff) & (before >= cutoff)).sum()),
    }
