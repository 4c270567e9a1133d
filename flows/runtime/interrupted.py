"""Starts again a scheduled run whose process died, as on a restart, a power cut or a lack of memory.

Prefect would leave it pending or running for ever, or crashed, and that month would go without it.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import AwaitingRetry, Crashed

from spillover.core.progress import say
from spillover.core.project import Project
from spillover.flows.runtime import failures
from spillover.flows.runtime.failures import ENDED


def due_day(due: datetime, timezone: str) -> date:
    return due.astimezone(ZoneInfo(timezone)).date()


@contextmanager
def announced(project: Project, run_id: object) -> Iterator[None]:
    """Mark a run as in progress with a file and a shared lock, which the system frees if the process dies.

    The worker and the run both hold it, since either may outlive the other.
    """
    mark = _folder(project) / f"{run_id}.run"
    with mark.with_suffix(".lock").open("a+b") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        mark.touch()
        yield


def restart(project: Project) -> None:
    for mark in _folder(project).glob("*.run"):
        with suppress(BlockingIOError), mark.with_suffix(".lock").open("a+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            again = False
            # Another worker may just have seen to it, or the run may be another server's.
            with suppress(ObjectNotFound), get_client(sync_client=True) as client:
                again = mark.exists() and _restart(client, project, UUID(mark.stem))
            mark.unlink(missing_ok=True)
            # The next try may be waiting on it already.
            if not again:
                mark.with_suffix(".lock").unlink(missing_ok=True)


def _folder(project: Project) -> Path:
    folder = project.state / "running"
    folder.mkdir(exist_ok=True)
    return folder


def _restart(client: SyncPrefectClient, project: Project, run_id: UUID) -> bool:
    run = client.read_flow_run(run_id)
    if not (run.state.is_pending() or run.state.is_running() or run.state.is_crashed()):
        return False
    inner = FlowRunFilter(parent_flow_run_id={"any_": [run_id]}, state={"type": {"any_": ["RUNNING"]}})
    for child in client.read_flow_runs(flow_run_filter=inner):
        client.set_flow_run_state(child.id, Crashed(message=ENDED), force=True)
    flow = client.read_flow(run.flow_id).name.removeprefix("scheduled-")
    as_of = due_day(run.expected_start_time, run.parameters["timezone"])
    # Prefect's `run_count` leaves out a process that died while it was starting.
    retried = sum(state.name == "AwaitingRetry" for state in client.read_flow_run_states(run_id))
    again = retried < project.settings.schedule.retries
    client.set_flow_run_state(run_id, (AwaitingRetry if again else Crashed)(message=ENDED), force=True)
    say(
        f"Interrupted: {flow} as of {as_of}. {'It will start again.' if again else 'It has no retries left.'}"
    )
    if not again:
        failures.record(project, flow, as_of, f"{ENDED} See the worker's output, and check its memory.")
    return again
