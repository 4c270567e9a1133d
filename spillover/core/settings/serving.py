"""The scoring endpoint's settings."""

from pydantic import Field

from spillover.core.settings.base import Section


class Serving(Section):
    # An annual statement, filed six months after the year's end, is at most this old.
    stale_statement_days: int = Field(550, ge=1)
    # With a nightly refresh, the last defaults are at most this old on the morning after a long weekend.
    stale_defaults_days: int = Field(4, ge=0)
    # The names under which a proxy on this machine passes requests to a server on loopback.
    hosts: tuple[str, ...] = ()
