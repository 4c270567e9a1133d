"""Applies `[retention]`."""

from spillover.core.erased import ERASE, FILE, REMEDY, Erased
from spillover.core.errors import Damaged
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.flows.runtime import prefect_database
from spillover.serving.decision_log.expiry import expire


def apply(project: Project) -> dict[str, int]:
    """Hold the project's lock."""
    return {
        "expired_decisions": expire(project),
        "pruned_runs": prefect_database.prune(project, project.settings.retention.run_history_days),
    }


def require_register(project: Project) -> None:
    """Without the register of erased parties, the next delivery would bring them back."""
    erased = Erased.of(project.state)
    if any(entry.details["pseudonym"] not in erased.keys for entry in Ledger(project).entries(ERASE)):
        raise Damaged(project.state / FILE, "is missing, or lacks a party that was erased", REMEDY)
