"""The home page: the latest status, the champion, trends by month, and a link to every report."""

from collections.abc import Mapping
from pathlib import Path

from spillover.core.pages import render
from spillover.core.project import Project
from spillover.data.expectations.data_docs import index_path
from spillover.models.registry.versions import Registry
from spillover.monitoring import months, stress_runs
from spillover.monitoring.pages.month import evidently_path, page_path, quality_path
from spillover.monitoring.pages.trends import FIGURES, figure_chart
from spillover.serving.ratings.stored import Ratings

HOME, PORTFOLIO = "index.html", "portfolio.html"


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
        trends=[spec for name in FIGURES if len(dated) > 1 and (spec := figure_chart(dated, name))],
        versions=versions,
        approvals=registry.approvals() | portfolio.approvals(),
        rated=next(reversed(Ratings(project).months().values()), None),
        portfolio_page=take(PORTFOLIO),
        stress_runs=[run for run in stress_runs.stored(project) if take(run["page"])],
        pages=sorted(pages),
        has_data_docs=index_path(project).exists(),
        tools=tools or {},
    )
