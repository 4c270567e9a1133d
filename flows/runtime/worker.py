"""`spillover schedule --run`: a Prefect process worker for one project."""

import asyncio
import logging
import signal
import sys
import warnings
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, redirect_stdout
from functools import partial
from typing import Any

from prefect.utilities.services import ServiceErrorThresholdExceeded
from prefect.workers.process import ProcessWorker

from spillover.core.project import Project
from spillover.core.services import ServiceError
from spillover.flows.runtime import failures, interrupted

Chore = Callable[[], Awaitable[None]]
CHORE_SECONDS = 20
RESEND_SECONDS = 300

log = logging.getLogger(__name__)


def work(
    project: Project, pool: str, queue: str | None, *, plan: bool, health: bool, ready: Callable[[], None]
) -> None:
    """Run the pool's flows one at a time, until SIGINT or SIGTERM. With `plan`, also create the runs due."""
    restart = partial(asyncio.to_thread, interrupted.restart, project)
    resend = partial(asyncio.to_thread, failures.send, project)
    # Prefect warns that a subclass takes the place of `process` in this process's register of workers.
    with warnings.catch_warnings(action="ignore", category=UserWarning):

        class RestartingWorker(ProcessWorker):
            async def run(self, flow_run: Any, *arguments: Any, **options: Any) -> Any:
                with interrupted.announced(project, flow_run.id):
                    result = await super().run(flow_run, *arguments, **options)
                await _attempt(restart)
                # A crash is recorded by now. Given its status, Prefect would record it again, over the retry.
                return result.model_copy(update={"status_code": 0})

    worker = RestartingWorker(pool, [queue] if queue else None, limit=1, create_pool_if_not_found=False)

    async def run() -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(worker.start(with_healthcheck=health, printer=log.info)),
                group.create_task(_repeat(restart)),
                group.create_task(_repeat(resend, RESEND_SECONDS)),
            ]
            if plan:
                # The project's private server has no scheduler, so Prefect's runs here, on the same database.
                from prefect.server.services.scheduler import schedule_deployments

                tasks.append(group.create_task(_repeat(schedule_deployments)))

            def stop() -> None:
                for running in tasks:
                    running.cancel()

            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop)
            ready()
            # Prefect prints its troubles, and standard output holds only results.
            stack.enter_context(redirect_stdout(sys.stderr))

    try:
        with ExitStack() as stack:
            asyncio.run(run())
    except* ServiceErrorThresholdExceeded:
        raise ServiceError(
            "The Prefect server has stopped answering. Start this worker again once it is back."
        ) from None


async def _repeat(chore: Chore, seconds: int = CHORE_SECONDS) -> None:
    while True:
        await _attempt(chore)
        await asyncio.sleep(seconds)


async def _attempt(chore: Chore) -> None:
    try:
        await chore()
    except Exception:
        # A busy database or a server that is restarting must not end the run in progress.
        log.exception("background work failed, and will be tried again")
