"""Who may call what."""

import ipaddress
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from starlette.datastructures import Headers

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.tokens import Token
from spillover.serving.limits import Refusal

PROBES = ("/readyz", "/livez", "/healthz")
FORWARDED = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Access:
    token: Token
    # `/explain` names other firms, so a loan system's token must not open it.
    explain_token: Token
    # Whether the server is known to listen beyond loopback. Under `bentoml serve`, each connection tells.
    exposed: bool = False
    hosts: Collection[str] = ()

    @classmethod
    def of(cls, project: Project, host: str = "127.0.0.1") -> "Access":
        token, explain_token = Token.of(project, "api"), Token.of(project, "explain")
        if token.value == explain_token.value:
            raise InputError(
                f"/explain names other firms, so {explain_token.variable} must differ from {token.variable}."
            )
        hosts = [name.lower() for name in project.settings.serving.hosts]
        return cls(token, explain_token, not is_loopback(host), hosts)

    def check(self, path: str, headers: Headers, address: str) -> None:
        """`address` is this machine's end of the connection."""
        on_loopback = not self.exposed and is_loopback(address)
        name = _host_name(headers.get("host", ""))
        # A web page can point its own name at 127.0.0.1, and then call this server from the user's browser.
        if on_loopback and not is_loopback(name) and name not in self.hosts:
            message = "`Host` must be localhost or a loopback address, or be listed in [serving] `hosts`."
            raise Refusal(403, "forbidden_host", message)
        if path in PROBES:
            return
        tokens = [self.explain_token if path == "/explain" else self.token]
        local = on_loopback and is_loopback(name) and not any(header in headers for header in FORWARDED)
        # Someone who sets only SPILLOVER_API_TOKEN has one token for every route, on this machine alone.
        if local and not self.token.file and self.explain_token.file:
            tokens.append(self.token)
        if not any(token.authorises(headers.get("authorization", "")) for token in tokens):
            source = f".spillover/{tokens[0].file.name}" if tokens[0].file else tokens[0].variable
            raise Refusal(
                401, "unauthorised", f"Send `Authorization: Bearer <token>` with the token in {source}."
            )


def _host_name(header: str) -> str:
    return (header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]).lower()
