"""Passes an analyst's reads on to a tool's server. A change made there would bypass the audit trail."""

import logging
import re
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import quote

import httpx
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from spillover.workbench.access.guard import POLICY, SAFE_METHODS
from spillover.workbench.access.sign_in import notice

# No cookie or credential passes in either direction.
SENT = ("accept", "content-type", "if-modified-since", "if-none-match", "range")
RETURNED = (
    *("content-disposition", "content-encoding", "content-length", "content-range", "content-type"),
    *("etag", "last-modified", "location"),
)
# The tools' pages need inline scripts, but nothing from outside.
TOOL_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; frame-ancestors 'none'"
)

log = logging.getLogger(__name__)


class Upstream(Protocol):
    def client(self) -> httpx.AsyncClient: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Tool:
    name: str
    upstream: Upstream
    # The page that the workbench links to.
    start: str
    # Patterns of whole paths: the reads that its page sends by POST, and those refused whatever the method.
    queries: str
    closed: str = ""
    # JSON that is answered without asking the server, by pattern.
    answers: dict[str, Any] = field(default_factory=dict)
    # Fields that replace those in the server's JSON, by path.
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._answer(Request(scope, receive))
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        path = request.scope["path"]
        if not request.user.can("analyst"):
            return notice(403, title="Not allowed", cause=request.user.lacks("analyst"))
        for pattern, answer in self.answers.items():
            if re.fullmatch(pattern, path):
                return JSONResponse(answer)
        if not self._only_reads(request.method, path):
            return PlainTextResponse(f"{self.name} is read-only here.", 403)
        try:
            return await self._forward(request, path)
        except httpx.TransportError as error:
            log.error("%s does not answer: %r", self.name, error)
            cause = "Its server did not answer. The cause is in `.spillover/spillover.log`."
            return notice(502, title=f"{self.name} cannot be reached", cause=cause)

    def _only_reads(self, method: str, path: str) -> bool:
        # A server would resolve `..` and `//`, and so reach another path than the one judged here.
        if re.search(r"/\.{1,2}(/|$)|//", path) or re.fullmatch(self.closed, path, re.DOTALL):
            return False
        return method in SAFE_METHODS or (method == "POST" and bool(re.fullmatch(self.queries, path)))

    async def _forward(self, request: Request, path: str) -> Response:
        client, query = self.upstream.client(), request.scope["query_string"].decode("latin-1")
        headers = {name: request.headers[name] for name in SENT if name in request.headers}
        headers["accept-encoding"] = (
            "gzip" if "gzip" in request.headers.get("accept-encoding", "") else "identity"
        )
        target, body = quote(path) + f"?{query}" * bool(query), await request.body()
        found = await client.send(
            client.build_request(request.method, target, headers=headers, content=body), stream=True
        )
        if path in self.changes and request.method == "GET" and found.is_success:
            await found.aread()
            return JSONResponse(found.json() | self.changes[path])
        returned = {name: found.headers[name] for name in RETURNED if name in found.headers}
        if "location" in returned:
            returned["location"] = returned["location"].removeprefix(str(client.base_url).rstrip("/"))
        returned[POLICY] = TOOL_POLICY
        return StreamingResponse(
            found.aiter_raw(), found.status_code, returned, background=BackgroundTask(found.aclose)
        )
