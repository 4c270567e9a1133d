"""Evidently: each month's drift report, and the workspace whose panels follow the months.

Evidently's own tests rebin each month, drop missing values and ignore the sample's size. So it is given the
frozen bins as categories, and the monitor's verdict as its test: the two cannot disagree.
"""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.legacy.calculations.stattests.registry import StatTest, register_stattest
from evidently.legacy.core import ColumnType
from evidently.metrics import MeanValue, UniqueValueCount
from evidently.presets import DataDriftPreset
from evidently.sdk.models import DashboardModel, PanelMetric, ProjectModel
from evidently.sdk.panels import bar_plot_panel, line_plot_panel
from evidently.ui.storage.local.base import LocalState

from spillover.core.files import PARTIAL, flush_tree, write_text
from spillover.core.pages import static_note
from spillover.core.project import Project
from spillover.models.registry.versions import is_portfolio
from spillover.monitoring.alerts import ALERT, INSUFFICIENT
from spillover.monitoring.drift.inputs import SCORE
from spillover.monitoring.drift.workspace_id import PROJECT_ID
from spillover.monitoring.months import TRENDS, Month, figures_of

# How many columns the report shows, besides the scores and every column with an alert.
MOST_IMPORTANT = 12
ROWS = 1000
TEST = "frozen_psi"


def folder(project: Project) -> Path:
    return project.state / "monitoring" / "evidently"


def publish(project: Project, month: Month, page: Path) -> None:
    """Write the month's report to `page`, and put it in the workspace in place of any earlier run's."""
    if month["month"] is None or month["past_the_book"]:
        return
    when, drifts = datetime.fromisoformat(f"{month['month']}-01"), _shown(month)
    tags = ["simulated"] * month["simulated"]
    runs = {"figures": _figures(month, when, tags), "drift": _drift(drifts, when, tags) if drifts else None}
    if runs["drift"]:
        project.reports.mkdir(mode=0o700, exist_ok=True)
        write_text(page, _headed(runs["drift"].get_html_str(as_iframe=False), month))
    else:
        page.unlink(missing_ok=True)
    # The workspace's panels follow one champion, the application model's.
    if is_portfolio(month["version"]):
        return
    with _changing(project) as draft:
        for kind, run in runs.items():
            # `Workspace.add_run` would draw a new id, and so duplicate a repeated month.
            name = uuid.uuid5(PROJECT_ID, f"{month['month']} {kind}")
            if run:
                draft.write_snapshot(PROJECT_ID, name, run.to_snapshot_model())
            elif name in (stored := LocalState(str(folder(project)))).list_snapshots(PROJECT_ID):
                stored.delete_snapshot(PROJECT_ID, name)
        if drifts:
            draft.write_dashboard(PROJECT_ID, _dashboard(list(drifts)))


@contextmanager
def _changing(project: Project) -> Iterator[LocalState]:
    """Files written to this draft move into the workspace whole.

    Evidently writes in place, and one file cut short would keep the workspace from ever opening again.
    """
    folder(project).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=project.state) as scratch:
        draft, name = LocalState(scratch), "Spillover" + " (simulated data)" * project.settings.simulated
        draft.write_project(
            ProjectModel(id=PROJECT_ID, name=name, description="The champion, month by month")
        )
        if not LocalState(str(folder(project))).read_dashboard(PROJECT_ID).panels:
            draft.write_dashboard(PROJECT_ID, _dashboard([]))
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


def plain(text: str) -> str:
    """Evidently puts names into scripts and Markdown as they are, so only harmless characters may pass."""
    return re.sub(r"[^\w .,:=%()/+-]", "_", text)[:80]


def _shown(month: Month) -> dict[str, dict[str, Any]]:
    """By the name that Evidently shows. A column that could not be judged would show as "not detected"."""
    checks, shown = month["checks"], dict[str, dict[str, Any]]()
    columns = [
        drift
        for place, drift in enumerate(checks["columns"]["columns"])
        if place < MOST_IMPORTANT or drift["status"] == ALERT
    ]
    for drift in (checks["scores"].get("drift"), checks.get("requests", {}).get("drift"), *columns):
        if drift and (month["lacking"] or drift["status"] != INSUFFICIENT):
            name = plain(drift["column"])
            shown[f"{name} ({len(shown)})" if name in shown else name] = drift
    return shown


