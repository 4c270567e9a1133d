"""A month's findings: measured, kept as one JSON file, and read back."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spillover.core.files import read_json, write_json
from spillover.core.project import Project
from spillover.data.coverage import feed_coverage
from spillover.data.findings import Finding
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Book
from spillover.features.days import first_day, month_name, month_of, to_day, to_days
from spillover.models.registry.versions import is_portfolio
from spillover.monitoring.alerts import ALERT, INSUFFICIENT, OK, WARNING, Check, worst

if TYPE_CHECKING:
    from spillover.monitoring.context import MonthContext

UNDATED = "undated"
CHECKS = {
    "delivery": "Delivery",
    "network": "Feeds and network",
    "scores": "Scores",
    "columns": "Columns",
    "requests": "Logged requests",
    "early": "Early defaults",
    "cohorts": "Mature cohorts",
}
TRENDS = {
    "applications": "Applications",
    "alerts": "Alerts",
    "warnings": "Warnings",
    "mean_pd": "Mean PD",
    "score_psi": "PSI of the PD",
    "unlinked": "Share of applicants with no link",
    "early_defaults": "Early defaults over expected",
    "mature_defaults": "Mature defaults over expected",
    "auc": "AUC on mature loans",
}
Month = dict[str, Any]


def choose_month(book: StoredBook, as_of: date, given: bool) -> int:
    """The month before a `given` date. Otherwise the latest whole month that has applications."""
    before = int(month_of(to_day(as_of))) - 1
    feed = None if given else feed_coverage(book, as_of).feeds.get("applications")
    if not feed:
        return before
    whole = min(before, month_of(to_day(feed.complete_through) + 1) - 1)
    days = to_days(book.tables["applications"].daily.index)
    months = month_of(days[days <= to_day(feed.last_row)])
    return int(months[months <= whole].max()) if (months <= whole).any() else int(min(months.max(), before))


def measure(context: "MonthContext", findings: Sequence[Finding] = ()) -> Month:
    from spillover.monitoring.drift.delivery import check_delivery
    from spillover.monitoring.drift.inputs import check_columns, check_scores
    from spillover.monitoring.drift.network import check_network
    from spillover.monitoring.drift.requests import check_requests
    from spillover.monitoring.outcomes.backtests import check_cohorts
    from spillover.monitoring.outcomes.early import check_early_defaults

    checks = {
        "delivery": check_delivery(findings),
        "network": check_network(context),
        "scores": check_scores(context),
        "columns": check_columns(context),
        **({} if context.portfolio else {"requests": check_requests(context)}),
        "early": check_early_defaults(context),
        "cohorts": check_cohorts(context),
    }
    inside = context.months == context.month
    about = {
        "month": month_name(context.month),
        **_counts(context.book.applications[inside]),
        "in_default": int(context.in_default[inside].sum()),
        "static_tables": sorted({*context.book.schema.static, *context.bundle.schema.static}),
        "seen_in_training": first_day(context.month) <= context.reference.tested_through,
    }
    return _conclude(context.project, context.version, context.as_of, checks, about)


def undated(project: Project, version: str, as_of: date, book: Book, findings: Sequence[Finding]) -> Month:
    from spillover.monitoring.drift.delivery import check_delivery

    why = "The applications have no `date`, so there is no month to compare. Map one under [tables.applications]."
    checks = {"delivery": check_delivery(findings), "columns": Check({"columns": []}, lacking=why)}
    about = {"month": None, **_counts(book.applications), "in_default": 0, "seen_in_training": False}
    about["static_tables"] = book.schema.static
    return _conclude(project, version, as_of, checks, about)


def name_of(month: Month) -> str:
    return "portfolio-" * is_portfolio(month["version"]) + (month["month"] or UNDATED)


def save(project: Project, month: Month) -> None:
    """Replaces an earlier run of the same month."""
    write_json(_folder(project, is_portfolio(month["version"])) / f"{name_of(month)}.json", month)


def stored(project: Project, portfolio: bool = False) -> list[Month]:
    """Oldest first."""
    return [read_json(path) for path in sorted(_folder(project, portfolio).glob("[!.]*.json"))]


def figures_of(month: Month) -> dict[str, float | None]:
    """The month's line in the trends. A figure that rests on too little data is None."""

    def pick(check: str, *keys: str) -> Any:
        found = month["checks"].get(check)
        if not found or found["lacking"]:
            return None
        for key in keys:
            found = (found or {}).get(key)
        return found

    defaults, expected = pick("early", "defaults"), pick("early", "expected")
    mature = pick("cohorts", "portfolio")
    return {
        "applications": month["applications"],
        "alerts": len(month["alerts"]),
        "warnings": len(month["warnings"]),
        "mean_pd": pick("scores", "mean_pd"),
        "score_psi": pick("scores", "drift", "psi"),
        "unlinked": pick("network", "unlinked") if pick("scores") else None,
        "early_defaults": defaults / expected if expected else None,
        "mature_defaults": mature
        and mature.get("default_rate", mature["defaults"] / mature["loans"]) / mature["mean_pd"],
        "auc": pick("cohorts", "ranking", "auc"),
    }


def _counts(applications: pd.DataFrame) -> Month:
    declined = int((applications["booked"] != 1).sum()) if "booked" in applications else 0
    return {"applications": len(applications), "not_booked": declined}


def _conclude(project: Project, version: str, as_of: date, checks: dict[str, Check], about: Month) -> Month:
    # A stopped feed is found both in the delivery and in the month's totals, which say more.
    counted = {(alert.kind, alert.column) for alert in checks.get("network", Check()).alerts}
    raised = [
        alert
        for name, check in checks.items()
        for alert in check.alerts
        if name != "delivery" or (alert.kind, alert.column) not in counted
    ]
    # Outcomes always come late, so only a month whose own applications are too few is insufficient as a whole.
    lacking = checks["columns"].lacking
    month = about | {
        "status": worst([INSUFFICIENT if lacking else OK, *(alert.level for alert in raised)]),
        "lacking": lacking,
        "as_of": as_of.isoformat(),
        "version": version,
        "simulated": project.settings.simulated,
        "alerts": [asdict(alert) for alert in raised if alert.level == ALERT],
        "warnings": [asdict(alert) for alert in raised if alert.level == WARNING],
        "thresholds": project.settings.monitoring.model_dump(exclude={"webhook"}),
        "checks": {
            name: {"status": check.status, "lacking": check.lacking, **check.figures}
            for name, check in checks.items()
        },
    }
    plain = json.dumps(month, default=lambda value: np.asarray(value).tolist())
    return json.loads(plain, parse_constant=lambda _: None)


def _folder(project: Project, portfolio: bool) -> Path:
    return project.state / "monitoring" / ("portfolio-months" if portfolio else "months")
