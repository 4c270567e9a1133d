"""The home page: the latest status, the champion, trends by month, and a link to every report."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from spillover.core.pages import COLOURS, chart, render
from spillover.core.project import Project
from spillover.data.expectations.data_docs import index_path
from spillover.models.registry.versions import Registry
from spillover.monitoring import months, stress_runs
from spillover.monitoring.pages.month import evidently_path, month_axis, page_path, quality_path
from spillover.serving.ratings.stored import Ratings

HOME, PORTFOLIO = "index.html", "portfolio.html"
FORMATS = {
    "alerts": "{x:.0f}",
    "mean_pd": "{x:.1%}",
    "score_psi": "{x:.2f}",
    "unlinked": "{x:.1%}",
    "early_defaults": "{x:.1f}",
    "mature_defaults": "{x:.1f}",
    "auc": "{x:.2f}",
}


def write_home_page(
    project: Project, path: Path | None = None, tools: Mapping[str, str] | None = None
) -> Path:
    """`tools` are the addresses of the dashboards that are running, by name."""
    registry, history = Registry(project), months.stored(project)
    state, latest = registry.ledger.state(), months.latest(project)
    pages = {page.name for page in project.reports.glob("[!.]*.html")} - {HOME}

    def take(name: str) -> str | None:
        """Each page is linked once."""
        found = name if name in pages else None
        pages.discard(name)
        return found

    rows = [
        month
        | {
            "figures": months.figures_of(month),
            "page": take(page_path(project, month).name),
            "quality": take(quality_path(project, month).name),
            "evidently": take(evidently_path(project, month).name),
        }
        for month in history
    ]
    # An undated run is of no interest once the book has dates.
    dated = [row for row in rows if row["month"]]
    portfolio = Registry(project, portfolio=True)
    versions = [
        (version, take(registry.page(version).name)) for version in portfolio.versions() + registry.versions()
    ]
    return render(
        project,
        "monitoring/home.html",
        path or project.reports / HOME,
        name=project.root.name,
        state=state,
        months=dated or rows,
        latest=latest and next(row for row in rows if row["name"] == latest["name"]),
        titles=months.CHECKS,
        trends=_trends(project, dated),
        versions=versions,
        approvals=registry.approvals() | portfolio.approvals(),
        rated=next(reversed(Ratings(project).months().values()), None),
        portfolio_page=take(PORTFOLIO),
        stress_runs=[run for run in stress_runs.stored(project) if take(run["page"])],
        pages=sorted(pages),
        has_data_docs=index_path(project).exists(),
        tools=tools or {},
    )


def _trends(project: Project, rows: list[months.Month]) -> list[tuple[str, str]]:
    if len(rows) < 2:
        return []
    every = list(pd.period_range(rows[0]["month"], rows[-1]["month"], freq="M").astype(str))
    table = pd.DataFrame({row["month"]: row["figures"] for row in rows}, dtype=float).T.reindex(every)
    marks = {"score_psi": project.settings.monitoring.psi_alert, "early_defaults": 1, "mature_defaults": 1}
    pictures = []
    for name, spec in FORMATS.items():
        values = table[name].to_numpy()
        if np.isnan(values).all():
            continue
        with chart(3.5, 1.9) as drawn:
            if name == "alerts":
                drawn.axes.bar(np.arange(len(every)), values, color=COLOURS[3])
            else:
                drawn.axes.plot(values, marker="o", markersize=3, clip_on=False)
            if name in marks:
                drawn.axes.axhline(marks[name], color="grey", linestyle="--", linewidth=1)
            top = max(np.nanmax(values), marks.get(name, 0), 1 if name == "alerts" else 0.01) * 1.15
            drawn.axes.set_ylim((min(0.5, np.nanmin(values)), 1) if name == "auc" else (0, top))
            drawn.axes.yaxis.set_major_formatter(spec)
            drawn.axes.locator_params(axis="y", nbins=4, steps=[1, 2, 5, 10], integer=name == "alerts")
            month_axis(drawn.axes, every)
        pictures.append((months.TRENDS[name], drawn.source))
    return pictures
