"""The last accepted book's tables, and those that are worked out from its tape."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.core.spreadsheets import write_csv
from spillover.data import versions
from spillover.data.parsing.own_dates import as_dates
from spillover.data.sources.files import check_apart
from spillover.data.tape.defaults import merged_episodes
from spillover.data.tape.facilities import facilities
from spillover.data.tape.reconciliation import reconcile


def table(project: Project, name: str) -> pd.DataFrame:
    if not (version := Ledger(project).state().book):
        raise InputError("No book has been accepted yet. Run `retrain` or `refresh` first.")
    book = versions.open_book(project, version)
    tables: dict[str, Callable[[], pd.DataFrame]] = {name: rows.read for name, rows in book.tables.items()}
    if "exposures" in tables:
        tables.setdefault("facilities", lambda: facilities(book))
    if book.schema.tape_defaults:
        tables["defaults"] = lambda: merged_episodes(book.outcomes)
    if book.delivered_defaults:
        tables.setdefault("reconciliation", lambda: reconcile(book))
    if name not in tables:
        raise InputError(f"The book has no table `{name}`. Tables: {', '.join(tables)}.")
    rows = tables[name]()
    return rows.assign(**{of: as_dates(rows[of].to_numpy()) for of in book.schema.of(name).dates})


def export_table(project: Project, name: str, out: Path | None) -> dict[str, object]:
    """Without `out` it goes to reports/, where it replaces the last export. No other file is ever replaced."""
    rows = table(project, name)
    if out is None:
        project.reports.mkdir(mode=0o700, exist_ok=True)
    elif out.exists():
        raise InputError(f"{out} exists. Remove it, or choose another name for --out.")
    path = (out or project.reports / f"table-{name}.csv").resolve()
    check_apart(project, path)
    write_csv(rows, path)
    return {"table": name, "rows": len(rows), "file": str(path)}
