"""Who may use the workbench, and at which address."""

import os
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from spillover.core.settings.base import Section

LOOPBACK = ("127.0.0.1", "localhost")
URL_VARIABLE = "SPILLOVER_UI_URL"


def _encrypted(address: str) -> str:
    parts = urlsplit(address)
    schemes = ("https", "http") if parts.hostname in LOOPBACK else ("https",)
    if parts.scheme not in schemes or not parts.hostname or parts.port == 0 or set(address) & set("@?# "):
        raise ValueError("write it as https://HOST, with no user or query. Only loopback may use http.")
    return address


Address = Annotated[str, AfterValidator(_encrypted)]


class Oidc(Section):
    issuer: Address = Field(description="The provider's issuer, exactly as its tokens name it.")
    client_id: str = Field(
        min_length=1,
        description="The workbench's id at the provider. Its secret goes in SPILLOVER_OIDC_CLIENT_SECRET.",
    )
    scopes: list[str] = Field(
        ["profile", "email"],
        description="Asked for besides `openid`. Add `groups` if the provider releases groups only on request.",
    )
    name_claim: str = Field(
        "preferred_username",
        description="The claim that names a person in the audit trail. Choose one that users cannot edit.",
    )
    roles_claim: str = Field(
        "groups",
        description="The claim that lists a person's groups. Dots lead into objects, as in `realm_access.roles`.",
    )
    viewer: list[str] = Field([], description="The groups that see every screen, but no single firm.")
    analyst: list[str] = Field([], description="The groups that also see firms, every report and the tools.")
    approver: list[str] = Field([], description="The groups that also approve, reject and roll back models.")

    @model_validator(mode="after")
    def _lets_someone_in(self) -> Self:
        if not (self.viewer or self.analyst or self.approver):
            raise ValueError("nobody could sign in. List groups under `viewer`, `analyst` or `approver`.")
        return self


class Access(Section):
    url: Address | None = Field(
        None,
        description="Where browsers reach the workbench through a proxy, such as https://risk.example.com:8443. "
        f"The tools are on that host's next three ports. {URL_VARIABLE} overrides it.",
    )
    session_hours: float = Field(
        12, gt=0, le=24 * 31, description="How long a sign-in lasts. Roles are read again at the next one."
    )
    oidc: Oidc | None = Field(
        None, description="Signs a team in through OpenID Connect, in place of the printed link."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_environment(cls, given: Any) -> Any:
        url = os.environ.get(URL_VARIABLE, "").strip()
        return given | {"url": url} if url and isinstance(given, dict) else given

    @field_validator("url")
    @classmethod
    def _has_no_path(cls, url: str | None) -> str | None:
        if url and urlsplit(url).path.strip("/"):
            raise ValueError("the workbench cannot live under a path. Give only the host and the port.")
        return url and url.rstrip("/").lower()
