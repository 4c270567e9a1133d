"""How does this firm stand, why did that change, and who is around it?"""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.features.days import month_name
from spillover.monitoring import stress_runs
from spillover.monitoring.pages.firm import MOST_DRAWN, pd_chart, steps_chart, ties_chart
from spillover.monitoring.portfolio.figures import grade_scale
from spillover.monitoring.stress_limits import MOST_ROUNDS, ROUNDS
from spillover.serving.firms.directory import Directory
from spillover.serving.firms.history import applications_of, logged_decisions, ratings_of
from spillover.serving.firms.ties import standing, ties_of
from spillover.serving.ratings import movement
from spillover.serving.ratings.watchlist import records
from spillover.serving.reasons.wording import parties
from spillover.workbench.app import link
from spillover.workbench.screens.stress import runner
from spillover.workbench.visit import Analyst, Visit

router = APIRouter()

MOST_FACTORS, MOST_ROWS = 12, 50


@router.get("/firms")
def search(visit: Analyst, q: str = "") -> Response:
    if (given := q.strip()) and _has_book(visit) and (party := Directory(visit.project).find(given)):
        return RedirectResponse(link("/firm", id=party.id), 303)
    return _search_page(visit, given)


@router.get("/firm")
def firm(visit: Analyst, id: str) -> HTMLResponse:
    if not _has_book(visit) or not (party := (directory := Directory(visit.project)).find(id)):
        return _search_page(visit, id, 404)
    ratings, grades = ratings_of(directory, party), grade_scale(visit.project)
    own, ties = standing(directory, [party.id]), ties_of(directory, party.id)
    roles = {of: parties(of, visit.project.settings.labels) for of in ties["relation"]}
    ties["role"] = [roles[of][:1].upper() + roles[of][1:] for of in ties["relation"]]
    ties["href"] = [link("/firm", id=other) for other in ties["firm_id"]]
    if len(ratings):
        ratings["href"] = [link("/firm/movement", id=party.id, end=month) for month in ratings["month"]]
    return visit.page(
        "firm.html",
        party=party,
        own=records(own)[0],
        month=month_name(directory.month),
        latest_rated=max(directory.ratings.months(), default=None),
        ratings=records(ratings),
        trend=len(ratings) and pd_chart(ratings, grades),
        ties=[records(rows) for _, rows in ties.groupby("relation", sort=False)],
        picture=len(ties) and ties_chart(own, ties, grades),
        applications=records(applications_of(directory, party, ratings)),
        decisions=records(logged_decisions(directory, party)),
        runs=[run for run in stress_runs.stored(visit.project) if run["named"] == [{"firm_id": party.id}]],
        most={"drawn": MOST_DRAWN, "rows": MOST_ROWS, "rounds": MOST_ROUNDS},
        rounds=ROUNDS,
    )


@router.get("/firm/movement")
def move(visit: Analyst, id: str, start: str = "", end: str = "") -> HTMLResponse:
    if not _has_book(visit) or not (party := (directory := Directory(visit.project)).find(id)):
        return _search_page(visit, id, 404)
    rows = ratings_of(directory, party)
    # By month, the id under which it was rated.
    ids = dict(zip(rows["month"], rows["firm_id"], strict=True)) if len(rows) else {}
    months = list(ids)
    if len(months) < 2:
        return visit.page("firm-movement.html", party=party, months=months, found=None, problem=None)
    # Choosing one month moves the other out of its way.
    end = max(end or months[-1], months[1])
    start = start if "" < start < end else max(month for month in months if month < end)
    context: dict[str, Any] = {"party": party, "months": months, "start": start, "end": end}
    try:
        found = movement.explain(visit.project, ids.get(start, party.id), start, end)
    except InputError as error:
        return visit.page("firm-movement.html", 400, **context, found=None, problem=str(error))
    steps = movement.steps(found, MOST_FACTORS)
    return visit.page(
        "firm-movement.html", **context, found=found, steps=steps, picture=steps_chart(steps[:-1])
    )


def _has_book(visit: Visit) -> bool:
    return bool(Ledger(visit.project).state().generation)


def _search_page(visit: Visit, given: str, status: int = 200) -> HTMLResponse:
    near: list[dict[str, Any]] = []
    if (has_book := _has_book(visit)) and given:
        directory = Directory(visit.project)
        ids = directory.near(given)
        rows = records(standing(directory, directory.holders(ids)))
        near = [row | {"matched": matched} for row, matched in zip(rows, ids, strict=True)]
    runs, job = stress_runs.stored(visit.project), runner(visit.project).latest
    return visit.page("firms.html", status, given=given, has_book=has_book, near=near, runs=runs, job=job)
