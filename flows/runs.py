"""Starts the flows for the commands and for `Lender`. It imports little, so that the recorder starts early."""

import os
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from typing import Any

from spillover.core.project import Project
from spillover.data import later_failure
from spillover.flows.catalogue import perform, run_name, title
from spillover.flows.runtime import history


def start(project: Project, flow: str, as_of: date | None, **options: Any) -> dict[str, Any]:
    """Run a flow under Prefect's engine if PREFECT_API_URL names a server, and else into the project's own history."""
    # Faulty settings are refused before anything is started.
    with later_failure.noted(project, title(flow, options)):
        _ = project.settings
    if _has_server():
        from spillover.flows import pipelines

        return getattr(pipelines, flow)(project.root, as_of, **options)
    parameters = {"folder": project.root, "as_of": as_of, **options}
    with (
        history.recorder(project) as recorder,
        recorder.flow_run(flow, run_name(project.root, title(flow, options), as_of), parameters),
    ):
        return perform(project, flow, as_of, recorder.task_run, recorder.table, **options)


def series(project: Project) -> AbstractContextManager[object]:
    """The flows that are started inside this block share one recorder."""
    return nullcontext() if _has_server() else history.recorder(project)


def _has_server() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))
