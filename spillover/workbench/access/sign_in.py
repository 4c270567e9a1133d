"""What both ways of signing in have in common: nothing is served without a `User`."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spillover.core.pages import environment
from spillover.workbench.access.guard import POLICY
from spillover.workbench.access.sessions import Sessions
from spillover.workbench.visit import User

SIGN_IN = "/sign-in"
PAGE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'"
)


class SignIn(ABC):
    # The part of sign-in.html that a stranger is shown.
    way: str

    def __init__(self, sessions: Sessions) -> None:
        self.sessions = sessions

    def protect(self, app: ASGIApp, origin: str) -> ASGIApp:
        """`origin` is the address under which browsers know `app`."""
        routes = [
            Route("/healthz", PlainTextResponse("ok")),
            Route("/sign-out", self.sign_out, methods=["POST"]),
            *self.routes(origin),
        ]
        return Router(routes, redirect_slashes=False, default=partial(self.admit, app))

    @abstractmethod
    def routes(self, origin: str) -> list[Route]:
        """Those under /sign-in, which strangers may call."""

    def user(self, request: Request) -> User | None:
        return self.sessions.user(request)

    async def admit(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if user := self.user(request):
            # For a proxy's access log.
            named = with_header(send, "X-Spillover-User", quote(user.name, safe="@"))
            await app({**scope, "user": user}, receive, named)
        else:
            await self.page(401, wanted(request) if request.method == "GET" else "/")(scope, receive, send)

    async def sign_out(self, request: Request) -> Response:
        response = self.page(200, title="You have signed out", provider=await self.provider_sign_out())
        self.sessions.end(request, response)
        return response

    async def provider_sign_out(self) -> str | None:
        """Where a person can also end the session that signed them in."""
        return None

    def page(self, status: int, target: str = "/", **context: Any) -> HTMLResponse:
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        return notice(status, headers, way=self.way, target=target, **{"title": "Sign in"} | context)


def notice(status: int, headers: dict[str, str] | None = None, **context: Any) -> HTMLResponse:
    """A page that needs no other file, and tells nothing of the project."""
    page = environment("workbench").get_template("sign-in.html")
    text = page.render({"way": None, "cause": None, "provider": None} | context)
    return HTMLResponse(text, status, {POLICY: PAGE_POLICY} | (headers or {}))


def wanted(request: Request) -> str:
    """The page that was asked for, without the link's token."""
    query = request.url.remove_query_params("token").query
    return local(quote(request.scope["path"]) + f"?{query}" * bool(query))


def local(target: str) -> str:
    """As a path on this server. A browser would take `//host` for another site."""
    return "/" + target.lstrip("/\\")


def with_header(send: Send, name: str, value: str) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).append(name, value)
        await send(message)

    return sending
