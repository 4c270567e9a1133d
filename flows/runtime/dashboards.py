"""`spillover ui`: the reports, Evidently and MLflow, read-only, on loopback and behind a sign-in.

All three are served by this one process, so nothing can outlive it. A remote MLflow is only linked to.
"""

import asyncio
import os
import re
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.applications import Starlette
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.services import Tenancy
from spillover.core.tokens import Token
from spillover.flows.runtime.environment import prepare
from spillover.flows.runtime.sign_in import SignIn
from spillover.monitoring.pages.home import HOME, write_home_page

HOST = "127.0.0.1"
# The two dashboards send their queries by POST.
QUERIES = re.compile(r"/(search|search-datasets|graphql|data_series_batch|ui-telemetry)$")
# MLflow's page asks who is signed in, and has the server look for language models on this machine.
UNUSED: dict[str, dict] = {
    "/ajax-api/2.0/mlflow/users/current": {},
    "/ajax-api/3.0/mlflow/assistant/providers": {"providers": [], "resolved": None},
}


def serve(project: Project, port: int, token: Token, ready: Callable[[dict[str, str]], None]) -> None:
    """Serve on `port` and the two after it, or on any free ones for port 0, until interrupted."""
    with ExitStack() as stack:
        services = project.settings.services
        count = 2 if services.mlflow else 3
        listeners = [stack.enter_context(_listen(port and port + offset)) for offset in range(count)]
        home, evidently, *mlflow = (f"http://{HOST}:{listener.getsockname()[1]}/" for listener in listeners)
        from spillover.monitoring.drift import workspace

        models = (
            f"{services.shown('mlflow')}/#/models/{Tenancy.of(project).name}"
            if services.mlflow
            else f"{mlflow[0]}#/models"
        )
        tools = {"Evidently": f"{evidently}projects/{workspace.PROJECT_ID}", "MLflow": models}
        apps = [_reports(project, tools), workspace.application(project)]
        # Evidently's web framework has just sent all logging to the terminal.
        prepare(project)
        apps += [] if services.mlflow else [_mlflow(project)]
        sign_in = SignIn(token, listeners[0].getsockname()[1])
        servers = [
            uvicorn.Server(
                uvicorn.Config(
                    _guarded(app, sign_in), log_config=None, access_log=False, timeout_graceful_shutdown=2
                )
            )
            for app in apps
        ]

        async def run() -> None:
            running = asyncio.gather(*(s.serve([at]) for s, at in zip(servers, listeners, strict=True)))
            ready({"Home": home} | tools)
            await running

        with suppress(KeyboardInterrupt):
            asyncio.run(run())


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). `ui` takes three in a row: "
            "choose the first with --port, or pass --port 0 for any that are free."
        ) from None


def _reports(project: Project, tools: dict[str, str]) -> ASGIApp:
    def home(_: Request) -> HTMLResponse:
        # Made on each visit, so that a promotion shows at once.
        with TemporaryDirectory(dir=project.state) as scratch:
            return HTMLResponse(write_home_page(project, Path(scratch, HOME), tools).read_bytes())

    project.reports.mkdir(mode=0o700, exist_ok=True)
    return Starlette(
        routes=[Route("/", home), Route(f"/{HOME}", home), Mount("/", StaticFiles(directory=project.reports))]
    )


def _mlflow(project: Project) -> ASGIApp:
    from mlflow.server import constants

    from spillover.models.registry.mlflow_database import tracking_uri
    from spillover.models.registry.tracking import Tracking

    # This is how `mlflow server` configures the worker processes that it would start.
    os.environ.update(
        {
            constants.BACKEND_STORE_URI_ENV_VAR: tracking_uri(project),
            constants.REGISTRY_STORE_URI_ENV_VAR: tracking_uri(project),
            constants.ARTIFACT_ROOT_ENV_VAR: Tracking(project).location,
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
    )
    from mlflow.server.fastapi_app import app

    async def without_extras(scope: Scope, receive: Receive, send: Send) -> None:
        answer = UNUSED.get(scope.get("path", ""))
        await (app if answer is None else JSONResponse(answer))(scope, receive, send)

    return without_extras


def _guarded(app: ASGIApp, sign_in: SignIn) -> ASGIApp:
    """Refuse other sites' names for this address, strangers, and changes, which would bypass the audit trail."""

    async def read_only(scope: Scope, receive: Receive, send: Send) -> None:
        method = scope.get("method", "GET")
        reads = method in ("GET", "HEAD") or (method == "POST" and QUERIES.search(scope["path"]))
        await (app if reads else PlainTextResponse("These dashboards are read-only.", 403))(
            scope, receive, send
        )

    return TrustedHostMiddleware(sign_in.guard(read_only), [HOST, "localhost"])
