"""Is anything wrong? Both champions, the open alerts, the feeds' coverage, and the last and next runs."""

from zoneinfo import ZoneInfo

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from spillover.flows.catalogue import title
from spillover.flows.runtime.last_runs import last_run, next_run
from spillover.flows.steps import audit
from spillover.monitoring import months
from spillover.monitoring.acknowledgements import open_alerts
from spillover.monitoring.pages.trends import figure_chart
from spillover.serving.ratings.stored import Ratings
from spillover.workbench.visit import Viewer

router = APIRouter()

TRENDS, TREND_MONTHS = ("mean_pd", "score_psi", "early_defaults"), 12
APPLICATION_RUNS = [("refresh", False), ("monitor", False), ("retrain", False)]
PORTFOLIO_RUNS = [("rate", False), ("monitor", True), ("retrain", True)]


@router.get("/")
def overview(visit: Viewer) -> HTMLResponse:
    project = visit.project
    status = audit.status(project)
    runs = [
        (name := title(flow, {"portfolio": portfolio}), last_run(project, name), next_run(project, flow))
        for flow, portfolio in APPLICATION_RUNS + PORTFOLIO_RUNS * bool(status["portfolio"]["versions"])
    ]
    records = months.stored(project, last=TREND_MONTHS)
    trends = (figure_chart(records, name) for name in TRENDS)
    return visit.page(
        "overview.html",
        current=status,
        models=[
            (False, status, months.latest(project)),
            (True, status["portfolio"], months.latest(project, portfolio=True)),
        ],
        trends=list(filter(None, trends)) if len(records) > 1 else [],
        alerts=open_alerts(project),
        rated=next(reversed(Ratings(project).months().values()), None),
        runs=runs,
        zone=ZoneInfo(project.settings.schedule.timezone),
    )
