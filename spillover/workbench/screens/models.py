"""Should the challenger take over?"""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Query
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, StringConstraints

from spillover.flows.steps import audit, promoting
from spillover.models.registry.versions import Registry, Roles, is_portfolio
from spillover.monitoring.promotion.contest import SHADOW_DECISIONS, contest
from spillover.workbench.visit import Analyst, Approver, Viewer, Visit

router = APIRouter(prefix="/models")

LATEST_ENTRIES, ENTRIES_A_PAGE = 10, 100


class Decision(BaseModel):
    version: str
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    override: bool = False
    # The versions that the approver's page showed. A role that none had is empty.
    champion: str = ""
    challenger: str = ""
    previous: str = ""

    @property
    def seen(self) -> Roles:
        return Roles(self.champion or None, self.challenger or None, self.previous or None)


@router.get("")
def models(visit: Viewer, version: str | None = None, portfolio: bool = False) -> HTMLResponse:
    project = visit.project
    registry = Registry.of(project, version, portfolio)
    status = audit.model_status(registry)
    if not status["versions"]:
        return visit.page("models.html", portfolio=registry.portfolio, registry=status)
    shown = registry.get(
        version or status["challenger"] or status["champion"] or status["versions"][-1]["version"]
    )
    return visit.page(
        "models.html",
        portfolio=registry.portfolio,
        registry=status,
        version=shown,
        contest=contest(project, shown),
        shadow_decisions=SHADOW_DECISIONS,
        own_work=promoting.own_work(project, shown, visit.user.name, *visit.user.aliases),
        entries=audit.trail_of(registry)[::-1][:LATEST_ENTRIES],
    )


@router.get("/trail")
def trail(visit: Viewer, page: Annotated[int, Query(ge=1)] = 1) -> HTMLResponse:
    entries, size = audit.trail(visit.project)[::-1], ENTRIES_A_PAGE
    shown = entries[(page - 1) * size : page * size]
    return visit.page("trail.html", entries=shown, page=page, has_older=len(entries) > page * size)


@router.post("/gate")
def gate(visit: Analyst, version: Annotated[str, Form()]) -> RedirectResponse:
    result = promoting.preview(visit.project, version)
    verdict = "passes" if result["gate"]["passed"] else "fails"
    return _done(visit, result, f"Version {result['version']} {verdict} the gate against the champion.")


@router.post("/approve")
def approve(visit: Approver, form: Annotated[Decision, Form()]) -> RedirectResponse:
    result = promoting.promote(
        visit.project,
        form.version,
        visit.user.name,
        form.reason,
        aliases=visit.user.aliases,
        seen=form.seen,
        override=form.override,
    )
    return _done(visit, result, f"Version {result['version']} is the champion, approved by {result['by']}.")


@router.post("/reject")
def reject(visit: Approver, form: Annotated[Decision, Form()]) -> RedirectResponse:
    result = promoting.reject(visit.project, form.version, visit.user.name, form.reason, seen=form.seen)
    return _done(visit, result, f"Version {result['version']} is rejected.")


@router.post("/rollback")
def rollback(visit: Approver, form: Annotated[Decision, Form()]) -> RedirectResponse:
    portfolio = is_portfolio(form.version)
    result = promoting.rollback(visit.project, visit.user.name, form.reason, portfolio, seen=form.seen)
    return _done(visit, result, f"Version {result['version']} is the champion again.")


def _done(visit: Visit, result: dict[str, Any], message: str) -> RedirectResponse:
    return visit.done(f"/models?version={result['version']}", f"{message} {result.get('warning') or ''}")
