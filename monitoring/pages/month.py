"""One month's monitoring report."""

from pathlib import Path
from typing import Any

import numpy as np

from spillover.core.pages import COLOURS, chart, chart_label, render
from spillover.core.project import Project
from spillover.models.registry.versions import is_portfolio
from spillover.monitoring.alerts import ALERT, WARNING
from spillover.monitoring.months import CHECKS, Month
from spillover.monitoring.outcomes.charts import outcome_charts

GREY = "#a9b2bf"
MOST_PICTURES = 6
MOST_TICKS = 4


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
        "columns": [_bins(drift) for drift in moved[:MOST_PICTURES]],
        "network": [_series(network["months"], series) for series in network.get("series", [])],
        "scores": [_grades(scores)] if "grades" in scores else [],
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


def month_axis(axes: Any, months: list[str]) -> None:
    """Label places 0, 1, ... with a few of the months, the last among them."""
    places = np.arange(len(months) - 1, -1, -int(np.ceil(len(months) / MOST_TICKS)))
    axes.set_xticks(places, [months[at] for at in places], fontsize=7.5)
    axes.set_xlim(-0.7, len(months) - 0.3)


def _paired(axes: Any, labels: list[str], sides: dict[str, list[int]]) -> None:
    places = np.arange(len(labels))
    for (name, counts), offset, colour in zip(sides.items(), (-0.2, 0.2), (GREY, COLOURS[0]), strict=True):
        axes.barh(places + offset, np.array(counts) / sum(counts), 0.4, label=name, color=colour)
    axes.set_yticks(places, [chart_label(label, 24) for label in labels])
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    axes.figure.legend(loc="outside lower center", ncols=2)


def _bins(drift: dict[str, Any]) -> tuple[str, str]:
    used = [
        at for at, counts in enumerate(zip(drift["expected"], drift["actual"], strict=True)) if any(counts)
    ]
    labels, before, now = ([drift[part][at] for at in used] for part in ("bins", "expected", "actual"))
    with chart(3.5, 3) as drawn:
        _paired(drawn.axes, labels, {drift["baseline"]: before, "this month": now})
    return drift["words"], drawn.source


def _grades(scores: dict[str, Any]) -> tuple[str, str]:
    sides = {
        "validation and test windows": scores["initial_grades"],
        "this month": list(scores["grades"].values()),
    }
    with chart(4.6, 2.8) as drawn:
        _paired(drawn.axes, list(scores["grades"]), sides)
    return "applications by grade", drawn.source


def _series(months: list[str], series: dict[str, Any]) -> tuple[str, str]:
    values = np.array(series["values"], float)
    with chart(3.5, 1.8) as drawn:
        if series["low"] is not None:
            drawn.axes.axhspan(series["low"], series["high"], color=GREY, alpha=0.25, linewidth=0)
        drawn.axes.plot(values, marker=".", clip_on=False)
        if series["status"] in (ALERT, WARNING):
            drawn.axes.plot(len(values) - 1, values[-1], "o", color=COLOURS[3], clip_on=False)
        drawn.axes.set_ylim(0, max(np.nan_to_num(values).max() * 1.1, 1e-3))
        drawn.axes.yaxis.set_major_formatter("{x:.1%}" if series["kind"] == "edge_churn" else "{x:,.0f}")
        drawn.axes.locator_params(axis="y", nbins=4, integer=series["kind"] == "feed")
        month_axis(drawn.axes, months)
    return series["words"], drawn.source
