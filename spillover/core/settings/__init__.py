"""`spillover.toml`."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from spillover.core.errors import InputError
from spillover.core.settings.access import Access
from spillover.core.settings.base import Section
from spillover.core.settings.borrowers import BorrowerSettings
from spillover.core.settings.concentration import Concentration
from spillover.core.settings.features import Features
from spillover.core.settings.modelling import Benchmark, ModelOptions, Split, Training
from spillover.core.settings.monitoring import Monitoring
from spillover.core.settings.portfolio import Portfolio, Watchlist
from spillover.core.settings.pricing import Pricing
from spillover.core.settings.reasons import Changeable, ReasonSettings
from spillover.core.settings.retention import Retention
from spillover.core.settings.risk import Promotion, Rating, Segments
from spillover.core.settings.schedule import Schedule
from spillover.core.settings.services import Services
from spillover.core.settings.serving import Serving
from spillover.core.settings.tables import Tables
from spillover.core.settings.target import Target

SETTINGS_FILE = "spillover.toml"


class Settings(Section):
    simulated: bool = Field(False, description="Marks every page and table as showing simulated data.")
    tables: Tables
    target: Target = Field(default_factory=Target)
    features: Features = Field(default_factory=Features)
    borrowers: BorrowerSettings = Field(default_factory=BorrowerSettings)
    split: Split = Field(default_factory=Split)
    training: Training = Field(default_factory=Training)
    models: ModelOptions = Field(
        default_factory=dict, description="Each model's options, under `[models.NAME]`."
    )
    benchmark: Benchmark | None = None
    rating: Rating = Field(default_factory=Rating)
    promotion: Promotion = Field(default_factory=Promotion)
    pricing: Pricing = Field(default_factory=Pricing)
    segments: Segments = Field(default_factory=Segments)
    portfolio: Portfolio = Field(default_factory=Portfolio)
    watchlist: Watchlist = Field(default_factory=Watchlist)
    concentration: Concentration = Field(default_factory=Concentration)
    monitoring: Monitoring = Field(default_factory=Monitoring)
    reasons: ReasonSettings = Field(default_factory=ReasonSettings)
    changeable: dict[str, Changeable] = Field(
        default_factory=dict,
        description="By column, the changes that `score --reach` and /what-if may propose.",
    )
    serving: Serving = Field(default_factory=Serving)
    retention: Retention = Field(default_factory=Retention)
    schedule: Schedule = Field(default_factory=Schedule)
    access: Access = Field(default_factory=dict, validate_default=True)
    services: Services = Field(default_factory=dict, validate_default=True)
    labels: dict[str, str] = Field(
        default_factory=dict, description="By column, its name in words that could go in a letter."
    )

    @model_validator(mode="after")
    def _has_a_tape_for_its_rule(self) -> Self:
        if self.target.default and not self.tables.exposures:
            raise ValueError("[target.default] finds defaults in the loan tape. Add [tables.exposures].")
        return self

    @property
    def defaults_section(self) -> str:
        """The section that gives defaults by firm. Empty where the applications carry their own outcomes."""
        return (
            "[target.default]" if self.target.default else "[tables.defaults]" if self.tables.defaults else ""
        )


def load_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None
    except ValidationError as error:
        raise InputError(describe(error, path.name)) from None


def describe(error: ValidationError, where: str) -> str:
    """One line for each fault, with the key that it is under."""
    return "\n".join(
        ": ".join(
            filter(
                None, [where, ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")]
            )
        )
        for fault in error.errors()
    )
