"""Scores a file of applications, a stretch at a time."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from spillover.core.errors import InputError
from spillover.core.files import atomic
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.spreadsheets import defused_cells
from spillover.data.reading.applications import numbered, read_applications
from spillover.data.sources.files import check_apart
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import DAY
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import OfflineStore
from spillover.models.predict import chunks
from spillover.models.registry.versions import Registry
from spillover.serving.file_links import reads_links, with_links
from spillover.serving.ids import with_book_ids
from spillover.serving.links import LINKS
from spillover.serving.reasons.export import lacking
from spillover.serving.reasons.ranking import MOST_REASONS
from spillover.serving.score_warnings import reads_firms
from spillover.serving.scorer import BATCH, Scorer, Scores
from spillover.serving.what_if import Answer, WhatIf

CHUNK = 50_000
# More would only wait for the interpreter.
MOST_THREADS = 4
# A thread takes this many of the model's batches at a time.
PIECE_BATCHES = 2


def file_scorer(project: Project, version: str | None = None) -> Scorer:
    """On the features that are in service, read from their files."""
    registry = Registry(project)
    found = registry.get(version)
    bundle, feature_version = (
        registry.load(found),
        FeatureVersion.open(project, str(registry.ledger.state().generation)),
    )
    return Scorer(project, found.version, bundle, feature_version, OfflineStore(project, feature_version))


def score_file(
    project: Project,
    path: Path,
    out: Path,
    version: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write one row for each application, in the file's order. `out` appears whole or not at all.

    The `options` are those of `scored`.
    """
    _check_destination(project, path, out)
    scorer = file_scorer(project, version)
    rows, warnings = 0, Counter[str]()
    try:
        with atomic(out) as partial, partial.open("wb") as file:
            for table in scored(scorer, path, **options):
                if not rows:
                    file.write(f"{','.join(table.column_names)}\n".encode())
                csv.write_csv(table, file, csv.WriteOptions(include_header=False))
                for codes, count in Counter(table["warnings"].drop_null().to_pylist()).items():
                    warnings.update(dict.fromkeys(codes.split(";"), count))
                rows += len(table)
                if rows >= CHUNK:
                    say(f"Scored {rows:,} applications")
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    return {"rows": rows, "model_version": scorer.version, "out": str(out), "warnings": dict(warnings)}


def scored(
    scorer: Scorer,
    path: Path,
    *,
    reasons: bool = True,
    horizons: Sequence[int] = (),
    language: str | None = None,
    analyst: bool = False,
    reach: str | None = None,
) -> Iterator[pa.Table]:
    """With `reach`, each row also says what it would take to get that grade."""
    scorer.bundle.check_horizons(horizons)
    if analyst and (language or not reasons):
        raise InputError(
            "The analyst's reasons are in English. Ask for them without a language, and with reasons."
        )
    if reasons and not analyst and (warning := lacking(scorer, language)):
        say(f"Warning: {warning}")
    what_if = None if reach is None else WhatIf(scorer, reach)

    def table(piece: tuple[pd.Series, Applications, Examples]) -> pa.Table:
        ids, some, examples = piece
        scores = scorer.score(
            some, reasons=reasons, horizons=horizons, language=language, analyst=analyst, examples=examples
        )
        return pa.table(_columns(scorer, ids, scores))

    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        for ids, applications in read(scorer, path):
            # This thread reads each month once. The models release the interpreter, so the others score meanwhile.
            order = np.argsort(scorer.months(applications), kind="stable")
            pieces = (
                (ids.iloc[rows], (some := applications.take(rows)), scorer.examples(some))
                for rows in chunks(order, PIECE_BATCHES * BATCH[reasons])
            )
            whole = pa.concat_tables(pool.map(table, pieces)).take(np.argsort(order))
            for name, cells in (_reach(what_if(applications)) if what_if else {}).items():
                whole = whole.append_column(name, pa.array(cells))
            yield whole


def read(scorer: Scorer, path: Path) -> Iterator[tuple[pd.Series, Applications]]:
    """The file's ids and applications, a stretch at a time."""
    done, linked = 0, reads_links(scorer)
    inputs = scorer.bundle.inputs.with_column(LINKS, "category") if linked else scorer.bundle.inputs
    # An ignored column may share its name with a feed's, and need not have its type.
    own = scorer.bundle.schema.of("applications")
    unread = {*own.ignored, *own.protected} - {*scorer.types, LINKS}
    inputs = replace(inputs, types={name: kind for name, kind in inputs.types.items() if name not in unread})
    # A row's number is no id: it must not fetch the links that the book holds under that id.
    for rows in read_applications(scorer.project, path, inputs, CHUNK, numbering=False):
        _check_columns(scorer, path, rows)
        ids = rows["application_id"] if "application_id" in rows else numbered(done, len(rows))
        done += len(rows)
        applications = Applications.of(rows[[name for name in scorer.types if name in rows]])
        if linked and LINKS in rows:
            applications = with_links(scorer, applications, rows[LINKS], ids)
        yield ids, with_book_ids(scorer.feature_version, applications, ids.array)


def _columns(scorer: Scorer, ids: pd.Series, scores: Scores) -> dict[str, Any]:
    columns = {
        "application_id": defused_cells(ids),
        "pd": scores.pds,
        "grade": defused_cells(scores.grades),
        **scores.curves,
        "model_version": pa.repeat(int(scorer.version), len(ids)),
    }
    details, blank = {}, pa.nulls(len(ids), pa.large_string())
    for at in range(MOST_REASONS):
        nth = [found[at] if at < len(found) else None for found in scores.reasons]
        columns[f"reason_{at + 1}"] = defused_cells([of and of.text for of in nth]) if nth else blank
        for field in ("code", "value", "usual"):
            details[f"{field}_{at + 1}"] = _cells([of and getattr(of, field) for of in nth]) if nth else blank
    codes = scores.warnings.codes()
    return columns | {"warnings": pa.array(codes, pa.string(), mask=codes == "")} | details


def _cells(values: list[float | str | None]) -> pa.Array:
    """Numbers and categories in one column of text. A negative number is no formula."""
    numbers = pa.array([value if type(value) is float else None for value in values], pa.float64())
    texts = defused_cells([value if type(value) is str else None for value in values])
    return pc.coalesce(texts, numbers.cast(texts.type))


def _reach(answers: list[Answer]) -> dict[str, Any]:
    changes = [json.dumps(of["changes"], ensure_ascii=False) if of["changes"] else None for of in answers]
    return {
        "reach": [of["status"] for of in answers],
        "reach_changes": pa.array(changes, pa.string()),
        "reach_pd": [of["pd"] for of in answers],
        "reach_grade": defused_cells([of["grade"] for of in answers]),
    }


def _check_columns(scorer: Scorer, path: Path, rows: pd.DataFrame) -> None:
    """A file may hold any other column, so a misnamed id or date would otherwise pass as a new firm of today."""
    spec = scorer.bundle.spec
    timed = scorer.feature_version.dated and (
        reads_firms(spec) or bool(spec.groups) or DAY in spec.derived_inputs
    )
    needed = [*["firm_id"] * reads_firms(spec), *["date"] * timed, *scorer.required]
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
    check_apart(project, out)
