"""Scores a file of applications, a stretch at a time."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from book.errors import InputError
from book.files import atomic
from book.ledger import Ledger
from book.progress import say
from book.project import Project
from book.reading.applications import read_applications
from book.spreadsheets import defused
from features.archive import Archive
from features.assemble import Applications
from features.generation import Generation
from models.registry import Registry
from serving.cautions import reads_firms
from serving.reasons import MOST_REASONS
from serving.scorer import Scorer

CHUNK = 50_000


def file_scorer(project: Project, version: str | None = None) -> Scorer:
    registry = Registry(project)
    found = registry.get(version)
    generation = Generation.open(project, str(Ledger(project).state().generation))
    return Scorer(project, found.version, registry.load(found), generation, Archive(project, generation))


def score_file(
    project: Project, path: Path, out: Path, version: str | None = None, *, reasons: bool = True
) -> dict[str, Any]:
    """Write one row for each application, in the file's order. `out` appears whole or not at all."""
    _check_destination(project, path, out)
    scorer = file_scorer(project, version)
    rows, warnings = 0, Counter[str]()
    try:
        with atomic(out) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            for table in scored(scorer, path, reasons=reasons):
                defused(table).to_csv(file, index=False, header=not rows)
                for codes, count in table["warnings"].value_counts().items():
                    warnings.update(dict.fromkeys(filter(None, str(codes).split(";")), count))
                rows += len(table)
                if rows >= CHUNK:
                    say(f"Scored {rows:,} applications")
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    return {"rows": rows, "model_version": scorer.version, "out": str(out), "warnings": dict(warnings)}


def scored(scorer: Scorer, path: Path, *, reasons: bool) -> Iterator[pd.DataFrame]:
    for rows in read_applications(scorer.project, path, scorer.bundle.schema, CHUNK):
        _check_columns(scorer, path, rows)
        applications = Applications.of(rows[[name for name in scorer.types if name in rows]])
        scores = scorer.score(applications, reasons=reasons)
        texts = {
            f"reason_{at + 1}": [found[at].text if at < len(found) else "" for found in scores.reasons] or ""
            for at in range(MOST_REASONS)
        }
        yield pd.DataFrame(
            {
                "application_id": rows["application_id"],
                "pd": scores.pds,
                "grade": scores.grades,
                "model_version": scorer.version,
                **texts,
                "warnings": scores.warnings.codes(),
            }
        )


def _check_columns(scorer: Scorer, path: Path, rows: pd.DataFrame) -> None:
    """A file may hold any other column, so a misnamed id or date would otherwise pass as a new firm of today."""
    layout = scorer.bundle.layout
    timed = scorer.generation.dated and (reads_firms(layout) or bool(layout.groups))
    needed = [*["firm_id"] * reads_firms(layout), *["date"] * timed, *scorer.required]
    if absent := [name for name in needed if name not in rows]:
        theirs = scorer.project.settings.tables.applications.columns
        listed = ", ".join(f"`{theirs.get(name, name)}`" for name in absent)
        raise InputError(
            f"{path} has no column {listed}, which version {scorer.version} reads. "
            "Add it to the file. Any cell but a date may be blank."
        )


def _check_destination(project: Project, path: Path, out: Path) -> None:
    if out.suffix.lower() not in (".csv", "") or (out.exists() and not out.is_file()):
        raise InputError(f"Scores are written as CSV, and {out} is not a .csv file. Choose another --out.")
    target = out.resolve()
    if target == path.resolve():
        raise InputError(f"--out would overwrite {path}, the file being scored. Choose another name.")
    for name, table in project.settings.tables.given.items():
        if target == (project.root / table.path).resolve() or target.match(str(project.root / table.path)):
            raise InputError(f"{out} would be read as the book's {name} table. Choose another --out.")
