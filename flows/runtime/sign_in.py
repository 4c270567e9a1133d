"""The sign-in in front of the dashboards: a token, given once in a link or on each call as a bearer."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spillover.core.tokens import Token

PROBE = "/healthz"
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<link rel="icon" href="data:,">
<title>Sign in · Spillover</title>
<body style="font: 15px/1.5 system-ui, sans-serif; max-width: 34rem; margin: 4rem auto">
<h1>Sign in to Spillover</h1>
<p>Open the link that <code>spillover ui</code> printed, or paste the token here. It is the value of
<code>SPILLOVER_UI_TOKEN</code> if that was set, and otherwise the project's file <code>.spillover/ui.token</code>.</p>
<form><label>Token <input name="token" type="password" size="40" required autofocus></label>
<button>Sign in</button></form>
"""


class SignIn:
    """One sign-in for several servers on one host. Browsers send a cookie to all of a host's ports."""

    def __init__(self, token: Token, port: int) -> None:
        self.token = token
        # Named after the first port, so that two projects' dashboards can be open together.
        self.cookie = f"spillover-{port}"
        # Other servers on this host see the cookie too, so it holds a value that ends with this process.
        self.session = Token(secrets.token_hex(24))

    def guard(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan":
                await app(scope, receive, send)
                return
            request = HTTPConnection(scope)
            if scope["path"] == PROBE:
                await PlainTextResponse("ok")(scope, receive, send)
            elif self.token.matches(request.query_params.get("token", "").strip()):
                url = request.url.remove_query_params("token")
                # A browser is redirected, so that the token does not stay in its address bar.
                browser = "text/html" in request.headers.get("accept", "")
                answer = RedirectResponse(url, 303) if browser else app
                await answer(
                    {**scope, "query_string": url.query.encode()}, receive, self._setting_cookie(send)
                )
            elif self._is_signed_in(request):
                await app(scope, receive, send)
            else:
                await HTMLResponse(PAGE, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

        return guarded

    def _is_signed_in(self, request: HTTPConnection) -> bool:
        by_cookie = self.session.matches(request.cookies.get(self.cookie, ""))
        return by_cookie or self.token.authorises(request.headers.get("authorization", ""))

    def _setting_cookie(self, send: Send) -> Send:
        async def with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{self.cookie}={self.session.value}; Path=/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        return with_cookie
