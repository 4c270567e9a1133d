"""What a screen knows of a request: the project, who is signed in, and how to answer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from spillover.core.pages import fill
from spillover.core.project import Project

# Each role includes those before it.
ROLES = ("viewer", "analyst", "approver")
MESSAGE_COOKIE = "spillover-message"


@dataclass(frozen=True)
class User:
    name: str
    roles: frozenset[str]
    # Other names that the same person may have retrained under.
    aliases: tuple[str, ...] = ()

    @property
    def role(self) -> str:
        """The highest."""
        return max(self.roles, key=ROLES.index)

    def can(self, role: str) -> bool:
        return not self.roles.isdisjoint(ROLES[ROLES.index(role) :])

    def lacks(self, role: str) -> str:
        return f"This needs the {role} role, which {self.name} does not have."


@dataclass(frozen=True)
class Visit:
    request: Request

    @cached_property
    def project(self) -> Project:
        """With the settings of this moment, so that a screen gives the figures that a command would."""
        return Project(self.request.app.state.project.root)

    @property
    def user(self) -> User:
        return self.request.scope["user"]

    def require(self, role: str) -> "Visit":
        if not self.user.can(role):
            raise HTTPException(403, self.user.lacks(role))
        return self

    def page(self, template: str, status: int = 200, **context: Any) -> HTMLResponse:
        message = unquote(self.request.cookies.get(MESSAGE_COOKIE, ""))
        frame = {"visit": self, "tools": self.request.app.state.tools, "message": message}
        # An error may lie in the settings, so its page has those that the server started with.
        project = self.project if status < 400 else self.request.app.state.project
        response = HTMLResponse(fill(project, f"workbench/{template}", **frame | context), status)
        if message:
            response.delete_cookie(MESSAGE_COOKIE)
        return response

    def done(self, url: str, message: str) -> RedirectResponse:
        """Answer a form: go to `url`, which shows the message once."""
        response = RedirectResponse(url, 303)
        # A browser drops a cookie of over 4,096 bytes, and a quoted character takes up to 12.
        response.set_cookie(MESSAGE_COOKIE, quote(message[:330]), max_age=60, httponly=True)
        return response


def _needing(role: str) -> Callable[[Request], Visit]:
    def visit(request: Request) -> Visit:
        return Visit(request).require(role)

    return visit


Viewer = Annotated[Visit, Depends(_needing("viewer"))]
Analyst = Annotated[Visit, Depends(_needing("analyst"))]
Approver = Annotated[Visit, Depends(_needing("approver"))]
