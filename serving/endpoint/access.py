"""Who may call what."""

import hmac
import ipaddress
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache

from starlette.datastructures import Headers

from spillover.core.errors import InputError
from spillover.serving.limits import Refusal

API_TOKEN, EXPLAIN_TOKEN = "SPILLOVER_API_TOKEN", "SPILLOVER_EXPLAIN_TOKEN"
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
    token: str = field(default="", repr=False)
    explain_token: str = field(default="", repr=False)
    # Whether the server is known to listen beyond loopback. Under `bentoml serve`, each connection tells.
    exposed: bool = False
    hosts: Collection[str] = ()

    @classmethod
    def from_environment(cls, host: str, hosts: Collection[str] = ()) -> "Access":
        token, explain_token = (os.environ.get(name, "").strip() for name in (API_TOKEN, EXPLAIN_TOKEN))
        if not token and not is_loopback(host):
            raise InputError(f"Other machines can reach {host}. Set {API_TOKEN}, or serve on 127.0.0.1.")
        if not token and hosts:
            raise InputError(f"Other machines can reach the proxy in [serving] `hosts`. Set {API_TOKEN}.")
        if token and token == explain_token:
            raise InputError(f"/explain names other firms, so {EXPLAIN_TOKEN} must differ from {API_TOKEN}.")
        return cls(token, explain_token, not is_loopback(host), [name.lower() for name in hosts])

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
        local = on_loopback and is_loopback(name) and not any(header in headers for header in FORWARDED)
        explaining = path == "/explain"
        own_token = explaining and (self.explain_token or not local)
        needed = self.explain_token if own_token else self.token
        if needed:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(given.strip().encode("latin-1"), os.fsencode(needed))
            if not (matches and scheme.lower() == "bearer"):
                raise Refusal(
                    401, "unauthorised", "Send `Authorization: Bearer <token>` with this route's token."
                )
        elif not local:
            variable = EXPLAIN_TOKEN if explaining else API_TOKEN
            raise Refusal(403, "no_token_set", f"Off loopback, this route is closed until {variable} is set.")
        elif "origin" in headers:
            raise Refusal(403, "forbidden_origin", "Without a token, calls from web pages are refused.")


def _host_name(header: str) -> str:
    return (header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]).lower()
