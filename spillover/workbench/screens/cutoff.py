"""What is approved, lost and earned as the cut-off moves, and who is swapped."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import BaseModel, Field

from spillover.core.project import Project
from spillover.models.registry.versions import Registry
from spillover.monitoring.cutoff.analysis import analyse, as_table
from spillover.monitoring.cutoff.applicants import NotScored
from spillover.monitoring.cutoff.charts import curve_charts
from spillover.monitoring.cutoff.totals import SETS
from spillover.workbench.visit import Analyst, Viewer

router = APIRouter()
Percent = Annotated[float | None, Field(ge=0, le=100)]


class Choice(BaseModel):
    version: str | None = None
    against: str | None = None
    cutoff: Percent = None
    margin: Percent = None
    lgd: Percent = None

    def analysed(self, project: Project, score: bool = False) -> dict[str, Any]:
        cutoff, margin, lgd = (given and given / 100 for given in (self.cutoff, self.margin, self.lgd))
        return analyse(project, self.version, self.against, cutoff, margin, lgd, score)


Chosen = Annotated[Choice, Query()]


@router.get("/cutoff")
def cutoff(visit: Viewer, choice: Chosen) -> HTMLResponse:
    registry, found, waiting = Registry(visit.project), None, ""
    state, versions = registry.ledger.state(), registry.versions()
    roles = {registry.challenger(state): ", challenger", registry.champion(state): ", champion"}
    options = [
        (of.version, f"{of.version} ({of.model}{roles.get(of.version, '')})") for of in reversed(versions)
    ]
    if versions:
        choice.version = registry.get(
            choice.version or registry.champion(state) or versions[-1].version
        ).version
        try:
            found = choice.analysed(visit.project)
        except NotScored as error:
            waiting = str(error)
    figures: dict[str, Any] = {"found": found, "charts": found and curve_charts(found), "sets": SETS}
    return visit.page("cutoff.html", choice=choice, options=options, waiting=waiting, **figures)


@router.post("/cutoff")
def score(visit: Analyst, choice: Chosen) -> RedirectResponse:
    choice.analysed(visit.project, score=True)
    return visit.done(
        f"/cutoff?{visit.request.url.query}", "The applicants are scored, and their PDs are kept."
    )


@router.get("/cutoff.csv")
def download(visit: Viewer, choice: Chosen) -> Response:
    found = choice.analysed(visit.project)
    headers = {"Content-Disposition": f'attachment; filename="cutoff-{found["version"]}.csv"'}
    return Response(as_table(found).to_csv(index=False), media_type="text/csv", headers=headers)
