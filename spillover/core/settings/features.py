"""What the lender knows about its features."""

from typing import Literal

from pydantic import Field

from spillover.core.settings.base import Section


class Features(Section):
    # By column: the way in which the PD may move as the column rises.
    monotone: dict[str, Literal["up", "down"]] = Field(default_factory=dict)
