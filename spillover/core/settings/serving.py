"""The scoring endpoint's settings."""

from pydantic import Field

from spillover.core.settings.base import Section


class Serving(Section):
    stale_statement_days: int = Field(
        550,
        ge=1,
        description="The age from which a statement brings a warning. The default suits annual statements that are "
        "filed six months after the year's end.",
    )
    stale_defaults_days: int = Field(
        4,
        ge=0,
        description="The age from which the known defaults bring a warning. The default suits a nightly refresh and "
        "a long weekend.",
    )
    hosts: tuple[str, ...] = Field(
        (),
        description="The names under which a proxy on this machine passes requests to a server on loopback.",
    )
