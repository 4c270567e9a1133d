"""Keeps other sites from using a signed-in browser. Another port of this host is another site too."""

from collections.abc import Sequence

from starlette.datastructures import MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SAFE_METHODS = ("GET", "HEAD")
POLICY = "Content-Security-Policy"
# A response that needs another value sets its own.
HEADERS = {
    POLICY: "default-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    # Addresses hold firms' ids.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def guarded(app: ASGIApp, hosts: Sequence[str]) -> ASGIApp:
    """`hosts` are the server's own names. Any other may be a hostile site's, pointed at this address."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
                headers.setdefault("Cache-Control", "private, no-cache" if "etag" in headers else "no-store")
            await send(message)

        refusal = PlainTextResponse("A request from another site is refused.", 403)
        await (refusal if _is_forged(Request(scope)) else app)(scope, receive, with_headers)

    return TrustedHostMiddleware(guard, hosts, www_redirect=False)


def _is_forged(request: Request) -> bool:
    """Another site may link here, and do nothing else. A program sends none of these headers."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        follows_link = request.method in SAFE_METHODS and headers.get("sec-fetch-mode") == "navigate"
        return site not in ("same-origin", "none") and not follows_link
    return "origin" in headers and headers["origin"].partition("://")[2] != headers["host"]
