"""Evidently's workspace: each month's report, and the panels that follow the months."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from evidently import Dataset, Report, Run
from evidently.core.metric_types import ByLabelCalculation, ByLabelMetric, ByLabelValue
from evidently.sdk.models import DashboardModel, PanelMetric, ProjectModel
from evidently.sdk.panels import bar_plot_panel, line_plot_panel
from evidently.ui.workspace import Workspace

from spillover.core.files import PARTIAL, flush_tree, write_text
from spillover.core.project import Project
from spillover.models.registry.versions import is_portfolio
from spillover.monitoring import months
from spillover.monitoring.alerts import ALERT, INSUFFICIENT
from spillover.monitoring.drift.evidently_report import drift_run, page_of, plain, shown, tags_of
from spillover.monitoring.drift.rows import Comparison
from spillover.monitoring.drift.watched import PD, watched
from spillover.monitoring.drift.workspace_id import PROJECT_ID
from spillover.monitoring.months import TRENDS, Month

MOST_PANELS = 24


class Figures(ByLabelMetric):
    """The monitor's figures, from rows of `label` and `value`. A panel draws a line for each `version`."""

    version: str


class FiguresCalculation(ByLabelCalculation[Figures]):
    def calculate(self, context: Any, current_data: Dataset, reference_data: Dataset | None) -> ByLabelValue:
        return self.result(current_data.as_dataframe().set_index("label")["value"].to_dict())

    def display_name(self) -> str:
        return f"Figures of version {self.metric.version}"


def folder(project: Project) -> Path:
    return project.state / "monitoring" / "evidently"


def publish(project: Project, month: Month, compared: Sequence[Comparison], page: Path) -> None:
    """Write the month's report to `page`, and put it in the workspace in place of any earlier run's."""
    if month["month"] is None or month["past_the_book"]:
        return
    if drift := drift_run(month, compared):
        project.reports.mkdir(mode=0o700, exist_ok=True)
        write_text(page, page_of(drift, month))
    else:
        page.unlink(missing_ok=True)
    # The workspace's panels follow one champion, the application model's.
    if is_portfolio(month["version"]):
        return
    others = [
        record for record in months.stored(project) if record["month"] and record["name"] != month["name"]
    ]
    # By its files, since opening a workspace reads every run in it.
    held = {file.stem: file for file in folder(project).rglob("*.json")}
    # A month of release 0.1.0 gets its figures now.
    due = [month, *(record for record in others if _run_id(record, "trends") not in held)]
    runs = {_run_id(record, "trends"): _figures(record) for record in due} | {_run_id(month, "drift"): drift}
    with _changing(project) as draft:
        for name, run in runs.items():
            if run:
                # Evidently draws a new id, which would duplicate a repeated month.
                added = next(Path(draft.path).rglob(f"{draft.add_run(PROJECT_ID, run).id}.json"))
                added.rename(added.with_stem(name))
            elif name in held:
                held[name].unlink()
        draft.save_dashboard(PROJECT_ID, _dashboard(sorted([*others, month], key=lambda of: of["month"])))


@contextmanager
def _changing(project: Project) -> Iterator[Workspace]:
    """Files written to this draft move into the workspace whole.

    Evidently writes in place, and one file cut short would keep the workspace from ever opening again.
    """
    folder(project).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=project.state) as scratch:
        draft, name = Workspace(scratch), "Spillover" + " (simulated data)" * project.settings.simulated
        draft.add_project(ProjectModel(id=PROJECT_ID, name=name, description="The champion, month by month"))
        yield draft
        flush_tree(Path(scratch))
        for file in sorted(Path(scratch).rglob("*.json")):
            target = folder(project) / file.relative_to(scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)


def application(project: Project) -> Any:
    """Evidently's UI, as an ASGI application."""
    from evidently.ui.service.app import create_app, get_config

    # Before the first month, this makes the empty project.
    with _changing(project):
        pass
    return create_app(get_config(workspace=str(folder(project))))


def _run_id(month: Month, kind: str) -> str:
    return str(uuid.uuid5(PROJECT_ID, f"{month['name']} {kind}"))


def _psi_label(column: str) -> str:
    return f"PSI of {plain(column)}"


def _figures(month: Month) -> Run:
    """A panel plots only what a run holds. So this has every column's PSI, for the day when one needs a panel."""
    figures = {TRENDS[name]: value for name, value in months.figures_of(month).items() if value is not None}
    figures |= {
        _psi_label(name): drift["psi"]
        for name, drift in watched(month).items()
        if drift["status"] != INSUFFICIENT
    }
    rows = pd.DataFrame({"label": list(figures), "value": map(float, figures.values())})
    return Report([Figures(version=month["version"])]).run(
        Dataset.from_pandas(rows),
        # Two versions' runs of one month must sort in order, or the later one would cut the earlier one's line.
        timestamp=datetime.fromisoformat(f"{month['month']}-01")
        + timedelta(seconds=int(month["version"]) - 1),
        tags=["figures", *tags_of(month)],
        name=f"{month['month']} figures, version {month['version']}",
    )


def _dashboard(records: Sequence[Month]) -> DashboardModel:
    """The columns are those of the latest month that has any, the ones with an alert first."""
    versions = list(dict.fromkeys(record["version"] for record in records))
    drifts = next(filter(None, map(shown, reversed(records))), {})
    columns = sorted(drifts, key=lambda name: drifts[name]["status"] != ALERT)[:MOST_PANELS]

    def values(*labels: str) -> list[PanelMetric]:
        return [
            PanelMetric(
                legend=f"{label}, version {version}" if labels[1:] else f"Version {version}",
                metric="Figures",
                metric_labels={"label": label, "version": version},
            )
            for label in labels
            for version in versions
        ]

    lines = [TRENDS[name] for name in ("score_psi", "mean_pd", "applications", "unlinked", "auc")]
    defaults = values(TRENDS["early_defaults"], TRENDS["mature_defaults"])
    panels = [
        bar_plot_panel(
            "Alerts and warnings", values(TRENDS["alerts"], TRENDS["warnings"]), size="half", stacked=True
        ),
        *(line_plot_panel(label, values(label), size="half") for label in lines),
        line_plot_panel("Defaults over those expected", defaults),
        *(
            line_plot_panel(_psi_label(name), values(_psi_label(name)), size="half")
            for name in columns
            if name != PD
        ),
    ]
    return DashboardModel(tabs=[], panels=panels)
