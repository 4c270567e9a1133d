"""Runs a BentoML service in this process.

`bentoml serve` adds a supervisor with control ports of its own, and its workers outlive a `kill -9`.
"""

import os
import socket
from collections.abc import Callable
from typing import Any

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.serving.endpoint.access import Access


def serve(project: Project, host: str, port: int, announce: Callable[[str, str], None]) -> None:
    """Serve until stopped. `announce` is given the address and what is served, once the champion is warm."""
    # Both refusals come before the libraries load.
    Access.from_environment(host, project.settings.serving.hosts)
    with bind(host, port) as listener:
        from spillover.serving.endpoint import service

        os.environ.update({service.PROJECT: str(project.root), service.HOST: host})
        summary = service.runtime().live.summary()
        name = f"[{host}]" if ":" in host else host
        run(
            service.Spillover,
            listener,
            lambda: announce(f"http://{name}:{listener.getsockname()[1]}", summary),
        )


def bind(host: str, port: int) -> socket.socket:
    """Not listening yet, so that a caller is turned away instead of kept waiting while the model loads."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    return listener


def run(service: Any, listener: socket.socket, ready: Callable[[], None]) -> None:
    import uvicorn

    config = uvicorn.Config(
        service.to_asgi(),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="on",
        ws="none",
        # Longer than most clients keep an idle connection, so that it is never closed under a request.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    listener.listen(config.backlog)
    ready()
    uvicorn.Server(config).run([listener])
