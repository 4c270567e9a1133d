"""Each tool: where its server is, which page to open, and which of its requests only read."""

import os
import ssl
from typing import Any

import httpx

from spillover.core.project import Project
from spillover.core.services import Tenancy
from spillover.models.registry import mlflow_server
from spillover.monitoring.drift.workspace_id import PROJECT_ID
from spillover.workbench.tools.proxy import Tool, Upstream
from spillover.workbench.tools.upstreams import OwnServer, RemoteServer

MLFLOW_API = r"/(ajax-)?api/[23]\.0/mlflow"


def tools(project: Project) -> list[Tool]:
    """In the order of their ports."""
    return [_evidently(project), _mlflow(project), *filter(None, [_prefect(project)])]


def _evidently(project: Project) -> Tool:
    return Tool(
        "Evidently",
        OwnServer(project, "evidently"),
        start=f"/projects/{PROJECT_ID}",
        queries=r"/api/(v2/snapshots|projects)/[\w-]+/data_series_batch",
    )


def _mlflow(project: Project) -> Tool:
    remote = project.settings.services.mlflow
    return Tool(
        "MLflow",
        _remote_mlflow(project) if remote else OwnServer(project, "mlflow"),
        start=f"/#/models/{Tenancy.of(project).name}" if remote else "/#/models",
        queries=rf"/graphql|{MLFLOW_API}/[\w-]+/search(-datasets)?",
        # These have the server call other programs.
        closed=rf"{MLFLOW_API}/(assistant|gateway-proxy).*",
        answers={
            rf"{MLFLOW_API}/users/current": {},
            rf"{MLFLOW_API}/assistant/(config|providers)": {"providers": [], "resolved": None},
            rf"{MLFLOW_API}/ui-telemetry": {"disable_ui_telemetry": True},
            # Given no signed address, which would work without a sign-in, the page fetches the artifact from here.
            rf"{MLFLOW_API}/artifacts/presigned-download-url": {},
        },
    )


def _remote_mlflow(project: Project) -> Upstream:
    address, given = mlflow_server.address(project), os.environ.get
    login = (given("MLFLOW_TRACKING_USERNAME", ""), given("MLFLOW_TRACKING_PASSWORD", ""))
    authority = given("MLFLOW_TRACKING_SERVER_CERT_PATH")
    return _remote(address, login, given("MLFLOW_TRACKING_TOKEN"), authority)


def _prefect(project: Project) -> Tool | None:
    given = os.environ.get
    api = given("PREFECT_API_URL", "").rstrip("/")
    upstream: Upstream
    if not api:
        upstream = OwnServer(project, "prefect")
    elif api.endswith("/api"):
        user, _, password = given("PREFECT_API_AUTH_STRING", "").partition(":")
        authority = given("PREFECT_API_SSL_CERT_FILE")
        upstream = _remote(api.removesuffix("/api"), (user, password), given("PREFECT_API_KEY"), authority)
    else:
        # Prefect Cloud's pages are not served beside its API.
        return None
    return Tool(
        "Prefect",
        upstream,
        start="/runs",
        queries=r"/api/[\w./-]+/(filter|paginate|count|counts|count-[\w-]+|count-by/\w+|history|lateness|next-runs)",
        # Blocks and variables hold other programs' passwords, and collections are fetched from the internet.
        closed=r"/api/(block_documents|block_types/.*block_documents|variables|collections).*",
        # The proxy gives the password, so the page must not ask for it.
        changes={"/ui-settings": {"api_url": "/api", "auth": None}},
    )


def _remote(address: str, login: tuple[str, str], token: str | None, authority: str | None) -> Upstream:
    """With the credentials and the certificate authority that the tool's own client would use."""
    options: dict[str, Any] = {"verify": ssl.create_default_context(cafile=authority) if authority else True}
    if any(login):
        options["auth"] = httpx.BasicAuth(*login)
    elif token:
        options["headers"] = {"Authorization": f"Bearer {token}"}
    return RemoteServer(address, **options)
