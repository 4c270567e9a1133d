"""`schedule`."""

import os
import shlex
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project, table
from spillover.core.errors import InputError

app = typer.Typer()


@app.command()
def schedule(
    project: ProjectOption = HERE,
    run: Annotated[bool, typer.Option("--run", help="Stay, and run each flow when it is due.")] = False,
    queue: Annotated[
        Literal["default", "gpu"] | None, typer.Option(help="With --run, take only this work queue's runs.")
    ] = None,
    health_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="With --run, answer GET /health there, on loopback.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Deploy a daily refresh and a monthly monitor, retrain and rate, at the times under [schedule].

    They go to the Prefect server in PREFECT_API_URL or, without one, to the project's own.
    """
    if (queue or health_port) and not run:
        raise InputError("--queue and --health-port are for a worker. Add --run.")
    private = not os.environ.get("PREFECT_API_URL")
    opened = open_project(project, deploying=True)
    if queue == "gpu" and not opened.settings.schedule.gpu:
        raise InputError("Nothing goes to the queue `gpu`. Set `gpu = true` under [schedule].")
    from spillover.flows.runtime import prefect_server

    prefect_server.start(opened)
    if health_port:
        from spillover.serving.endpoint.server import bind

        # Prefect would carry on without it.
        bind("127.0.0.1", health_port).close()
        os.environ.update(
            PREFECT_WORKER_WEBSERVER_HOST="127.0.0.1", PREFECT_WORKER_WEBSERVER_PORT=str(health_port)
        )
    from spillover.flows.runtime import scheduling, worker

    result: dict[str, Any] = scheduling.deploy(opened) | {"private_server": private}
    if not run:
        here = f" --project {shlex.quote(str(project))}" * (project != Path())
        finish(
            result,
            as_json,
            *_describe(result),
            "Nothing runs without a worker.",
            f"Next: spillover schedule --run{here}",
        )
        return
    waiting = f"Waiting for runs{f' in the queue {queue}' * bool(queue)}. Stop with Ctrl-C."
    worker.work(
        opened,
        result["work_pool"],
        queue,
        plan=private,
        health=bool(health_port),
        ready=lambda: finish(result, as_json, *_describe(result), waiting),
    )


def _describe(result: dict[str, Any]) -> list[str]:
    from cronsim import CronSim

    rows = [
        (
            job,
            (CronSim(found["cron"], datetime.now()).explain() if found["cron"] else "Never")
            + " (paused in Prefect)" * found["paused"],
            found["queue"],
        )
        for job, found in result["deployments"].items()
    ]
    server = "the project's own Prefect server" if result["private_server"] else "PREFECT_API_URL"
    return [
        table(["flow", f"when ({result['timezone']})", "queue"], rows),
        f"Deployed to {server}, in the work pool {result['work_pool']}.",
    ]
