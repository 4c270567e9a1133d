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
    refresh: Cron = Field(
        "0 2 * * *",
        description="When `refresh` runs, as cron's five fields. `false` means never, here and in the next three.",
    )
    monitor: Cron = Field(
        "0 3 2 * *",
        description="When `monitor` runs. The 2nd leaves a day for the month's last export, and it comes before "
        "`retrain` so as to judge the outgoing champion.",
    )
    retrain: Cron = Field("0 4 2 * *", description="When `retrain` runs.")
    rate: Cron = Field("0 5 2 * *", description="When `rate` runs, once there is a portfolio model.")
    timezone: str = Field("UTC", description="The zone of those times.")
    gpu: bool = Field(False, description="Sends `retrain` to the work queue `gpu`.")
    clean: bool = Field(
        True, description="After each run, removes the books and features that nothing needs."
    )
    retries: int = Field(
        2, ge=0, le=10, description="How many times a run is tried again, unless its input is at fault."
    )
    retry_minutes: float = Field(5, ge=0, le=600, description="How long it waits before each try.")
    wait_hours: float = Field(
        24, ge=0, le=720, description="How long a run waits for another to let go of the project."
    )

    @field_validator("timezone")
    @classmethod
    def _known(cls, name: str) -> str:
        if name != "UTC" and name not in available_timezones():
            raise ValueError(f'{name!r} is not a time zone\'s name, such as "Europe/Paris" or "UTC".')
        return name
