"""Starts again a scheduled run whose process died, as on a restart, a power cut or a lack of memory.

Prefect would leave it running for ever, or crashed, and that month would go without it.
"""

import atexit
from contextlib import suppress
from datetime import date
from pathlib import Path
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import AwaitingRetry, Crashed

from book.files import read_json, write_json
from book.progress import say
from book.project import Project
from flows import failures

ENDED = "Its process ended before the run did."


def _folder(project: Project) -> Path:
    folder = project.state / "running"
    folder.mkdir(exist_ok=True)
    return folder


def announce(project: Project, run_id: str, flow: str, as_of: date) -> None:
    """Leave a mark, and hold its lock for as long as this process lives."""
    lock = FileLock(_folder(project) / f"{run_id}.lock")
    lock.acquire()
    atexit.register(lock.release)
    write_json(_folder(project) / f"{run_id}.run", [flow, as_of])


def restart(project: Project) -> None:
    for mark in _folder(project).glob("[!.]*.run"):
        lock = mark.with_suffix(".lock")
        with suppress(Timeout), FileLock(lock, timeout=0), get_client(sync_client=True) as client:
            # Another worker may just have seen to it, or the run may be another server's.
            with suppress(ObjectNotFound):
                if mark.exists():
                    _restart(client, project, mark)
            mark.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


def _restart(client: SyncPrefectClient, project: Project, mark: Path) -> None:
    run_id, (flow, as_of) = UUID(mark.stem), read_json(mark)
    run = client.read_flow_run(run_id)
    if not (run.state.is_running() or run.state.is_crashed()):
        return
    inner = FlowRunFilter(parent_flow_run_id={"any_": [run_id]}, state={"type": {"any_": ["RUNNING"]}})
    for child in client.read_flow_runs(flow_run_filter=inner):
        client.set_flow_run_state(child.id, Crashed(message=ENDED), force=True)
    again = run.run_count <= project.settings.schedule.retries
    client.set_flow_run_state(run_id, (AwaitingRetry if again else Crashed)(message=ENDED), force=True)
    then = "It will start again." if again else "It has no retries left."
    say(f"Interrupted: {flow} as of {as_of}. {then}")
    if not again:
        failures.record(project, flow, date.fromisoformat(as_of), f"{ENDED} It may have run out of memory.")
