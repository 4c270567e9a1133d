"""How each flow last ended, and when it is next due. Prefect has the whole history, but takes seconds to open."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from cronsim import CronSim

from spillover.core.errors import Busy
from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.flows.runtime.environment import prefect_home

# In the state folder, once `schedule` has deployed the flows.
SCHEDULE_ID = "schedule-id"


@dataclass(frozen=True)
class LastRun:
    ended: datetime
    succeeded: bool


@contextmanager
def recorded(project: Project, title: str) -> Iterator[None]:
    def record(succeeded: bool) -> None:
        # A full disk must not hide the run's own result.
        with suppress(OSError):
            run = {"ended": datetime.now(UTC).isoformat(), "succeeded": succeeded}
            write_json(_path(project, title), run)

    try:
        yield
    except Busy:
        # This run never began.
        raise
    except Exception:
        record(False)
        raise
    record(True)


def last_run(project: Project, title: str) -> LastRun | None:
    if not (path := _path(project, title)).exists():
        return None
    run = read_json(path)
    return LastRun(datetime.fromisoformat(run["ended"]), run["succeeded"])


def next_run(project: Project, flow: str) -> datetime | None:
    """By the settings, if the flow is deployed."""
    schedule = project.settings.schedule
    if not (cron := getattr(schedule, flow)) or not (project.state / SCHEDULE_ID).exists():
        return None
    return next(CronSim(cron, datetime.now(ZoneInfo(schedule.timezone))), None)


def _path(project: Project, title: str) -> Path:
    return prefect_home(project) / "last-runs" / f"{title.replace(' --', '-')}.json"
