"""One person's sign-in: a token, given once in a link or a form, or on each call as a bearer."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from spillover.core.people import account
from spillover.core.tokens import Token
from spillover.workbench.access.sessions import Sessions
from spillover.workbench.access.sign_in import SIGN_IN, SignIn, local, wanted, with_header
from spillover.workbench.visit import ROLES, User


class TokenSignIn(SignIn):
    way = "token"

    def __init__(self, sessions: Sessions, token: Token, name: str) -> None:
        super().__init__(sessions)
        self.token, self.owner = token, User(name, frozenset(ROLES), (account(),))

    def routes(self, origin: str) -> list[Route]:
        return [Route(SIGN_IN, self._form, methods=["GET", "POST"])]

    def user(self, request: Request) -> User | None:
        bears = self.token.authorises(request.headers.get("authorization", ""))
        return self.owner if bears else super().user(request)

    async def admit(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if not self.token.matches(request.query_params.get("token", "").strip()):
            await super().admit(app, scope, receive, send)
            return
        # A browser is redirected, so that the token does not stay in its address bar.
        redirect = self._signed_in(wanted(request))
        if "text/html" in request.headers.get("accept", ""):
            await redirect(scope, receive, send)
        else:
            query = request.url.remove_query_params("token").query.encode()
            with_cookie = with_header(send, "Set-Cookie", redirect.headers["set-cookie"])
            await app({**scope, "query_string": query, "user": self.owner}, receive, with_cookie)

    async def _form(self, request: Request) -> Response:
        form = await request.form(max_files=0)
        target, given = local(str(form.get("next", ""))), str(form.get("token", "")).strip()
        if self.token.matches(given):
            return self._signed_in(target)
        return self.page(401, target, cause=given and "That is not the token.")

    def _signed_in(self, target: str) -> Response:
        response = RedirectResponse(target, 303)
        self.sessions.begin(self.owner, response)
        return response
