"""Keeps a run in the project's own Prefect database, with no server and no wait for Prefect's imports.

The run writes each change of state, with its time, as a line of JSON to a second process, `history_writer`.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any

from spillover.core.progress import say
from spillover.core.project import Project
from spillover.flows.runtime import prefect_database
from spillover.flows.runtime.environment import log_file, prefect_variables


class Recorder:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe

    def flow_run(self, flow: str, name: str, parameters: dict[str, Any]) -> AbstractContextManager[None]:
        return self._run("begin_flow", flow=flow, name=name, parameters=parameters)

    def task_run(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._run("begin_task", name=name):
            return function(*arguments)

    def table(self, rows: list[dict[str, Any]], key: str, description: str) -> None:
        self._send("table", rows=rows, key=key, description=description)

    @contextmanager
    def _run(self, begin: str, **details: Any) -> Iterator[None]:
        self._send(begin, at=time.time(), **details)
        try:
            yield
        except BaseException as error:
            # As in Prefect's engine, an interrupt is a crash.
            state = "FAILED" if isinstance(error, Exception) else "CRASHED"
            self._send("end", at=time.time(), state=state, message=f"{type(error).__name__}: {error}")
            raise
        self._send("end", at=time.time(), state="COMPLETED")

    def _send(self, event: str, **details: Any) -> None:
        # A writer that has failed is reported at the end, and does not stop the work.
        with suppress(BrokenPipeError):
            self._pipe.write(json.dumps([event, details], default=str).encode() + b"\n")
            self._pipe.flush()


_OPEN: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


@contextmanager
def recorder(project: Project) -> Iterator[Recorder]:
    """All that was recorded is in the database when the outermost block ends."""
    if outer := _OPEN.get():
        yield outer
        return
    prefect_database.check(project)
    with log_file(project).open("a") as log:
        writer = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__name__}_writer"],
            env=os.environ | prefect_variables(project),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            # It outlasts a Ctrl-C or a kill of the run just long enough to record it.
            process_group=0,
        )
    assert writer.stdin
    token = _OPEN.set(opened := Recorder(writer.stdin))
    try:
        yield opened
    finally:
        _OPEN.reset(token)
        writer.communicate()
        if writer.returncode:
            say(f"Warning: Prefect's history lacks this run, or part of it. {log_file(project)} says why.")
