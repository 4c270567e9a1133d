"""Runs the BentoML service's ASGI application in each worker."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.scratch import Scratch
from spillover.serving.endpoint import example
from spillover.serving.endpoint.access import Access
from spillover.serving.endpoint.workers import BACKLOG, CAN_SHARE_A_PORT, Workers, default_count


def serve(
    project: Project,
    host: str,
    port: int,
    announce: Callable[[dict[str, Any]], None],
    workers: int | None = None,
) -> None:
    """Serve until stopped. Once every worker is warm, `announce` is given what `serve --json` prints."""
    # A faulty token or a taken port is refused before the libraries load.
    access, count = Access.of(project, host), workers or default_count()
    if count > 1 and not CAN_SHARE_A_PORT:
        raise InputError("Only Linux deals one port's connections among several workers. Use --workers 1.")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with bind(host, port) as reserved, closing(Scratch(project)) as counters:
        # Prometheus's client reads the first when it is imported. Without the second, Feast makes a folder of its own.
        for name in ("PROMETHEUS_MULTIPROC_DIR", "PROMETHEUS_MULTIPROCESS_DIR"):
            os.environ[name] = str(counters.path)
        from spillover.serving.endpoint import service

        os.environ.update({service.PROJECT: str(project.root), service.HOST: host})
        service.configuration()
        name = f"[{host}]" if ":" in host else host
        url = f"http://{name}:{reserved.getsockname()[1]}"

        def warm() -> tuple[str, dict[str, Any] | None]:
            live = service.runtime().live
            if not live.scores:
                return live.summary(), None
            scorer = live.champion.scorer
            return live.summary(), {field: scorer.bundle.typical.get(field) for field in scorer.required}

        def ready(warmed: tuple[str, dict[str, Any] | None]) -> None:
            serving, typical = warmed
            if typical is None:
                curl = example.rating_curl(url, access.token)
            else:
                request = example.write_request(project.state / "example-request.json", typical)
                curl = example.curl(url, access.token, request)
            tokens = {"token": access.token.printable, "explain_token": access.explain_token.printable}
            announce({"url": url, "serving": serving, "workers": count, **tokens, "curl": curl})

        serve_on = partial(run, service.Spillover)
        if count > 1:
            Workers(reserved, warm, serve_on).run(count, ready)
        else:
            warmed = warm()
            reserved.listen(BACKLOG)
            ready(warmed)
            serve_on(reserved)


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


def run(service: Any, listener: socket.socket) -> None:
    import uvicorn

    config = uvicorn.Config(
        service.to_asgi(),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="on",
        ws="none",
        backlog=BACKLOG,
        # Longer than most clients keep an idle connection, so that it is never closed under a request.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    uvicorn.Server(config).run([listener])
