"""What the lender knows about its features."""

import re
from typing import Literal

from pydantic import Field, field_validator

from spillover.core.contracts import column_name
from spillover.core.settings.base import Section
from spillover.core.settings.table import Words


class Features(Section):
    monotone: dict[str, Literal["up", "down"]] = Field(
        default_factory=dict, description="By column, the way in which the PD may move as the column rises."
    )
    derive: dict[str, str] = Field(
        default_factory=dict,
        description="By name, an SQL expression over the applicant's columns and over the features above it.",
    )
    exclude: Words = Field(
        (), description="Globs over the names of features, yours and Spillover's, that no model may read."
    )

    @field_validator("derive")
    @classmethod
    def _named_as_columns(cls, given: dict[str, str]) -> dict[str, str]:
        named: dict[str, str] = {}
        for written, expression in given.items():
            if not re.fullmatch(r"\w+", name := column_name(written)):
                raise ValueError(
                    f"`{written}` is no name for a feature. Use letters, digits and underscores."
                )
            if name in named:
                raise ValueError(f"`{name}` is derived twice.")
            named[name] = expression
        return named
