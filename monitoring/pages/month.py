"""One month's monitoring report."""

from pathlib import Path

from spillover.core.pages import render
from spillover.core.project import Project
from spillover.models.registry.versions import is_portfolio
from spillover.monitoring.alerts import ALERT, WARNING
from spillover.monitoring.months import CHECKS, Month
from spillover.monitoring.outcomes.charts import outcome_charts
from spillover.monitoring.pages.drift_charts import (
    bins_chart,
    effects_chart,
    grades_chart,
    heading,
    series_chart,
)

MOST_PICTURES = 6


def page_path(project: Project, month: Month) -> Path:
    return project.reports / f"monitor-{month['name']}.html"


def evidently_path(project: Project, month: Month) -> Path:
    return project.reports / f"drift-{month['name']}.html"


def quality_path(project: Project, month: Month) -> Path:
    """The data-quality page as the month's run wrote it. Release 0.1.0 kept none."""
    return project.reports / f"data-quality-{month['name']}.html"


def write_month_page(project: Project, month: Month) -> Path:
    checks, evidently = month["checks"], evidently_path(project, month)
    moved = [drift for drift in checks["columns"]["columns"] if drift["status"] in (ALERT, WARNING)]
    moved.sort(key=lambda drift: drift["status"] != ALERT)
    network, scores = (checks.get(name, {}) for name in ("network", "scores"))
    pictures = {
        "columns": [bins_chart(heading(drift["words"]), drift) for drift in moved[:MOST_PICTURES]],
        "effects": list(filter(None, [effects_chart(checks["columns"]["columns"])])),
        "network": [series_chart(network["months"], series) for series in network.get("series", [])],
        "scores": [grades_chart(scores)] if "grades" in scores else [],
    }
    return render(
        project,
        "monitoring/monitor.html",
        page_path(project, month),
        month=month,
        static_tables=month["static_tables"],
        checks=checks,
        titles=CHECKS,
        portfolio=is_portfolio(month["version"]),
        pictures=pictures,
        outcomes=outcome_charts(month),
        quality=quality_path(project, month).name,
        evidently=evidently.name if evidently.exists() else None,
    )
