"""The scoring endpoint's settings."""

from pydantic import Field

from spillover.core.settings.base import Section


class Serving(Section):
    # An annual statement, filed six months after the year's end, is at most this old.
    stale_statement_days: int = Field(550, ge=1)
    # The names under which a proxy on this machine passes requests to a server on loopback.
    hosts: tuple[str, ...] = ()
