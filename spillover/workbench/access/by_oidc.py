"""A team's sign-in: OpenID Connect's code flow with PKCE, and roles from the provider's groups."""

import logging
import os
import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import urlencode

from authlib.integrations.starlette_client import OAuth, OAuthError
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from spillover.core.errors import InputError
from spillover.core.people import SYSTEM, comparable
from spillover.core.settings.access import Oidc
from spillover.workbench.access.sessions import Sessions
from spillover.workbench.access.sign_in import SIGN_IN, SignIn, local
from spillover.workbench.visit import ROLES, User

SECRET_VARIABLE = "SPILLOVER_OIDC_CLIENT_SECRET"
CALLBACK = f"{SIGN_IN}/callback"
# The page to return to travels in a cookie, which holds 4,096 bytes.
LONGEST_TARGET = 1000

log = logging.getLogger(__name__)


class OidcSignIn(SignIn):
    way = "oidc"

    def __init__(self, sessions: Sessions, settings: Oidc, home: str) -> None:
        super().__init__(sessions)
        if not (secret := os.environ.get(SECRET_VARIABLE, "").strip()):
            raise InputError(f"[access.oidc] needs the client's secret. Put it in {SECRET_VARIABLE}.")
        self.settings, self.callback = settings, home + CALLBACK
        self.provider = OAuth().register(
            "provider",
            client_id=settings.client_id,
            client_secret=secret,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(dict.fromkeys(["openid", *settings.scopes])),
                "code_challenge_method": "S256",
                "timeout": 20,
            },
        )
        # Holds a sign-in's state, nonce and verifier while the person is at the provider.
        self.attempt = Middleware(
            SessionMiddleware,
            secrets.token_hex(32),
            session_cookie=f"{sessions.cookie}-attempt",
            max_age=900,
            https_only=sessions.secure,
        )

    def routes(self, origin: str) -> list[Route]:
        return [
            Route(SIGN_IN, partial(self._leave, origin), middleware=[self.attempt]),
            Route(CALLBACK, self._return, middleware=[self.attempt]),
        ]

    async def provider_sign_out(self) -> str | None:
        address = self.provider.server_metadata.get("end_session_endpoint")
        query = urlencode({"client_id": self.settings.client_id})
        return address and f"{address}{'&' if '?' in address else '?'}{query}"

    async def _leave(self, origin: str, request: Request) -> Response:
        target = local(request.query_params.get("next", ""))
        request.session["next"] = origin + (target if len(target) <= LONGEST_TARGET else "/")
        try:
            return await self.provider.authorize_redirect(request, self.callback)
        except Exception as error:
            return self._unusable(error)

    async def _return(self, request: Request) -> Response:
        try:
            user = user_of(await self._claims(request), self.settings)
        except InputError as refusal:
            log.warning("A sign-in was refused: %r", str(refusal))
            provider = await self.provider_sign_out()
            return self.page(403, title="Not allowed", cause=str(refusal), provider=provider)
        except OAuthError as error:
            # Its text may come from the address, and so from anyone.
            log.warning("A sign-in failed: %r", str(error))
            cause = (
                "It was cancelled, took too long, or was refused. The cause is in `.spillover/spillover.log`."
            )
            return self.page(401, title="The sign-in did not finish", cause=cause)
        except Exception as error:
            return self._unusable(error)
        response = RedirectResponse(request.session.get("next", "/"), 303)
        request.session.clear()
        self.sessions.begin(user, response)
        return response

    async def _claims(self, request: Request) -> dict[str, Any]:
        issuer = {"iss": {"essential": True, "value": self.settings.issuer}}
        token = await self.provider.authorize_access_token(request, claims_options=issuer)
        if "id_token" not in token:
            raise OAuthError("invalid_token", "The provider sent no ID token.")
        # Some providers put names and groups in the ID token, and others give them only when asked.
        can_ask = "userinfo_endpoint" in self.provider.server_metadata
        return {**(await self.provider.userinfo(token=token) if can_ask else {}), **token["userinfo"]}

    def _unusable(self, error: Exception) -> Response:
        log.error("The identity provider cannot be used", exc_info=error)
        cause = (
            f"{self.settings.issuer} did not answer as expected. The cause is in `.spillover/spillover.log`."
        )
        return self.page(502, title="The identity provider cannot be used", cause=cause)


def user_of(claims: Mapping[str, Any], settings: Oidc) -> User:
    """Refuses a person who has no name or no role."""
    name, groups = _claim(claims, settings.name_claim), _claim(claims, settings.roles_claim)
    if not (isinstance(name, str) and name.isprintable() and comparable(name) not in ("", SYSTEM)):
        raise InputError(f"The provider gave no usable name in the claim `{settings.name_claim}`.")
    if settings.name_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise InputError(f"The provider has not verified the address {name}.")
    held = groups if isinstance(groups, list) else [groups]
    roles = frozenset(role for role in ROLES if any(group in held for group in getattr(settings, role)))
    if not roles:
        found = "sent no claim" if groups is None else "lists no group of `[access.oidc]` in the claim"
        raise InputError(f"{name} has no role here. The provider {found} `{settings.roles_claim}`.")
    known = [claims.get(key) for key in ("preferred_username", "email", "name")]
    aliases = [alias for text in known if isinstance(text, str) for alias in (text, text.partition("@")[0])]
    return User(name.strip(), roles, tuple(dict.fromkeys(filter(None, aliases))))


def _claim(claims: Any, path: str) -> Any:
    if not isinstance(claims, Mapping):
        return None
    # A claim's own name may be a URL, with dots in it.
    first, dot, rest = path.partition(".")
    return claims.get(path) if path in claims or not dot else _claim(claims.get(first), rest)
