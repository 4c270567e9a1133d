"""Posts a month's alerts, and its failed back-tests, to the lender's own address."""

import html
import logging
import os
from typing import Any

from pydantic import HttpUrl, ValidationError

from spillover.core.errors import InputError
from spillover.core.files import digest, write_text
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.data.findings import count
from spillover.monitoring.alerts import LOSSES, WARNING, calls_for_action

VARIABLE = "SPILLOVER_WEBHOOK"
SECONDS = 10
MOST_LINES = 10


def address(project: Project) -> str | None:
    given = os.environ.get(VARIABLE) or project.settings.monitoring.webhook
    try:
        return str(HttpUrl(str(given))) if given else None
    except ValidationError:
        raise InputError(f"{VARIABLE} must be an address that starts with https:// or http://.") from None


def notify(project: Project, url: str | None, result: dict[str, Any]) -> str:
    """Gives `off`, `nothing_to_send`, `sent`, `already_sent` or `failed`. A failure is tried again next time."""
    if url is None:
        return "off"
    raised = [*result["alerts"], *result["warnings"]]
    urgent = [alert for alert in raised if calls_for_action(alert["kind"], alert["level"])]
    if not urgent:
        return "nothing_to_send"
    body = {name: result[name] for name in ("month", "status", "version", "simulated", "alerts", "warnings")}
    # A warning that becomes an alert is sent again.
    about = sorted(
        [alert["kind"], alert["column"] or "", *[WARNING] * (alert["level"] == WARNING)] for alert in urgent
    )
    receipt = project.state / "monitoring" / "sent" / digest([url, result["month"], result["version"], about])
    if receipt.exists():
        return "already_sent"
    if problem := post(url, body, _text(project, result, urgent)):
        say(
            f"Warning: the webhook did not take the alerts ({problem}). Run `spillover monitor` again to retry."
        )
        return "failed"
    write_text(receipt, "")
    return "sent"


def post(url: str, body: dict[str, Any], text: str) -> str:
    """Gives what went wrong, if anything. `text` is for chat tools, in which `<...>` would be a link or a mention."""
    import httpx

    # The address is often a secret, and httpx would log it.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        answer = httpx.post(url, json=body | {"text": html.escape(text, quote=False)}, timeout=SECONDS)
    except httpx.HTTPError as error:
        return type(error).__name__
    return "" if answer.is_success else f"status {answer.status_code}"


def _text(project: Project, result: dict[str, Any], urgent: list[dict[str, Any]]) -> str:
    """Real losses come first, so that drifted columns cannot crowd them out."""
    alerts, warnings = len(result["alerts"]), len(urgent) - len(result["alerts"])
    counted = [count(alerts, "alert")] * bool(alerts) + [count(warnings, "back-test warning")] * bool(
        warnings
    )
    head = f"Spillover, {project.root.name}, {result['month'] or 'undated book'}: {' and '.join(counted)}"
    shown = sorted(urgent, key=lambda alert: alert["kind"] not in LOSSES)[:MOST_LINES]
    lines = [head + " (simulated data)" * result["simulated"], *(f"- {alert['message']}" for alert in shown)]
    return "\n".join(lines)
