"""What would a firm's default cost?"""

from functools import cache
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from spillover.core.project import Project
from spillover.monitoring import stress_runs
from spillover.monitoring.pages.stress import ties_chart
from spillover.monitoring.stress_limits import MOST_ROUNDS, ROUNDS
from spillover.workbench.app import link
from spillover.workbench.stress_runner import StressRunner
from spillover.workbench.visit import Analyst

router = APIRouter()

REFRESH_SECONDS = 2


@cache
def runner(project: Project) -> StressRunner:
    return StressRunner()


@router.post("/firms/stress")
def start(
    visit: Analyst, firm: Annotated[str, Form()], rounds: Annotated[int, Form(ge=1, le=MOST_ROUNDS)] = ROUNDS
) -> RedirectResponse:
    runner(visit.project).start(visit.project, firm, rounds, visit.user.name)
    return RedirectResponse("/firms/stress/latest", 303)


@router.get("/firms/stress/latest")
def latest(visit: Analyst) -> Response:
    if (job := runner(visit.project).latest) is None:
        return RedirectResponse("/firms", 303)
    running = job.running
    if job.run:
        return RedirectResponse(link("/firms/stress", run=job.run), 303)
    page = visit.page("stress-running.html", job=job, running=running)
    if running:
        page.headers["Refresh"] = str(REFRESH_SECONDS)
    return page


@router.get("/firms/stress")
def result(visit: Analyst, run: str) -> HTMLResponse:
    if not (found := next((of for of in stress_runs.stored(visit.project) if of["name"] == run), None)):
        raise HTTPException(
            404, "No stress test has that name. Its files may have been removed from reports/."
        )
    picture = ties_chart(found["ties"], lambda firm: link("/firm", id=firm))
    return visit.page("stress.html", run=found, picture=picture)
