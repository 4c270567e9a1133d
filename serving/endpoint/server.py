"""Runs a BentoML service in this process.

`bentoml serve` adds a supervisor with control ports of its own, and its workers outlive a `kill -9`.
"""

import os
import socket
from collections.abc import Callable
from typing import Any

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.serving.endpoint import example
from spillover.serving.endpoint.access import Access


def serve(project: Project, host: str, port: int, announce: Callable[[dict[str, Any]], None]) -> None:
    """Serve until stopped. Once the champion is warm, `announce` is given what `serve --json` prints."""
    # A faulty token or a taken port is refused before the libraries load.
    access = Access.of(project, host)
    with bind(host, port) as listener:
        from spillover.serving.endpoint import service

        os.environ.update({service.PROJECT: str(project.root), service.HOST: host})
        live = service.runtime().live
        name = f"[{host}]" if ":" in host else host
        url, scorer = f"http://{name}:{listener.getsockname()[1]}", live.champion.scorer
        typical = {field: scorer.bundle.typical.get(field) for field in scorer.required}
        request = example.write_request(project.state / "example-request.json", typical)
        started = {
            "url": url,
            "serving": live.summary(),
            "token": access.token.printable,
            "explain_token": access.explain_token.printable,
            "curl": example.curl(url, access.token, request),
        }
        run(service.Spillover, listener, lambda: announce(started))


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
