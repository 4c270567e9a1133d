"""`spillover schedule --run`: a Prefect process worker for one project."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable

from prefect.workers.process import ProcessWorker

from book.project import Project
from flows import failures, interrupted

CHORE_SECONDS = 20
RESEND_SECONDS = 300

log = logging.getLogger(__name__)


def work(
    project: Project, pool: str, queue: str | None, *, plan: bool, health: bool, ready: Callable[[], None]
) -> None:
    """Run the pool's flows one at a time, until SIGINT or SIGTERM. With `plan`, also create the runs due."""
    worker = ProcessWorker(pool, [queue] if queue else None, limit=1, create_pool_if_not_found=False)

    async def run() -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(worker.start(with_healthcheck=health, printer=log.info)),
                group.create_task(_repeat(lambda: asyncio.to_thread(interrupted.restart, project))),
                group.create_task(_repeat(lambda: asyncio.to_thread(failures.send, project), RESEND_SECONDS)),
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

    asyncio.run(run())


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: int = CHORE_SECONDS) -> None:
    while True:
        try:
            await chore()
        except Exception:
            # A busy database or a server that is restarting must not end the run in progress.
            log.exception("trying again in %d s", seconds)
        await asyncio.sleep(seconds)
