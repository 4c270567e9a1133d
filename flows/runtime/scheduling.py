"""A project's Prefect work pool and deployments."""

import re
import uuid
from contextlib import suppress
from typing import Any

import httpx
from filelock import FileLock
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker
from pydantic import ValidationError

from spillover.core.errors import InputError
from spillover.core.files import digest, write_text
from spillover.core.migrations.format_2 import OUTDATED_SCHEDULES
from spillover.core.project import Project
from spillover.core.settings import describe
from spillover.core.telemetry import SWITCHES
from spillover.flows import scheduled
from spillover.flows.runtime.last_runs import SCHEDULE_ID

JOBS = ("refresh", "monitor", "retrain", "rate")
DEFAULT_QUEUE, GPU_QUEUE = "default", "gpu"
# Prefect reads these before it imports a flow, and the worker may not be one of ours.
RUN_ENVIRONMENT = SWITCHES | {"PYTHONSAFEPATH": "1"}


def deploy(project: Project) -> dict[str, Any]:
    """Create or update the work pool and the deployments. Gives what `schedule --json` prints."""
    schedules = {job: _schedules(project, job) for job in JOBS}
    # Workers that start together each deploy.
    with FileLock(project.state / "schedule.lock"), get_client(sync_client=True) as client:
        name = _name(project)
        _create_pool(client, project, name)
        deployments = {job: _deploy(client, project, name, job, schedules[job]) for job in JOBS}
    (project.state / OUTDATED_SCHEDULES).unlink(missing_ok=True)
    return {"work_pool": name, "timezone": project.settings.schedule.timezone, "deployments": deployments}


def _name(project: Project) -> str:
    """The path tells a project from its copy, and the random part from one at that path on another machine."""
    marker = project.state / SCHEDULE_ID
    if not marker.exists():
        write_text(marker, uuid.uuid4().hex)
    words = re.findall("[a-z0-9]+", project.root.name.lower()[:40])
    return "-".join(["spillover", *words, digest([project.root, marker.read_text()])[:8]])


def _schedules(project: Project, job: str) -> list[DeploymentScheduleCreate]:
    settings = project.settings.schedule
    if not (cron := getattr(settings, job)):
        return []
    try:
        return [DeploymentScheduleCreate(schedule=CronSchedule(cron=cron, timezone=settings.timezone))]
    except ValidationError as error:
        raise InputError(describe(error, f"Prefect refuses `{job}` under [schedule]")) from None


def _create_pool(client: SyncPrefectClient, project: Project, name: str) -> None:
    pool = WorkPoolCreate(
        name=name,
        type=ProcessWorker.type,
        description=f"Runs the flows of the Spillover project in `{project.root}`.",
        base_job_template=ProcessWorker.get_default_base_job_template(),
    )
    try:
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(pool)
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
        raise InputError(
            f"No Prefect server answers at PREFECT_API_URL ({error}). "
            "Start it, or unset the variable to use the project's own."
        ) from None
    except httpx.HTTPStatusError as error:
        if not error.response.is_client_error:
            raise
        raise InputError(
            f"The server at PREFECT_API_URL answered {error.response.status_code}. Check that the address "
            "ends in /api, and that PREFECT_API_AUTH_STRING or PREFECT_API_KEY is right."
        ) from None


def _deploy(
    client: SyncPrefectClient,
    project: Project,
    name: str,
    job: str,
    schedules: list[DeploymentScheduleCreate],
) -> dict[str, Any]:
    settings, flow = project.settings.schedule, getattr(scheduled, job)
    queue = GPU_QUEUE if settings.gpu and job == "retrain" else DEFAULT_QUEUE
    created = client.create_deployment(
        client.create_flow(flow),
        name,
        description=flow.description,
        # A module's name, so that each worker runs its own installed copy and nothing is pulled.
        entrypoint=f"{scheduled.__name__}.{job}",
        schedules=schedules,
        parameters={"folder": str(project.root), "timezone": settings.timezone},
        parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        work_pool_name=name,
        work_queue_name=queue,
        job_variables={"env": RUN_ENVIRONMENT},
        tags=["spillover"],
    )
    stored = client.read_deployment(created)
    return {
        "id": str(created),
        "name": f"{flow.name}/{name}",
        "cron": getattr(settings, job),
        "queue": queue,
        # A pause made in Prefect outlasts a new deployment.
        "paused": stored.paused or not all(schedule.active for schedule in stored.schedules),
    }
