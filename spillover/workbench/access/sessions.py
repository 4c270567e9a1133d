"""Who is signed in. It is kept in memory, so that signing out or stopping `ui` ends a session for good."""

import logging
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response

from spillover.workbench.visit import User

log = logging.getLogger(__name__)


class Sessions:
    """Browsers send a cookie to all of a host's ports, so one session covers the tools."""

    def __init__(self, port: int, hours: float, secure: bool) -> None:
        # Named after the first port, so that two projects can be open together.
        self.cookie = f"{'__Host-' * secure}spillover-{port}"
        self.seconds, self.secure = hours * 3600, secure
        self._open: dict[str, tuple[User, float]] = {}

    def begin(self, user: User, response: Response) -> None:
        now, key = time.time(), secrets.token_hex(24)
        self._open = {other: (who, end) for other, (who, end) in self._open.items() if end > now}
        self._open[key] = (user, now + self.seconds)
        response.set_cookie(self.cookie, key, httponly=True, secure=self.secure)
        log.info("%r signed in as %s", user.name, user.role)

    def user(self, request: Request) -> User | None:
        user, end = self._open.get(request.cookies.get(self.cookie, ""), (None, 0))
        return user if time.time() < end else None

    def end(self, request: Request, response: Response) -> None:
        self._open.pop(request.cookies.get(self.cookie, ""), None)
        response.delete_cookie(self.cookie, httponly=True, secure=self.secure)
