"""The demo: a simulated lender's first champion, then its quiet months and its downturn."""

from datetime import date
from pathlib import Path
from typing import Any

from book import versions
from book.errors import InputError
from book.files import write_json, write_text
from book.ledger import Ledger
from book.progress import say, step
from book.project import Project
from book.simulate import Lender, write_project

LENDER = Lender(firms=4000, months=48, downturn_month=-3, bank=True)
MONITORED_MONTHS = 6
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
        write_project(LENDER, folder)
    write_text(folder / MARKER, "`spillover demo` made this folder, and may run in it again.\n")


def play(project: Project) -> dict[str, Any]:
    from flows import pipelines

    start = LENDER.months - MONITORED_MONTHS
    days: list[Any] = [LENDER.first_day(month).item() for month in range(start, LENDER.months + 1)]
    say(f"\nTraining as of {days[0]}")
    trained, months = pipelines.retrain(project.root, days[0]), []
    for month, as_of in enumerate(days[1:], start):
        say(f"\nMonitoring as of {as_of}")
        months.append(pipelines.monitor(project.root, as_of) | {"downturn": LENDER.in_downturn(month)})
    say("\nBringing the endpoint's features up to date")
    pipelines.refresh(project.root, days[-1])
    _write_request(project, days[-1])
    return {"project": str(project.root), "retrain": trained, "months": months}


def _write_request(project: Project, day: date) -> None:
    """The book's last borrower, asking again in the month of the online snapshot."""
    book = versions.load(project, str(Ledger(project).state().book), ["applications"])
    loans = book.applications[book.applications["booked"] == 1]
    row = loans[["firm_id", *book.schema.of("applications").features]].iloc[-1]
    application = {"application_id": "demo-1", "date": day, **row.astype(object).where(row.notna(), None)}
    write_json(project.root / "request.json", {"applications": [application]})
