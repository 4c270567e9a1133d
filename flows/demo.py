"""The demo: a simulated lender's first champions, then the failure of a large customer, and a downturn."""

from datetime import date
from pathlib import Path
from typing import Any

from spillover.core.errors import InputError
from spillover.core.files import write_json, write_text
from spillover.core.ledger import Ledger
from spillover.core.progress import say, step
from spillover.core.project import Project
from spillover.core.settings import SETTINGS_FILE
from spillover.data import versions
from spillover.flows import runs
from spillover.simulation import Scenario, write_project

MONITORED_MONTHS = 6
SCENARIO = Scenario(firms=4000, months=48, downturn_month=-3, bank=True, failure_month=-MONITORED_MONTHS)
# One model on a sample of the borrowers' months keeps the demo short.
PORTFOLIO_MODELS, PORTFOLIO_SETTINGS = ["xgboost-graph"], "\n[borrowers]\nmost_rows = 50000\n"
MARKER = ".demo"


def prepare_folder(folder: Path) -> None:
    """Simulate the lender, unless an earlier demo did. No other project is ever touched."""
    if (folder / MARKER).exists():
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder.resolve()} holds something other than the demo. Name a new or empty folder."
        )
    with step("Simulating a lender"):
        write_project(SCENARIO, folder)
    with (folder / SETTINGS_FILE).open("a", encoding="utf-8") as settings:
        settings.write(PORTFOLIO_SETTINGS)
    write_text(folder / MARKER, "`spillover demo` made this folder, and may run in it again.\n")


def play(project: Project) -> dict[str, Any]:
    start = SCENARIO.months - MONITORED_MONTHS
    days: list[Any] = [SCENARIO.first_day(month).item() for month in range(start, SCENARIO.months + 1)]
    with runs.series(project):
        say(f"\nTraining as of {days[0]}")
        trained, months = runs.start(project, "retrain", days[0]), []
        say(f"\nTraining the portfolio model, and rating the borrowers, as of {days[0]}")
        portfolio = runs.start(project, "retrain", days[0], models=PORTFOLIO_MODELS, portfolio=True)
        ratings = [runs.start(project, "rate", days[0])]
        for month, as_of in enumerate(days[1:], start):
            say(f"\nRating and monitoring as of {as_of}")
            ratings.append(runs.start(project, "rate", as_of))
            months.append(runs.start(project, "monitor", as_of) | {"downturn": SCENARIO.in_downturn(month)})
        say("\nBringing the endpoint's features up to date")
        runs.start(project, "refresh", days[-1])
    _write_request(project, days[-1])
    # Imported late, since `prepare_folder` runs before the libraries' logs have a project to go to.
    from spillover.flows.demo_story import story

    return {
        "project": str(project.root),
        "retrain": trained,
        "months": months,
        "portfolio": portfolio,
        "ratings": ratings,
        "story": story(project, days[0], days[1]),
    }


def _write_request(project: Project, day: date) -> None:
    """The book's last borrower, asking again in the month of the online snapshot."""
    book = versions.load(project, str(Ledger(project).state().book), ["applications"])
    loans = book.applications[book.applications["booked"] == 1]
    row = loans[["firm_id", *book.schema.of("applications").features]].iloc[-1]
    application = {"application_id": "demo-1", "date": day, **row.astype(object).where(row.notna(), None)}
    write_json(project.root / "request.json", {"applications": [application]})
