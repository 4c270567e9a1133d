"""The flows that a worker starts. Each runs its namesake in `pipelines`, as of the day for which it was due."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import date
from pathlib import Path
from typing import Any

from prefect import flow, runtime, task
from prefect.cache_policies import NO_CACHE

from spillover.core.errors import Busy, InputError
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.flows import catalogue
from spillover.flows.runtime import failures, interrupted
from spillover.flows.runtime.environment import log_file, prepare
from spillover.models.registry.versions import Registry

LOCK_POLL_SECONDS = 2
CLEAN = "clean-up"
# Prefect records how a flow ended only after it has returned.
UNTIL_EXIT = ExitStack()


def _run_name() -> str:
    run = runtime.flow_run
    as_of = interrupted.due_day(run.scheduled_start_time, run.parameters["timezone"])
    return catalogue.run_name(run.parameters["folder"], run.flow_name, as_of)


@flow(name="scheduled-refresh", flow_run_name=_run_name)
def refresh(folder: Path, timezone: str) -> None:
    """Validate the book and materialise its features."""
    _run("refresh", folder, timezone)


@flow(name="scheduled-monitor", flow_run_name=_run_name)
def monitor(folder: Path, timezone: str) -> None:
    """Report the drift of the month before, and back-test the cohorts that have matured."""
    _run_for_each_model("monitor", folder, timezone, Registry.champion)


@flow(name="scheduled-rate", flow_run_name=_run_name)
def rate(folder: Path, timezone: str) -> None:
    """Rate the borrowers and update the watchlist, once the project has a portfolio model."""
    if Registry(Project.open(folder), portfolio=True).versions():
        _run("rate", folder, timezone)
    else:
        say("Skipping rate, since there is no portfolio model. `spillover retrain --portfolio` trains one.")


@flow(name="scheduled-retrain", flow_run_name=_run_name)
def retrain(folder: Path, timezone: str) -> None:
    """Validate, materialise, train, register and gate."""
    _run_for_each_model("retrain", folder, timezone, Registry.versions)


def _run_for_each_model(job: str, folder: Path, timezone: str, is_due: Callable[[Registry], object]) -> None:
    """The portfolio model follows the application model, once someone has trained it. Each may fail by itself."""
    failure = None
    try:
        _run(job, folder, timezone)
    except Exception as error:
        failure = error
    if is_due(Registry(Project.open(folder), portfolio=True)):
        _run(job, folder, timezone, portfolio=True)
    if failure:
        raise failure


def _run(job: str, folder: Path, timezone: str, **options: Any) -> None:
    name = catalogue.title(job, options)
    as_of = interrupted.due_day(runtime.flow_run.scheduled_start_time, timezone)
    project = Project.open(folder)
    prepare(project)
    UNTIL_EXIT.enter_context(interrupted.announced(project, runtime.flow_run.id))
    say(f"Starting {name} as of {as_of}.")
    try:
        from spillover.flows import pipelines

        settings = project.settings.schedule
        # A flow's own retries take no condition, and are fixed before the project is known.
        task(
            lambda: _when_free(project, lambda: getattr(pipelines, job)(project.root, as_of, **options)),
            name=job,
            task_run_name=f"{name} as of {as_of}",
            retries=settings.retries,
            retry_delay_seconds=settings.retry_minutes * 60,
            retry_condition_fn=_may_pass,
            cache_policy=NO_CACHE,
            persist_result=False,
        )()
    except Exception as error:
        _fail(project, name, as_of, error)
        # A run that fails each night leaves a book behind each night, too.
        with suppress(Exception):
            _tidy(project, as_of)
        raise
    try:
        _tidy(project, as_of)
    except Exception as error:
        # The run itself has taken effect, so it is not the one that failed.
        logging.getLogger("spillover").exception("the clean-up failed")
        _fail(project, CLEAN, as_of, error)
    say(f"Finished {name} as of {as_of}.")


def _fail(project: Project, name: str, as_of: date, error: Exception) -> None:
    why = str(error)
    if not isinstance(error, InputError):
        why = f"{type(error).__name__}: {error}\nThe traceback is in {log_file(project)}."
    say(f"Failed: {name} as of {as_of}. {why}")
    failures.record(project, name, as_of, why)


def _tidy(project: Project, as_of: date) -> None:
    from spillover.flows.steps import cleaning

    # If another run has taken the project meanwhile, the next one cleans up.
    with suppress(Busy):
        cleaning.tidy(project)
        failures.resolve(project, CLEAN, as_of)


def _may_pass(_task: Any, _run: Any, state: Any) -> bool:
    """The same files and settings would be refused again."""
    return not isinstance(state.result(raise_on_failure=False), InputError)


def _when_free(project: Project, run: Callable[[], object]) -> None:
    """Wait for the project's lock.

    A concurrency limit in Prefect would not see commands typed by hand, and after a power cut the run
    that it still counted would block all later ones.
    """
    deadline, told = time.monotonic() + project.settings.schedule.wait_hours * 3600, False
    while True:
        try:
            # Looking first keeps a long wait from leaving a failed run in Prefect for each try.
            with project.lock():
                pass
            run()
            return
        except Busy:
            if time.monotonic() >= deadline:
                raise
        if not told:
            say("Waiting for another run to finish ...")
            told = True
        time.sleep(LOCK_POLL_SECONDS)
