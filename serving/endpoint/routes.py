"""The HTTP routes, and the access check in front of them and of BentoML's own."""

import json
import logging
import time
from collections.abc import Callable

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spillover.core.errors import Damaged
from spillover.serving import limits
from spillover.serving.endpoint.access import PROBES
from spillover.serving.endpoint.openapi import openapi
from spillover.serving.endpoint.runtime import Runtime
from spillover.serving.limits import Refusal

JSON = "application/json"
# Nothing else gets through. BentoML's own front page loads scripts from outside.
METHODS = dict.fromkeys(("/score", "/explain", "/what-if"), "POST") | dict.fromkeys(
    ("/", "/rating", "/openapi.json", "/docs.json", "/metrics", *PROBES), "GET"
)
ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class AccessMiddleware:
    def __init__(self, app: ASGIApp, runtime: Callable[[], Runtime]) -> None:
        self.app, self.runtime = app, runtime

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send) if scope["type"] == "lifespan" else None
        runtime, path, started = self.runtime(), scope["path"], time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = path if path in METHODS else "other"
                runtime.metrics.answered(route, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            runtime.access.check(path, Headers(scope=scope), (scope.get("server") or [""])[0])
            if path not in METHODS:
                raise Refusal(404, "not_found", "There is no such route. See /openapi.json.")
            if scope["method"].replace("HEAD", "GET") != METHODS[path]:
                raise Refusal(405, "wrong_method", f"Use {METHODS[path]}.")
        except Refusal as refusal:
            return await refused(Request(scope), refusal)(scope, receive, counted)
        return await self.app({**scope, "runtime": runtime}, receive, counted)


def refused(request: Request, refusal: Refusal) -> Response:
    headers = (
        {"Allow": METHODS[request.scope["path"]]} if refusal.status == 405 else ADVICE.get(refusal.status)
    )
    # Escaped to ASCII, since the faulty names that it quotes may not be valid text.
    return Response(json.dumps(refusal.body), refusal.status, headers, JSON)


async def score(request: Request) -> Response:
    key = request.headers.get("idempotency-key") or None
    if key and len(key) > limits.KEY_CHARACTERS:
        raise Refusal(400, "invalid_key", f"`Idempotency-Key` has over {limits.KEY_CHARACTERS} characters.")
    return Response(await request.scope["runtime"].score(await _body(request), key), media_type=JSON)


async def explain(request: Request) -> Response:
    return Response(await request.scope["runtime"].explain(await _body(request)), media_type=JSON)


async def what_if(request: Request) -> Response:
    return Response(await request.scope["runtime"].what_if(await _body(request)), media_type=JSON)


async def rating(request: Request) -> Response:
    given = request.query_params
    names, firm = sorted(name for name, _ in given.multi_items()), given.get("firm_id", "").strip()
    if names not in (["firm_id"], ["firm_id", "horizons"]) or not 0 < len(firm) <= limits.TEXT_CHARACTERS:
        raise Refusal(422, "invalid_query", "Ask for one firm, by its id or an alias: /rating?firm_id=ID.")
    found = await request.scope["runtime"].rating(firm, given.get("horizons"))
    return JSONResponse(found, headers={"Cache-Control": "no-store"})


async def schema(request: Request) -> Response:
    return JSONResponse(openapi(request.scope["runtime"].live))


async def metrics(request: Request) -> Response:
    return Response(request.scope["runtime"].metrics.text(), media_type=CONTENT_TYPE_LATEST)


async def index(request: Request) -> Response:
    return JSONResponse({"serving": request.scope["runtime"].live.summary(), "routes": METHODS})


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", JSON).partition(";")[0].strip().lower() != JSON:
        raise Refusal(415, "not_json", f"Send `Content-Type: {JSON}`.")
    too_large = Refusal(
        413, "body_too_large", f"The body is over {limits.BODY_BYTES:,} bytes. Send less at a time."
    )
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > limits.BODY_BYTES:
                raise too_large
    except ClientDisconnect:
        raise Refusal(400, "invalid_json", "The body was cut short.") from None
    return bytes(body)


async def _on_refusal(request: Request, refusal: Refusal) -> Response:
    return refused(request, refusal)


async def _on_damage(request: Request, damage: Damaged) -> Response:
    logging.getLogger("spillover").error("a request was refused: %s", damage)
    return refused(request, Refusal(503, "damaged_file", str(damage)))


HANDLERS = {
    "/score": score,
    "/explain": explain,
    "/what-if": what_if,
    "/rating": rating,
    "/metrics": metrics,
    "/": index,
}
HANDLERS |= dict.fromkeys(("/openapi.json", "/docs.json"), schema)
routes = Starlette(
    routes=[Route(path, handler, methods=[METHODS[path]]) for path, handler in HANDLERS.items()],
    exception_handlers={Refusal: _on_refusal, Damaged: _on_damage},  # type: ignore[dict-item]
)
