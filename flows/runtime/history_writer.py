"""The process that `history` starts. It stores runs by the functions that lie behind Prefect's API."""

import asyncio
import gc
import json
import os
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from spillover.flows.runtime import prefect_database
from spillover.flows.runtime.failures import ENDED


class Writer:
    """Each public method takes the event of its name."""

    def __init__(self) -> None:
        from prefect.server import models, schemas

        self.models, self.schemas = models, schemas
        # The runs in progress, the flow's first, each with the function that sets its state.
        self.running: list[tuple[Callable[..., Any], UUID]] = []

    async def begin_flow(
        self, session: Any, at: float, flow: str, name: str, parameters: dict[str, Any]
    ) -> None:
        core, runs = self.schemas.core, self.models.flow_runs
        stored = await self.models.flows.create_flow(session, core.Flow(name=flow))
        run = core.FlowRun(flow_id=stored.id, name=name, parameters=parameters, state=self._state(at))
        self.running.append((runs.set_flow_run_state, (await runs.create_flow_run(session, run)).id))

    async def begin_task(self, session: Any, at: float, name: str) -> None:
        runs = self.models.task_runs
        run = self.schemas.core.TaskRun(
            flow_run_id=self.running[0][1],
            name=name,
            task_key=name.split()[0],
            dynamic_key=str(uuid4()),
            state=self._state(at),
        )
        self.running.append((runs.set_task_run_state, (await runs.create_task_run(session, run)).id))

    async def end(self, session: Any, at: float, state: str, message: str | None = None) -> None:
        set_state, run = self.running.pop()
        await set_state(session, run, self._state(at, state, message), force=True)

    async def table(self, session: Any, rows: list[dict[str, Any]], key: str, description: str) -> None:
        from prefect.artifacts import TableArtifact

        artifact = self.schemas.core.Artifact(
            key=key,
            type="table",
            description=description,
            data=await TableArtifact(table=rows).aformat(),
            flow_run_id=self.running[0][1],
        )
        await self.models.artifacts.create_artifact(session, artifact)

    def _state(self, at: float, state: str = "RUNNING", message: str | None = None) -> Any:
        return self.schemas.states.State(
            type=state, timestamp=datetime.fromtimestamp(at, UTC), message=message
        )


async def _write() -> None:
    from prefect.server.database import provide_database_interface

    writer, database = Writer(), provide_database_interface()
    gc.freeze()
    gc.enable()

    async def store(event: str, details: dict[str, Any]) -> None:
        async with database.session_context(begin_transaction=True, with_for_update=True) as session:
            await getattr(writer, event)(session, **details)

    # A kill may cut the last line short.
    while (line := await asyncio.to_thread(sys.stdin.readline)).endswith("\n"):
        await store(*json.loads(line))
    while writer.running:
        await store("end", {"at": time.time(), "state": "CRASHED", "message": ENDED})
    await (await database.engine()).dispose()


if __name__ == "__main__":
    # The command waits for this process, in which imports make no garbage and nothing needs tearing down.
    gc.disable()
    # Where cores are few, the run's own work goes first.
    os.nice(5)
    prefect_database.update_schema()
    asyncio.run(_write())
    os._exit(0)
