"""Applies `[retention]`."""

from spillover.core.project import Project
from spillover.flows.runtime import prefect_database
from spillover.serving.decision_log.expiry import expire


def apply(project: Project) -> dict[str, int]:
    """Hold the project's lock."""
    return {
        "expired_decisions": expire(project),
        "pruned_runs": prefect_database.prune(project, project.settings.retention.run_history_days),
    }
