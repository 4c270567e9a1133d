"""Starts the flows for the commands and for `Lender`. It imports little, so that the recorder starts early."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Any

from spillover.core.project import Project
from spillover.flows.runtime import failures, history

# The module that has each flow's steps, as a function of the flow's name.
MODULES = {
    "refresh": "monthly",
    "retrain": "monthly",
    "monitor": "monitoring",
    "compare": "studies",
    "tune": "studies",
}


def start(project: Project, flow: str, as_of: date | None, **options: Any) -> dict[str, Any]:
    """Run a flow under Prefect's engine if PREFECT_API_URL names a server, and else into the project's own history."""
    # Faulty settings are refused before anything is started.
    _ = project.settings
    if _has_server():
        from spillover.flows import pipelines

        return getattr(pipelines, flow)(project.root, as_of, **options)
    parameters = {"folder": project.root, "as_of": as_of, **options}
    with (
        history.recorder(project) as recorder,
        recorder.flow_run(flow, run_name(project.root, flow, as_of), parameters),
    ):
        return perform(project, flow, as_of, recorder.task_run, recorder.table, **options)


def series(project: Project) -> AbstractContextManager[object]:
    """The flows that are started inside this block share one recorder."""
    return nullcontext() if _has_server() else history.recorder(project)


def perform(
    project: Project,
    flow: str,
    as_of: date | None,
    run: Callable[..., Any],
    publish_table: Callable[..., object],
    **options: Any,
) -> dict[str, Any]:
    """The body of every flow. `run` makes a task of each step, and `publish_table` an artifact of some rows."""
    steps = getattr(import_module(f"spillover.flows.{MODULES[flow]}"), flow)
    result: dict[str, Any] = steps(project, as_of, run=run, **options)
    failures.resolve(project, flow, as_of or date.max)
    if flow == "monitor":
        publish_table(
            [*result["alerts"], *result["warnings"]],
            key=f"monitor-{result['month'] or 'undated'}",
            description=f"Status of version {result['version']}: {result['status']}",
        )
    return result


def run_name(folder: Path | str, flow: str, as_of: date | None) -> str:
    return f"{Path(folder).name}: {flow} as of {as_of or date.today()}"


def _has_server() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))
