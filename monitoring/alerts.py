"""What the monitor's checks conclude."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

OK, WARNING, ALERT, INSUFFICIENT = "ok", "warning", "alert", "insufficient_data"
# The kinds that come from defaults that have happened. All others only foretell trouble.
LOSSES = ("early_defaults", "calibration", "auc_fall")
# The audit trail's action for an alert that someone has seen to.
ACKNOWLEDGE = "acknowledge"


@dataclass(frozen=True)
class Alert:
    kind: str
    column: str | None
    value: float | None
    message: str
    level: str = ALERT


@dataclass(frozen=True)
class Check:
    """One section of a month's report."""

    figures: dict[str, Any] = field(default_factory=dict)
    alerts: list[Alert] = field(default_factory=list)
    # Why there is too little data for a verdict. Empty when there is enough.
    lacking: str = ""

    @property
    def status(self) -> str:
        return worst([*(alert.level for alert in self.alerts), INSUFFICIENT if self.lacking else OK])


def calls_for_action(kind: str, level: str) -> bool:
    """A back-test's warning does too: PDs that were too low from the start still cost money."""
    return level == ALERT or kind in LOSSES


def worst(statuses: Iterable[str]) -> str:
    return max(statuses, key=[OK, INSUFFICIENT, WARNING, ALERT].index)
