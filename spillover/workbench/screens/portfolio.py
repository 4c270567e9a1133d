"""What is owed, how risky is it, and who is getting worse?"""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

import pandas as pd
from fastapi import APIRouter, Depends, Query
from fastapi.responses import HTMLResponse, StreamingResponse

from spillover.core.spreadsheets import csv_parts
from spillover.data import versions
from spillover.monitoring.pages.portfolio import MOST_LISTED, grades_chart, summary, trend_charts
from spillover.monitoring.portfolio import figures
from spillover.serving.ratings import watchlist as listing
from spillover.serving.ratings.stored import RatedMonth, Ratings
from spillover.workbench.visit import Analyst, Viewer, Visit

router = APIRouter()

PAGE = 50


@dataclass(frozen=True)
class Choice:
    """Which of the watchlist's firms, in which order."""

    month: str = ""
    q: str = ""
    rule: str = ""
    grade: str = ""
    since: str = ""
    group: str = ""
    sort: Literal[
        "rank", "firm_id", "pd", "exposure", "expected_loss", "expected_loss_rise", "watch_since"
    ] = "rank"
    descending: bool = False


Chosen = Annotated[Choice, Depends()]


@router.get("/portfolio")
def portfolio(visit: Viewer, month: str = "", start: str = "") -> HTMLResponse:
    if not (months := list(Ratings(visit.project).months())):
        return _unrated(visit)
    # Choosing an earlier month sends the migration's old start along.
    found = figures.portfolio(visit.project, month or None, start if start < (month or months[-1]) else None)
    return visit.page(
        "portfolio.html",
        **summary(found, MOST_LISTED),
        stored=months,
        movements=found.rated.totals,
        horizon=found.rated.settings["target"]["horizon_months"],
        trends=trend_charts(found.tables["months"]),
        by_grade=grades_chart(found.tables["grades"]),
    )


@router.get("/portfolio/watchlist")
def watchlist(visit: Analyst, choice: Chosen, page: Annotated[int, Query(ge=1)] = 1) -> HTMLResponse:
    if not (months := list(Ratings(visit.project).months())):
        return _unrated(visit)
    rated, by, whole, rows = _watchlist(visit, choice, reasons=False)
    pages = max(1, -(-len(rows) // PAGE))
    page = min(page, pages)
    return visit.page(
        "watchlist.html",
        stored=months,
        rated=rated,
        by=by,
        choice=choice,
        query={name: value or None for name, value in asdict(choice).items()} | {"month": rated.month},
        rules=sorted({rule for rules in whole["watch_rules"].dropna().unique() for rule in rules.split(";")}),
        grades=whole.groupby("grade")["pd"].min().sort_values().index.tolist(),
        entries=sorted(whole["watch_since"].unique(), reverse=True),
        groups=sorted(listing.in_words(whole[by]).unique()) if by else [],
        totals=rows[["exposure", "expected_loss", "expected_loss_rise"]].sum().to_dict(),
        count=len(rows),
        rows=listing.records(_with_group(rows.iloc[(page - 1) * PAGE : page * PAGE], by)),
        page=page,
        pages=pages,
    )


@router.get("/portfolio/watchlist.csv")
def download(visit: Analyst, choice: Chosen) -> StreamingResponse:
    rated, _, _, rows = _watchlist(visit, choice, reasons=True)
    headers = {"Content-Disposition": f'attachment; filename="watchlist-{rated.month}.csv"'}
    return StreamingResponse(csv_parts(rows), media_type="text/csv", headers=headers)


def _watchlist(
    visit: Visit, choice: Choice, reasons: bool
) -> tuple[RatedMonth, str | None, pd.DataFrame, pd.DataFrame]:
    """The month, the column that groups its firms, its whole list, and the chosen rows."""
    project = visit.project
    rated = Ratings(project).get(choice.month or None)
    by = project.settings.watchlist.by or figures.sector_column(
        project, versions.open_book(project, rated.book)
    )
    whole = listing.watchlist(project, rated, by, reasons=reasons)
    values = [("grade", choice.grade), ("watch_since", choice.since), *([(by, choice.group)] if by else [])]
    rows = listing.narrowed(whole, choice.q.strip(), choice.rule, values)
    return rated, by, whole, rows.sort_values(choice.sort, ascending=not choice.descending, kind="stable")


def _with_group(rows: pd.DataFrame, by: str | None) -> pd.DataFrame:
    return rows.assign(group=listing.in_words(rows[by]) if by else None)


def _unrated(visit: Visit) -> HTMLResponse:
    has_model = bool(Ratings(visit.project).ledger.state().portfolio_champion)
    return visit.page("portfolio-empty.html", has_model=has_model)
