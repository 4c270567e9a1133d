"""How each champion's PDs have fared, and what to expect of the loans whose outcomes have yet to come."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from spillover.models.registry.versions import Registry, is_portfolio
from spillover.monitoring import months
from spillover.monitoring.alerts import LOSSES
from spillover.monitoring.outcomes.charts import outcome_charts
from spillover.workbench.visit import Viewer

router = APIRouter()

MONTHS_OFFERED = 24


@router.get("/performance")
def performance(visit: Viewer, portfolio: bool = False, record: str | None = None) -> HTMLResponse:
    project = visit.project
    month = months.load(project, record) if record else months.latest(project, portfolio)
    portfolio = is_portfolio(month["version"]) if month else portfolio
    offered = [*reversed(months.stored(project, portfolio, MONTHS_OFFERED)), *filter(None, [month])]
    return visit.page(
        "performance.html",
        month=month,
        portfolio=portfolio,
        champion=Registry(project, portfolio).champion(),
        records={of["name"]: f"{of['month'] or 'Undated'}, version {of['version']}" for of in offered},
        losses=LOSSES,
        charts=month and outcome_charts(month),
    )
