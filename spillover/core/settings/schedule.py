"""When the flows run by themselves."""

from datetime import datetime
from typing import Annotated, Any
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator, Field, field_validator

from spillover.core.settings.base import Section


def _cron(given: Any) -> str | None:
    if given is False:
        return None
    advice = 'Give cron\'s five fields, such as "0 4 2 * *" for 04:00 on the 2nd, or false for never.'
    # Programs disagree on what a sixth field means.
    if not isinstance(given, str) or len(given.split()) != 5:
        raise ValueError(advice)
    try:
        CronSim(given, datetime.now())
    except CronSimError as error:
        raise ValueError(f"{error} in {given!r}. {advice}") from None
    return " ".join(given.split())


Cron = Annotated[str | None, BeforeValidator(_cron)]


class Schedule(Section):
    refresh: Cron = "0 2 * * *"
    # The 2nd leaves a day for the month's last export to arrive. The monitor judges the outgoing champion.
    monitor: Cron = "0 3 2 * *"
    retrain: Cron = "0 4 2 * *"
    rate: Cron = "0 5 2 * *"
    timezone: str = "UTC"
    # Sends `retrain` to the work queue `gpu`.
    gpu: bool = False
    # After each run, remove the books and features that nothing needs.
    clean: bool = True
    retries: int = Field(2, ge=0, le=10)
    retry_minutes: float = Field(5, ge=0, le=600)
    # How long a run waits for another to let go of the project.
    wait_hours: float = Field(24, ge=0, le=720)

    @field_validator("timezone")
    @classmethod
    def _known(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError(f'{name!r} is not a time zone\'s name, such as "Europe/Paris" or "UTC".')
        return name
