"""Which alerts someone has seen to. An acknowledgement is an entry of the audit trail that changes no state."""

import re
from collections import Counter
from dataclasses import dataclass
from urllib.parse import urlencode

from spillover.core.errors import InputError
from spillover.core.files import digest
from spillover.core.ledger import Entry, Ledger
from spillover.core.project import Project
from spillover.models.registry.versions import is_portfolio
from spillover.monitoring import months
from spillover.monitoring.alerts import ACKNOWLEDGE, LOSSES, calls_for_action

LONGEST_NOTE = 1000
NUMBER = re.compile(r"\d[\d.,]*(e[-+]\d+)?")


@dataclass(frozen=True)
class Raised:
    """An alert or a warning of one record."""

    # The same when the month is run again, unless the level has changed, or more of the message than its figures.
    id: str
    record: str
    month: str | None
    version: str
    kind: str
    column: str | None
    level: str
    message: str
    acknowledged: Entry | None

    @property
    def portfolio(self) -> bool:
        return is_portfolio(self.version)

    @property
    def about_losses(self) -> bool:
        return self.kind in LOSSES

    @property
    def is_open(self) -> bool:
        return calls_for_action(self.kind, self.level) and not self.acknowledged

    @property
    def href(self) -> str:
        """Its place on the Drift screen."""
        return f"/drift/alert?{urlencode({'record': self.record, 'id': self.id})}"


def raised_in(project: Project, month: months.Month) -> list[Raised]:
    """Those about real losses first, then the alerts and the warnings, each in order of importance."""
    done = {entry.details["id"]: entry for entry in Ledger(project).entries(ACKNOWLEDGE)}
    found, seen = [], Counter[tuple]()
    for alert in (*month["alerts"], *month["warnings"]):
        about = month["month"], month["version"], alert["kind"], alert["column"], alert["level"]
        # Only the words tell one fault of a table from another, or one grade's back-test from the next.
        key = about, NUMBER.sub("", alert["message"])
        seen[key] += 1
        name = digest([key, seen[key]])
        found.append(Raised(name, month["name"], *about, alert["message"], done.get(name)))
    return sorted(found, key=lambda alert: not alert.about_losses)


def open_alerts(project: Project) -> list[Raised]:
    """What nobody has acknowledged in either champion's latest month. Failed back-tests come first, warnings too."""
    latest = filter(None, (months.latest(project, portfolio) for portfolio in (False, True)))
    waiting = [alert for month in latest for alert in raised_in(project, month) if alert.is_open]
    return sorted(waiting, key=lambda alert: not alert.about_losses)


def find(project: Project, month: months.Month, alert_id: str) -> Raised:
    for alert in raised_in(project, month):
        if alert.id == alert_id:
            return alert
    raise InputError("The month has no such alert. It may have been monitored again since.")


def acknowledge(project: Project, record: str, alert_id: str, by: str, note: str) -> Raised:
    """Takes no lock of the project, so it does not wait for a run."""
    alert, note = find(project, months.load(project, record), alert_id), " ".join(note.split())
    if not 0 < len(note) <= LONGEST_NOTE or not note.isprintable():
        raise InputError(
            f"Say in the note what was found or done, in at most {LONGEST_NOTE:,} printable characters."
        )
    if alert.acknowledged:
        raise InputError(f"{alert.acknowledged.actor} has already acknowledged this alert.")
    details = {name: getattr(alert, name) for name in ("id", "month", "version", "kind", "column", "level")}
    Ledger(project).commit(lambda state: [Entry(ACKNOWLEDGE, by, state, details | {"note": note})])
    return alert
