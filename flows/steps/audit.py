"""The ledger in words, for `status` and `audit`. It imports nothing heavy, so both answer at once."""

from typing import Any

from spillover.core.erased import ERASE
from spillover.core.ledger import Entry, Ledger
from spillover.core.project import Project
from spillover.flows.runtime import failures
from spillover.models.registry.versions import PROMOTE, REGISTER, REJECT, ROLLBACK, Registry, is_portfolio
from spillover.monitoring.alerts import ACKNOWLEDGE
from spillover.monitoring.promotion import verdicts
from spillover.serving.decision_log.expiry import EXPIRE
from spillover.serving.ratings.stored import RATE


def status(project: Project) -> dict[str, Any]:
    """Of the application model, with the same of the other under `portfolio`."""
    refreshes = Ledger(project).entries("refresh")
    online = refreshes[-1].details if refreshes else {}
    return model_status(Registry(project)) | {
        "portfolio": model_status(Registry(project, portfolio=True)),
        "online_month": online.get("month"),
        "coverage": online.get("coverage", {}),
        "waits_for": online.get("waits_for", []),
        "outcomes": online.get("outcomes"),
        "failed_runs": [
            {"flow": failed.flow, "as_of": failed.as_of, "error": failed.error}
            for failed in failures.outstanding(project)
        ],
    }


def model_status(registry: Registry) -> dict[str, Any]:
    champion, challenger, previous = registry.roles()
    registered = registry.versions()
    approvals, authors = registry.approvals(), registry.authors()
    rejected = {version: entry.actor for version, entry in registry.rejections().items()}
    versions = [
        {
            "version": version.version,
            "model": version.model,
            "as_of": version.as_of,
            "test_auc": version.results["models"][version.model]["test_auc"],
            "recalibrated": version.results.get("recalibrated"),
            "gate": {key: verdict[key] for key in ("passed", "status", "summary", "champion")}
            | {"remedy": verdict.get("remedy", "")}
            | {"stale": champion not in (verdict["champion"], version.version)},
            "leaks": version.results.get("leaks", []),
            "made_by": authors[version.version],
            "approved_by": approvals.get(version.version),
            "rejected_by": rejected.get(version.version),
            "report": str(registry.page(version)),
        }
        for version in registered
        for verdict in [verdicts.standing(registry.project, version, champion).verdict]
    ]
    return {
        "champion": champion,
        "challenger": challenger,
        "approved_by": approvals.get(str(champion)),
        "rollback_to": previous,
        "versions": versions,
    }


def trail(project: Project) -> list[dict[str, Any]]:
    """Every entry, oldest first."""
    return [
        {
            "number": number,
            "at": entry.at,
            "action": entry.action,
            "by": entry.actor,
            "what": _in_words(entry),
            "champion": entry.state.champion,
            "challenger": entry.state.challenger,
            "portfolio_champion": entry.state.portfolio_champion,
            "portfolio_challenger": entry.state.portfolio_challenger,
            "details": entry.details,
        }
        for number, entry in enumerate(Registry(project).ledger.entries(), 1)
    ]


def trail_of(registry: Registry) -> list[dict[str, Any]]:
    """The entries that made, approved, rejected or returned to one of this model's versions."""
    return [
        entry
        for entry in trail(registry.project)
        if entry["action"] in (REGISTER, PROMOTE, REJECT, ROLLBACK)
        and is_portfolio(entry["details"]["version"]) == registry.portfolio
    ]


def _in_words(entry: Entry) -> str:
    details = entry.details
    number, reason = details.get("version"), f" Reason: {details['reason']}" if details.get("reason") else ""
    if entry.action == REGISTER:
        origin, verdict = details["results"].get("recalibrated"), details["results"]["gate"]
        how = (
            f"recalibrated from version {origin['version']}"
            if origin
            else f"trained as of {details['as_of']}"
        )
        return f"Version {number} ({details['model']}) {how}. Gate: {verdict['status'].replace('_', ' ')}."
    if entry.action == ROLLBACK:
        return f"Version {number} is champion again, instead of version {details['previous']}.{reason}"
    if entry.action == REJECT:
        return f"Version {number} is rejected.{reason}"
    if entry.action == PROMOTE:
        if details.get("previous") == number:
            return f"Version {number}, the champion, is approved.{reason}"
        how = (
            "overriding the gate"
            if details.get("override")
            else "approved"
            if details["approved"]
            else "unapproved"
        )
        return f"Version {number} becomes champion, {how}.{reason}"
    if entry.action == RATE:
        replaced = (
            details["replaces"]
            and f" This replaces its earlier ratings. Reason: {details['replaces']['reason']}"
        )
        return (
            f"{details['totals']['borrowers']:,} borrowers are rated as of {details['as_of']} by version {number}."
            + (replaced or "")
        )
    if entry.action == ACKNOWLEDGE:
        about = details["kind"].replace("_", " ") + (f" ({details['column']})" if details["column"] else "")
        return (
            f"Version {number}'s {details['level']} of {details['month'] or 'the undated book'} on {about} "
            f"is acknowledged. Note: {details['note']}"
        )
    if entry.action == ERASE:
        return (
            f"A party is erased, and is now {details['pseudonym']}. Files rewritten: {details['files']:,}. "
            f"Rows of databases and logs: {details['rows']:,}."
        )
    if entry.action == EXPIRE:
        return f"Decisions made before {details['before'][:10]} have expired: {details['decisions']:,} are deleted."
    if "month" in details:
        return f"The snapshot of {details['month']} goes online, from book {entry.state.book}."
    return ", ".join(f"{key}: {value}" for key, value in details.items())
