"""What has moved since training, from an alert or a cell of the heat map down to its cause."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from spillover.core.charts import Spec
from spillover.core.errors import InputError
from spillover.models.registry.versions import Registry, is_portfolio
from spillover.monitoring import acknowledgements, months
from spillover.monitoring.drift.history import HeatMap, column_trends, shade
from spillover.monitoring.drift.watched import PD, subject, watched
from spillover.monitoring.pages import drift_charts
from spillover.monitoring.pages.month import evidently_path, quality_path
from spillover.monitoring.pages.trends import figure_chart
from spillover.workbench.app import link
from spillover.workbench.visit import Analyst, Viewer, Visit

router = APIRouter(prefix="/drift")

SPANS = (12, 24, 36)
Text = Annotated[str, Form()]


@router.get("")
def drift(
    visit: Viewer,
    portfolio: bool = False,
    record: str | None = None,
    last: Annotated[int, Query(ge=1, le=max(SPANS))] = SPANS[0],
    every: bool = False,
    find: str = "",
) -> HTMLResponse:
    project = visit.project
    month = months.load(project, record) if record else months.latest(project, portfolio)
    if not month:
        champion = Registry(project, portfolio).champion()
        return visit.page("drift.html", month=None, portfolio=portfolio, champion=champion)
    records = _history(visit, month, last)
    heat, find = HeatMap.of(records, month), find.strip()
    return _page(
        visit,
        "drift.html",
        month,
        alerts=acknowledgements.raised_in(project, month),
        heat=heat,
        shown=heat.matching(find) if find or every else heat.notable(),
        shade=shade,
        asked={"last": last, "every": every or None, "find": find or None},
        spans=[(span, span) for span in SPANS],
        scores=watched(month).get(PD),
        figures=months.figures_of(month),
        mean_pd=figure_chart(records, "mean_pd", lambda point: link("/drift", record=point["record"])),
        effects=_effects(month),
    )


@router.get("/column")
def column(visit: Viewer, record: str, name: str) -> HTMLResponse:
    project = visit.project
    month = months.load(project, record)
    if not (found := watched(month).get(name)):
        raise InputError(f"Version {month['version']} did not judge “{name[:80]}” in {month['month']}.")
    records, raised = _history(visit, month), acknowledgements.raised_in(project, month)
    return _page(
        visit,
        "drift-column.html",
        month,
        drift=found,
        is_score=name == PD,
        records=[of for of in reversed(records) if name in watched(of)],
        alerts=[alert for alert in raised if subject(alert.kind, alert.column) == name],
        bins=drift_charts.bins_chart("Share of the rows in each bin", found) | {"height": 320},
        trends=column_trends(
            records, month, name, lambda point: link("/drift/column", record=point["record"], name=name)
        ),
        effects=_effects(month) if name == PD else None,
        segments=months.segments_of(project, month, name),
    )


@router.get("/alert")
def alert(visit: Viewer, record: str, id: str) -> Response:
    month = months.load(visit.project, record)
    found = acknowledgements.find(visit.project, month, id)
    if (name := subject(found.kind, found.column)) in watched(month):
        return RedirectResponse(link("/drift/column", record=record, name=name), 303)
    charts = drift_charts.evidence(_history(visit, month), month, found.kind, found.column)
    return _page(visit, "drift-alert.html", month, alert=found, charts=charts)


@router.post("/acknowledge")
def acknowledge(visit: Analyst, record: Text, id: Text, note: Text = "") -> RedirectResponse:
    acknowledgements.acknowledge(visit.project, record, id, visit.user.name, note)
    return visit.done(
        link("/drift", record=record), "The alert is acknowledged, and the audit trail has your note."
    )


def _history(visit: Visit, month: months.Month, last: int = SPANS[1]) -> list[months.Month]:
    """The latest months' records, and `month` even if it is older."""
    records = months.stored(visit.project, is_portfolio(month["version"]), last)
    return records if month["name"] in {record["name"] for record in records} else [month, *records]


def _effects(month: months.Month) -> Spec | None:
    return drift_charts.effects_chart(
        month["checks"]["columns"]["columns"],
        lambda drift: link("/drift/column", record=month["name"], name=drift["column"]),
    )


def _page(visit: Visit, template: str, month: months.Month, **context: Any) -> HTMLResponse:
    project, portfolio = visit.project, is_portfolio(month["version"])
    pages = {"Evidently": evidently_path(project, month), "Data quality": quality_path(project, month)}
    reports = {name: path.name for name, path in pages.items() if visit.user.can("analyst") and path.exists()}
    champion = Registry(project, portfolio).champion()
    return visit.page(
        template, month=month, portfolio=portfolio, champion=champion, reports=reports, **context
    )
