"""A month's findings: measured, kept as one JSON record for each version that judged it, and read back."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.files import atomic, read_json, write_json
from spillover.core.project import Project
from spillover.data.coverage import feed_coverage
from spillover.data.findings import Finding
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Book
from spillover.features.days import first_day, month_name, month_of, to_day, to_days
from spillover.models.registry.versions import Registry, is_portfolio
from spillover.monitoring.alerts import ALERT, INSUFFICIENT, OK, WARNING, Check, worst

if TYPE_CHECKING:
    from spillover.monitoring.context import MonthContext

UNDATED = "undated"
# The first version to judge a month gives its record and pages the plain name, and later ones add theirs.
NAME = re.compile(r"(?P<portfolio>portfolio-)?(?:(?P<month>\d{4}-\d\d)|undated)(?:-vP?\d+)?")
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
    from spillover.monitoring.outcomes.estimate import estimates
    from spillover.monitoring.outcomes.vintages import vintages

    checks = {
        "delivery": check_delivery(findings),
        "network": check_network(context),
        "scores": check_scores(context),
        "columns": check_columns(context),
        **({} if context.portfolio else {"requests": check_requests(context)}),
        "early": check_early_defaults(context),
        "cohorts": check_cohorts(context),
    }
    inside, reach = context.months == context.month, feed_coverage(context.stored, context.as_of).reach
    # The month just after the book's end is kept, since its alerts say that the feeds have stopped.
    if past := bool(reach and context.month > month_of(to_day(reach)) + 1):
        why = f"The book ends on {reach}, so this month is reported but not kept. Check --as-of and the exports."
        checks["columns"] = replace(checks["columns"], lacking=why)
    about = {
        "month": month_name(context.month),
        "past_the_book": past,
        **_counts(context.book.applications[inside]),
        "in_default": int(context.in_default[inside].sum()),
        "static_tables": sorted({*context.book.schema.static, *context.bundle.schema.static}),
        "seen_in_training": first_day(context.month) <= context.reference.tested_through,
        "estimates": estimates(context),
        "vintages": vintages(context),
    }
    return _conclude(context.project, context.version, context.as_of, checks, about)


def undated(project: Project, version: str, as_of: date, book: Book, findings: Sequence[Finding]) -> Month:
    from spillover.monitoring.drift.delivery import check_delivery

    why = "The applications have no `date`, so there is no month to compare. Map one under [tables.applications]."
    checks = {"delivery": check_delivery(findings), "columns": Check({"columns": []}, lacking=why)}
    about = {"month": None, **_counts(book.applications), "in_default": 0, "seen_in_training": False}
    about |= {"static_tables": book.schema.static, "past_the_book": False}
    return _conclude(project, version, as_of, checks, about)


def save(project: Project, month: Month, segments: Sequence[dict[str, Any]] = ()) -> None:
    """Replaces an earlier run of the same month and version. `segments` are as `add_causes` gives them."""
    # In a file of their own, since they are many and only one column's are read at a time.
    with atomic(_path(project, month["name"]).with_suffix(".parquet")) as partial:
        pd.DataFrame(segments or {"column": []}).astype({"column": "string"}).to_parquet(partial)
    write_json(_path(project, month["name"]), month | {"saved_at": datetime.now(UTC).isoformat()})


def load(project: Project, name: str) -> Month:
    if not NAME.fullmatch(name) or not (path := _path(project, name)).exists():
        raise InputError(f"No monitored month is named “{name[:40]}”.")
    # Release 0.1.0 stored no name, no time and no default rates.
    month = {"name": name, "saved_at": ""} | read_json(path)
    if "portfolio" in (cohorts := month["checks"].get("cohorts", {})):
        for row in (cohorts["portfolio"], *cohorts["grades"]):
            row.setdefault("default_rate", row["defaults"] / row["loans"])
    return month


def segments_of(project: Project, month: Month, column: str) -> list[dict[str, Any]]:
    """The column's figures in each segment, but for those that it lacks. Release 0.1.0 kept none."""
    if not (path := _path(project, month["name"]).with_suffix(".parquet")).exists():
        return []
    rows = pd.read_parquet(path, filters=[("column", "==", column)]).to_dict("records")
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in rows]


def stored(project: Project, portfolio: bool = False, last: int | None = None) -> list[Month]:
    """Every record, or those of the `last` months: an undated one, then by month, then in the order of their runs."""
    names = (NAME.fullmatch(path.stem) for path in _folder(project, portfolio).glob("*.json"))
    months = {name[0]: name["month"] or "" for name in names if name}
    wanted = sorted(set(months.values()))[-(last or 0) :]
    records = [load(project, name) for name, month in months.items() if month in wanted]
    return sorted(records, key=lambda record: (record["month"] or "", record["saved_at"]))


def latest(project: Project, portfolio: bool = False) -> Month | None:
    """The latest month's record: the champion's, if several versions have judged it."""
    records, champion = stored(project, portfolio, last=1), Registry(project, portfolio).champion()
    return max(reversed(records), key=lambda record: record["version"] == champion, default=None)


def trend(records: Sequence[Month], value: Callable[[Month], float | None]) -> list[dict[str, Any]]:
    """A point for each dated record, with its `month`, `version`, `record`, `value` and `line`.

    Points may be joined only within a `line`: one version's months, with no month between that it did not judge.
    """
    dated = [record for record in records if record["month"]]
    places = {month: at for at, month in enumerate(dict.fromkeys(record["month"] for record in dated))}
    lines, points = dict[tuple[str, int], int](), list[dict[str, Any]]()
    for record in dated:
        version, place = record["version"], places[record["month"]]
        line = lines[version, place] = lines.get((version, place - 1), len(points))
        about = {"month": record["month"], "version": version, "record": record["name"]}
        points.append(about | {"value": value(record), "line": line})
    return points


def figures_of(month: Month) -> dict[str, float | None]:
    """The month's line in the trends. A figure that rests on too little data is None."""

    def pick(check: str, *keys: str) -> Any:
        found = month["checks"].get(check)
        # Each test of the cohorts has a status of its own.
        if not found or (found["lacking"] and check != "cohorts"):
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
        "mature_defaults": (
            mature["default_rate"] / mature["mean_pd"]
            if mature and mature["status"] != INSUFFICIENT
            else None
        ),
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
        "name": _name(project, about["month"], version),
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


def _name(project: Project, month: str | None, version: str) -> str:
    plain = "portfolio-" * is_portfolio(version) + (month or UNDATED)
    taken = _path(project, plain).exists() and load(project, plain)["version"] != version
    return f"{plain}-v{version}" if taken else plain


def _path(project: Project, name: str) -> Path:
    return _folder(project, name.startswith("portfolio-")) / f"{name}.json"


def _folder(project: Project, portfolio: bool) -> Path:
    return project.state / "monitoring" / ("portfolio-months" if portfolio else "months")
