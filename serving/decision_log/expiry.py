"""Deletes the decisions that are older than the lender's retention period."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

from spillover.core.databases.database import Database
from spillover.core.ledger import Entry, Ledger
from spillover.core.people import SYSTEM
from spillover.core.project import Project
from spillover.serving.decision_log.decisions import DECISIONS, PINS, has_log

EXPIRE = "expire"
# Requests in one commit, during which the endpoint waits.
BATCH = 500
DELETES = [
    "DELETE FROM shadows WHERE number IN (SELECT number FROM decisions WHERE request_number <= ?)",
    "DELETE FROM decisions WHERE request_number <= ?",
    "DELETE FROM requests WHERE number <= ?",
]


def expire(project: Project) -> int:
    """Gives how many went. Hold the project's lock."""
    days = project.settings.retention.decision_days
    if days is None or not has_log(project):
        return 0
    before = (datetime.now(UTC) - timedelta(days)).isoformat(timespec="microseconds")
    with closing(Database(project, DECISIONS)) as log:
        # Requests are numbered in order of time, so only the oldest are read.
        ((first, last),) = log.read("SELECT (SELECT min(number) FROM requests), max(number) FROM requests")
        kept = "SELECT request_number FROM decisions WHERE logged_at >= ? ORDER BY number LIMIT 1"
        last = next((number - 1 for (number,) in log.read(kept, before)), last or 0)
        expired = "SELECT generation, count(*) FROM decisions WHERE request_number <= ? GROUP BY generation"
        if not (counts := dict(log.read(expired, last))):
            return 0
        # First, so that no decision is ever gone without an entry that says why.
        details = {"decisions": sum(counts.values()), "before": before, "decision_days": days}
        Ledger(project).commit(lambda state: [Entry(EXPIRE, SYSTEM, state, details)])
        for through in [*range(first + BATCH, last, BATCH), last]:
            with log.amending() as amended:
                for delete in DELETES:
                    amended.run(delete, through)
        in_use = {name for (name,) in log.read("SELECT DISTINCT generation FROM decisions")}
    for name in counts.keys() - in_use:
        (project.state / PINS / f"{name}.pin").unlink(missing_ok=True)
    return sum(counts.values())


def why_gone(project: Project, decision_id: str) -> str | None:
    """For a decision that has expired. Its id begins with the time at which it was made."""
    if not re.fullmatch("[0-9a-f]{32}", decision_id):
        return None
    made = datetime.fromtimestamp(int(decision_id[:8], 16), UTC)
    for entry in Ledger(project).entries(EXPIRE):
        if made < datetime.fromisoformat(entry.details["before"]):
            return (
                f"The decision `{decision_id}` has expired, and cannot be replayed. It dates from {made:%Y-%m-%d}, "
                f"and on {entry.at[:10]} those over {entry.details['decision_days']:,} days old were deleted, "
                "as [retention] decision_days asked."
            )
    return None
