"""How long records are kept."""

from pydantic import Field

from spillover.core.settings.base import Section

# A century.
MOST_DAYS = 36_525


class Retention(Section):
    decision_days: int | None = Field(
        None,
        ge=1,
        le=MOST_DAYS,
        description="Logged decisions are deleted this many days after they were made. Without it, none expires.",
    )
    run_history_days: int = Field(
        90,
        ge=1,
        le=MOST_DAYS,
        description="Finished runs are deleted from the project's own Prefect database after this many days.",
    )
