"""The BentoML service. It finds its project in SPILLOVER_PROJECT, so a Bento holds no book."""

import gc
import os
import sys
from functools import cache

import bentoml

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.telemetry import SWITCHES
from spillover.serving.endpoint.access import Access
from spillover.serving.endpoint.routes import AccessMiddleware, routes
from spillover.serving.endpoint.runtime import Runtime
from spillover.serving.endpoint.workers import default_count

PROJECT, HOST = "SPILLOVER_PROJECT", "SPILLOVER_HOST"


@cache
def configuration() -> tuple[Project, Access]:
    """The settings, wordings and tokens. `serve` reads them before it forks, so a later worker has the same."""
    if PROJECT not in os.environ:
        raise InputError(f"Set {PROJECT} to the folder that holds spillover.toml.")
    project = Project.open(os.environ[PROJECT])
    _ = project.settings, project.catalogue_files
    return project, Access.of(project, os.environ.get(HOST, "127.0.0.1"))


@cache
def runtime() -> Runtime:
    opened = Runtime(*configuration())
    # A full collection would walk all of the libraries' objects, and hold a request up for a third of a second.
    gc.freeze()
    # A request gives the interpreter up at every array operation, and would wait 5 ms each time to get it back.
    sys.setswitchinterval(0.0002)
    return opened


# BentoML's own metrics, traces and access log would record every path that anyone sends.
@bentoml.service(
    name="spillover",
    workers=default_count(),
    envs=[{"name": name, "value": value} for name, value in SWITCHES.items() if value],
    traffic={"timeout": 300},
    metrics={"enabled": False},
    tracing={"excluded_urls": ".*"},
    logging={"access": {"enabled": False}},
)
@bentoml.asgi_app(routes)
class Spillover:
    def __init__(self) -> None:
        runtime()

    @bentoml.on_shutdown
    def close(self) -> None:
        runtime().close()


Spillover.add_asgi_middleware(AccessMiddleware, runtime=runtime)  # type: ignore[attr-defined]
