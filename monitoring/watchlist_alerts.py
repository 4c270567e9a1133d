"""Posts a month's watchlist to the webhook. It names no firm unless `[watchlist] send_firms` asks for some."""

from typing import Any

from spillover.core.files import digest, write_text
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.monitoring import webhook
from spillover.serving.ratings.stored import RatedMonth, Ratings
from spillover.serving.ratings.watchlist import records, watchlist

COUNTS = ("borrowers", "watchlist", "entered", "left", "entered_by")
# Never `watch_note`, which tells of other parties' defaults, nor reasons, which tell of the firm's own figures.
SENT = ["firm_id", "grade", "previous_grade", "entered_by", "expected_loss_rise"]


def notify(project: Project, url: str | None, rated: RatedMonth) -> str:
    """As `webhook.notify`. Only the latest month is news."""
    if url is None:
        return "off"
    totals, rules = rated.totals, project.settings.watchlist
    if not (totals["watchlist"] or totals["left"]) or Ratings(project).get().id != rated.id:
        return "nothing_to_send"
    body: dict[str, Any] = {"status": "watchlist", "month": rated.month, "version": rated.version}
    body |= {"simulated": project.settings.simulated} | {name: totals[name] for name in COUNTS}
    lines = [
        f"Spillover, {project.root.name}, {rated.month}: {totals['watchlist']:,} firms on the watchlist, "
        f"{totals['entered']:,} new and {totals['left']:,} gone" + " (simulated data)" * body["simulated"]
    ]
    if rules.send_firms:
        table = watchlist(project, rated, rules.by)
        sent = list(dict.fromkeys([*SENT, *filter(None, [rules.by])]))
        body["firms"] = records(table[table["watch_since"] == rated.month].head(rules.send_firms)[sent])
        lines += [
            f"- {firm['firm_id']}: {firm['entered_by']}" for firm in body["firms"][: webhook.MOST_LINES]
        ]
    receipt = project.state / "monitoring" / "sent" / digest([url, rated.id])
    if receipt.exists():
        return "already_sent"
    if problem := webhook.post(url, body, "\n".join(lines)):
        say(
            f"Warning: the webhook did not take the watchlist ({problem}). Run `spillover rate` again to retry."
        )
        return "failed"
    write_text(receipt, "")
    return "sent"
