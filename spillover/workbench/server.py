"""`spillover ui`: the workbench on one port of loopback and its tools on the next, behind one sign-in."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.settings.access import LOOPBACK, Access
from spillover.core.tokens import Token
from spillover.workbench import reports
from spillover.workbench.access.by_token import TokenSignIn
from spillover.workbench.access.guard import guarded
from spillover.workbench.access.sessions import Sessions
from spillover.workbench.access.sign_in import SignIn
from spillover.workbench.app import application
from spillover.workbench.tools import catalogue
from spillover.workbench.warm_up import warm_up

HOST = LOOPBACK[0]


def serve(
    project: Project, port: int, name: str, ready: Callable[[dict[str, str], Token | None], None]
) -> None:
    """Serve on `port` and those after it, or on any free ones for port 0, until interrupted.

    `name` is that of the token's holder. `ready` is given the addresses, and the token unless a team signs in.
    """
    access = project.settings.access
    with ExitStack() as stack:
        tools = catalogue.tools(project)
        for tool in tools:
            stack.callback(tool.upstream.close)
        listeners = [stack.enter_context(_listen(port and port + step)) for step in range(1 + len(tools))]
        ports = [listener.getsockname()[1] for listener in listeners]
        home, *elsewhere = origins = _origins(access, ports)
        links = {tool.name: origin + tool.start for tool, origin in zip(tools, elsewhere, strict=True)}
        links["Data Docs"] = f"{home}/{reports.DATA_DOCS}"
        workbench = application(project, links)
        workbench.include_router(reports.router)

        sign_in = _sign_in(project, name, ports[0], home)
        hosts = [*LOOPBACK, str(urlsplit(home).hostname)]
        served: list[ASGIApp] = [workbench, *tools]
        apps = {
            at: guarded(sign_in.protect(app, origin), hosts)
            for at, app, origin in zip(ports, served, origins, strict=True)
        }

        async def by_port(scope: Scope, receive: Receive, send: Send) -> None:
            await apps[scope["server"][1]](scope, receive, send)

        config = uvicorn.Config(
            by_port, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=2
        )
        with suppress(KeyboardInterrupt):
            ready({"Home": f"{home}/"} | links, sign_in.token if isinstance(sign_in, TokenSignIn) else None)
            (warming := threading.Thread(target=warm_up, args=[project])).start()
            stack.callback(warming.join)
            uvicorn.Server(config).run(listeners)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). `ui` takes four in a row: "
            "choose the first with --port, or pass --port 0 for any that are free."
        ) from None


def _origins(access: Access, ports: list[int]) -> list[str]:
    """Under which browsers know each port."""
    if not access.url:
        return [f"http://{HOST}:{port}" for port in ports]
    public = urlsplit(access.url)
    first = public.port or {"http": 80, "https": 443}[public.scheme]
    return [access.url, *(f"{public.scheme}://{public.hostname}:{first + n}" for n in range(1, len(ports)))]


def _sign_in(project: Project, name: str, port: int, home: str) -> SignIn:
    access = project.settings.access
    sessions = Sessions(port, access.session_hours, secure=home.startswith("https:"))
    if not access.oidc:
        return TokenSignIn(sessions, Token.of(project, "ui"), name)
    from spillover.workbench.access.by_oidc import OidcSignIn

    return OidcSignIn(sessions, access.oidc, home)
