"""The process that serves one tool over the project's own store. It ends when `ui` does, however that ends."""

import os
import shutil
import socket
import sys
import threading
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from spillover.core.project import Project
from spillover.flows.runtime.environment import prefect_home, prepare


def evidently(project: Project, scratch: Path) -> ASGIApp:
    from spillover.monitoring.drift import workspace

    return workspace.application(project)


def mlflow(project: Project, scratch: Path) -> ASGIApp:
    from mlflow.server import constants

    from spillover.models.registry.mlflow_database import tracking_uri
    from spillover.models.registry.tracking import Tracking

    # This is how `mlflow server` configures the worker processes that it would start.
    os.environ.update(
        {
            constants.BACKEND_STORE_URI_ENV_VAR: tracking_uri(project),
            constants.REGISTRY_STORE_URI_ENV_VAR: tracking_uri(project),
            constants.ARTIFACT_ROOT_ENV_VAR: Tracking(project).location,
            "MLFLOW_ENABLE_AI_GATEWAY": "false",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
    )
    from mlflow.server.fastapi_app import app

    return app


def prefect(project: Project, scratch: Path) -> ASGIApp:
    from spillover.flows.runtime import prefect_database

    # Prefect would otherwise copy its pages into its own package, which may be read-only.
    os.environ.update(PREFECT_SERVER_UI_ENABLED="true", PREFECT_SERVER_UI_STATIC_DIRECTORY=str(scratch))
    prefect_home(project).mkdir(exist_ok=True)
    prefect_database.check(project)
    prefect_database.update_schema()
    from prefect.server.api.server import create_app

    return create_app()


def _serve(tool: str, root: str, descriptor: str) -> None:
    listener = socket.socket(fileno=int(descriptor))
    scratch, project = Path(listener.getsockname()).parent, Project(Path(root))

    def end_with_parent() -> None:
        os.read(0, 1)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    prepare(project)
    app = {"evidently": evidently, "mlflow": mlflow, "prefect": prefect}[tool](project, scratch)
    # With no lifespan, Prefect starts none of the services that would plan runs or change their states.
    config = uvicorn.Config(
        app,
        lifespan="off" if tool == "prefect" else "on",
        log_config=None,
        access_log=False,
        # Longer than the proxy keeps a connection, which would otherwise be closed under a request.
        timeout_keep_alive=60,
    )
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    _serve(*sys.argv[1:])
