"""The steps that take in a delivery and make its features current."""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from book import versions
from book.errors import InputError
from book.intake import read_book
from book.ledger import Entry, Ledger, State
from book.memory import release
from book.progress import step
from book.project import Project
from book.tables import Book
from features.days import first_day, month_name, to_day
from features.generation import Generation
from features.materialise import materialise
from flows import spreading
from models.registry import Registry
from monitoring import holdout

REFRESH = "refresh"
SYSTEM = "spillover"


def accept_book(project: Project, as_of: date) -> Book:
    with step("Reading and validating the book"):
        return read_book(project, Ledger(project).state().book, as_of=as_of)


def build_features(project: Project, book: Book, as_of: date) -> Generation:
    if book.dated and not (book.applications["date"].min().date() < as_of):
        raise InputError(f"No application is dated before {as_of}. Use a later --as-of.")
    with step("Building the monthly snapshots"):
        version = versions.store(project, book)
        return materialise(
            project, book, version, as_of, partial(spreading.snapshots, project, version, as_of)
        )


def supersedes(project: Project, state: State, generation: Generation, as_of: date) -> bool:
    """False for the current generation, and for a backfill."""
    if not state.generation:
        return True
    current = Generation.open(project, state.generation)
    return current.id != generation.id and to_day(as_of) >= max(
        current.last_day + 1, first_day(current.month)
    )


def refresh_entries(project: Project, state: State, generation: Generation, as_of: date) -> list[Entry]:
    """Ready a generation for service, and give the entry that starts it: none if it is current, or a backfill."""
    from features.store.publishing import publish

    if not supersedes(project, state, generation, as_of):
        # The current one's online store may have been flushed, or the settings may name another.
        publish(project, Generation.open(project, str(state.generation)))
        return []
    with step("Loading Feast's online store"):
        release()
        publish(project, generation)
    details = {"as_of": as_of, "month": month_name(generation.month)}
    return [Entry(REFRESH, SYSTEM, replace(state, book=generation.book, generation=generation.id), details)]


def breaks_champion(project: Project, generation: Generation) -> str | None:
    """Something that the champion reads and these features lack."""
    registry = Registry(project)
    try:
        return holdout.missing_input(registry.load(registry.get()), generation.schema)
    except InputError:
        # No champion, or none that can be loaded, so there is nothing to break.
        return None


def publish_features(project: Project, generation: Generation, as_of: date) -> dict[str, Any]:
    ledger = Ledger(project)
    state = ledger.state()
    if supersedes(project, state, generation, as_of) and (missing := breaks_champion(project, generation)):
        raise InputError(
            f"The champion reads {missing}, which this book lacks, so the features stay as they were. "
            "Restore it, or run `spillover retrain` and promote the new version."
        )
    ledger.append(*refresh_entries(project, state, generation, as_of))
    online = Generation.open(project, str(ledger.state().generation))
    return {
        "as_of": as_of.isoformat(),
        "book": generation.book,
        "snapshots": len(generation.files["snapshots"]),
        "online_month": month_name(online.month),
        "backfill": online.id != generation.id,
    }