def _drift(drifts: dict[str, dict[str, Any]], when: datetime, tags: list[str]) -> Any:
    def verdict(reference: pd.Series, current: pd.Series, *_: object) -> tuple[float, bool]:
        return drifts[str(current.name)]["psi"], drifts[str(current.name)]["status"] == ALERT

    def dataset(side: str) -> Dataset:
        frame = pd.DataFrame({name: _binned(drift["bins"], drift[side]) for name, drift in drifts.items()})
        return Dataset.from_pandas(frame, DataDefinition(categorical_columns=list(drifts)))

    if any(drift["status"] == INSUFFICIENT for drift in drifts.values()):
        metrics, name = [UniqueValueCount(column=name) for name in drifts], "distributions, too few to judge"
    else:
        register_stattest(StatTest(TEST, "PSI on frozen bins", [ColumnType.Categorical]), verdict)
        # One drifted column is enough for an alert, so it is for Evidently's headline too.
        metrics, name = [DataDriftPreset(method=TEST, drift_share=0.001)], "drift"
    return Report(metrics).run(
        dataset("actual"),
        dataset("expected"),
        timestamp=when,
        tags=["drift", *tags],
        name=f"{when:%Y-%m} {name}",
    )


def _binned(labels: list[str], counts: list[int]) -> np.ndarray:
    """`ROWS` rows in these shares, numbered so that the bins sort in order."""
    ends = np.round(np.cumsum(counts) / sum(counts) * ROWS).astype(int)
    names = np.array([f"{at:02}: {plain(label)}" for at, label in enumerate(labels, 1)], object)
    return np.repeat(names, np.diff(ends, prepend=0))


def _figures(month: Month, when: datetime, tags: list[str]) -> Any:
    """A panel plots only what a run holds, so the month's figures are a run of one row."""
    figures = {TRENDS[name]: [float(value)] for name, value in figures_of(month).items() if value is not None}
    row = Dataset.from_pandas(pd.DataFrame(figures), DataDefinition(numerical_columns=list(figures)))
    report = Report([MeanValue(column=name) for name in figures])
    return report.run(row, None, timestamp=when, tags=["figures", *tags], name=f"{when:%Y-%m} figures")


def _headed(page: str, month: Month) -> str:
    note = (
        f"Drift of {month['month']}, version {month['version']}. {'Simulated data. ' * month['simulated']}"
        f"{static_note(month['static_tables'])} {month['lacking']} "
        "The PD, the most important columns and all with an alert, "
        f"in the bins frozen at training. Counts are per {ROWS:,} applications. Drift is detected exactly where "
        "the monitor raises an alert."
    )
    page = page.replace(
        "<head>", f'<head><title>Drift of {month["month"]}</title><link rel="icon" href="data:,">', 1
    )
    return page.replace("<body>", f'<body><p style="font: 15px system-ui; margin: 1rem">{note}</p>', 1)


def _dashboard(columns: list[str]) -> DashboardModel:
    def values(*names: str) -> list[PanelMetric]:
        return [
            PanelMetric(legend=TRENDS[name], metric="MeanValue", metric_labels={"column": TRENDS[name]})
            for name in names
        ]

    def psi(name: str) -> Any:
        metric = PanelMetric(legend="PSI", metric="ValueDrift", metric_labels={"column": name})
        return line_plot_panel(f"PSI of {name}", [metric], size="half")

    panels = [
        bar_plot_panel("Alerts and warnings", values("alerts", "warnings"), size="half", stacked=True),
        *(
            line_plot_panel(TRENDS[name], values(name), size="half")
            for name in ("score_psi", "mean_pd", "applications", "unlinked", "auc")
        ),
        line_plot_panel("Defaults over those expected", values("early_defaults", "mature_defaults")),
        *(psi(name) for name in columns[: MOST_IMPORTANT * 2] if name != SCORE),
    ]
    return DashboardModel(tabs=[], panels=panels)
