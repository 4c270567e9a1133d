"""A retrain's calls to MLflow. A command makes them in a second process, which loads MLflow beside the work."""

import atexit
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from spillover.core.files import write_text
from spillover.core.project import Project
from spillover.models.registry import mlflow_database
from spillover.models.registry.paths import unregistered_mark
from spillover.models.registry.signature import Inputs

Result = TypeVar("Result")

_PROCESS: ContextVar[ProcessPoolExecutor | None] = ContextVar("mlflow", default=None)


@contextmanager
def opened(project: Project, prepare: Callable[[Project], None]) -> Iterator[None]:
    """Make this block's calls in a second process, which calls `prepare` first.

    It is for commands only: Python would run a user's own script again in that process.
    """
    # A server that is down is named before any work, so there is nothing to do meanwhile.
    if project.settings.services.mlflow:
        yield
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _begin, (project, prepare)) as process:
        process.submit(_load)
        token = _PROCESS.set(process)
        try:
            yield
        finally:
            _PROCESS.reset(token)


def check(project: Project) -> Callable[[], None]:
    """Begin to create, migrate or reach MLflow. The function returned waits for that, and raises its error."""
    if process := _PROCESS.get():
        mlflow_database.check(project)
        return process.submit(_check, project).result
    _check(project)
    return lambda: None


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """`function` is one of this module's."""
    process = _PROCESS.get()
    return process.submit(function, *arguments).result() if process else function(*arguments)


def log_retrain(
    project: Project,
    name: str,
    parameters: dict[str, Any],
    results: dict[str, Any],
    bundle: Path,
    inputs: Inputs,
) -> str:
    """Log a run with the model whose bundle is in that folder, and give the run's id."""
    from spillover.models.registry.tracking import RETRAINS, Tracking, metrics_of

    tracking = Tracking(project)
    run_id = tracking.log_run(RETRAINS, name, parameters, metrics_of(results))
    write_text(unregistered_mark(project, run_id), "")
    tracking.log_model(run_id, bundle, inputs)
    return run_id


def update_mirror(project: Project, drop_abandoned: bool) -> None:
    from spillover.models.registry.mirror import mirror
    from spillover.models.registry.tracking import Tracking

    mirror(Tracking(project), drop_abandoned=drop_abandoned)


def _begin(project: Project, prepare: Callable[[Project], None]) -> None:
    def end_with_parent() -> None:
        # A killed run has lost the project's lock, so nothing may go on writing for it.
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    # Ctrl-C is the command's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # This process makes a few calls and ends, and collections would only walk MLflow's modules.
    gc.disable()
    atexit.register(gc.freeze)
    prepare(project)


def _load() -> None:
    import_module("mlflow.pyfunc")


def _check(project: Project) -> None:
    from spillover.models.registry.tracking import Tracking

    Tracking(project)
