"""Posts a month's alerts to the lender's own address."""

import html
import logging
import os
from typing import Any

from pydantic import HttpUrl, ValidationError

from spillover.core.errors import InputError
from spillover.core.files import digest, write_text
from spillover.core.progress import say
from spillover.core.project import Project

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
    if not result["alerts"]:
        return "nothing_to_send"
    body = {name: result[name] for name in ("month", "status", "version", "simulated", "alerts", "warnings")}
    about = sorted([alert["kind"], alert["column"] or ""] for alert in result["alerts"])
    receipt = project.state / "monitoring" / "sent" / digest([url, result["month"], result["version"], about])
    if receipt.exists():
        return "already_sent"
    if problem := post(url, body, _text(project, result)):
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


def _text(project: Project, result: dict[str, Any]) -> str:
    head = (
        f"Spillover, {project.root.name}, {result['month'] or 'undated book'}: {len(result['alerts'])} alerts"
    )
    lines = [head + " (simulated data)" * result["simulated"]]
    lines += [f"- {alert['message']}" for alert in result["alerts"][:MOST_LINES]]
    return "\n".join(lines)
