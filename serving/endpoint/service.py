"""The BentoML service. It finds its project in SPILLOVER_PROJECT, so a Bento holds no book."""

import gc
import os
import sys
from functools import cache

import book  # noqa: F401  (switches BentoML's telemetry off before it loads)

# isort: split
import bentoml

from book.errors import InputError
from book.project import Project
from serving.endpoint.access import Access
from serving.endpoint.desk import Desk
from serving.endpoint.routes import Gate, routes

PROJECT, HOST = "SPILLOVER_PROJECT", "SPILLOVER_HOST"


@cache
def desk() -> Desk:
    if PROJECT not in os.environ:
        raise InputError(f"Set {PROJECT} to the folder that holds spillover.toml.")
    project = Project.open(os.environ[PROJECT])
    access = Access.from_environment(os.environ.get(HOST, "127.0.0.1"), project.settings.serving.hosts)
    opened = Desk(project, access)
    # A full collection would walk all of the libraries' objects, and hold a request up for a third of a second.
    gc.freeze()
    # A request gives the interpreter up at every array operation, and would wait 5 ms each time to get it back.
    sys.setswitchinterval(0.0002)
    return opened


# BentoML's own metrics and access log would record every path that anyone sends.
@bentoml.service(
    name="spillover",
    workers=1,
    traffic={"timeout": 300},
    metrics={"enabled": False},
    logging={"access": {"enabled": False}},
)
@bentoml.asgi_app(routes)
class Spillover:
    def __init__(self) -> None:
        desk()

    @bentoml.on_shutdown
    def close(self) -> None:
        desk().close()


Spillover.add_asgi_middleware(Gate, desk=desk)  # type: ignore[attr-defined]
