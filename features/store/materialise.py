"""From an accepted book to a feature version, computing only the months that are new, changed or damaged."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import date
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pyarrow as pa

from spillover.core.checksums import is_intact, seems_intact
from spillover.core.files import digest
from spillover.core.memory import release
from spillover.core.progress import each
from spillover.core.project import Project
from spillover.core.threads import side_by_side
from spillover.data import versions
from spillover.data.coverage import BookCoverage, feed_coverage, stored_outcome_coverage
from spillover.data.storage.tables import StoredBook
from spillover.features.days import first_day, month_name, month_number, month_of, to_day
from spillover.features.graph.network import Network
from spillover.features.graph.snapshot import recent_records, take_snapshot
from spillover.features.history.excerpts import Excerpts
from spillover.features.history.first_months import FirstMonths, first_month
from spillover.features.history.history import RECIPE
from spillover.features.history.money import names_counterparties
from spillover.features.history.same_day_facts import SameDayFacts
from spillover.features.store import parquet, version_files
from spillover.features.store.feature_version import (
    RECENT,
    FeatureVersion,
    feature_versions_folder,
    latest_rows_folder,
    shared_folder,
)

# A kind of file, as in `FeatureVersion.files`, and its month.
Part = tuple[str, int]


def materialise(
    project: Project,
    book: StoredBook,
    as_of: date,
    offer: Callable[[list[Part]], None] | None = None,
    every_month: bool = False,
) -> FeatureVersion:
    """Build the feature version of a stored book as of a date. Nothing reads it until the ledger names it.

    `offer` is told the parts that have no file yet, and may have other machines `fill_parts`.
    Only months with applications get a snapshot. Borrowers are there in `every_month`, and need them all.
    """
    coverage = feed_coverage(book, as_of)
    excerpts = _excerpts(project, book, as_of, coverage)
    last_day = to_day(as_of) - 1 if (last := excerpts.last_day) is None else last
    # Where no table has dates, every later month's snapshot would be the same.
    month = int(min(month_of(to_day(as_of)), month_of(last_day) + 1))
    if coverage.snapshot_month:
        month = int(month_of(to_day(coverage.snapshot_month)))
    tables = book.schema.record_tables
    months = {table: excerpts.record_months(table) for table in tables}
    months |= {RECENT + table: [month] * bool(months[table]) for table in tables}
    months["snapshots"] = [
        *(applied for applied in excerpts.months_of("applications") if applied < month),
        month,
    ]
    if every_month:
        lending = (book.tables[name].months for name in ("applications", "exposures") if name in book.tables)
        months["snapshots"] = list(range(min(month, month_number(min(map(min, lending)))), month + 1))
    names = {(kind, at): _file_name(excerpts, (kind, at)) for kind in months for at in months[kind]}
    if offer:
        offer([part for part, name in names.items() if not seems_intact(shared_folder(project) / name)])
    _fill(project, excerpts, names)
    excerpts.carry_forward()

    same_day = SameDayFacts.of(excerpts)
    feature_version = FeatureVersion(
        Path(),
        book.version,
        book.schema,
        excerpts.horizon_months,
        book.dated,
        month,
        last_day,
        excerpts.first_months.network,
        {kind: {month_name(at): names[kind, at] for at in months[kind]} for kind in months},
        RECIPE,
        coverage,
        stored_outcome_coverage(book, project.settings.target, as_of),
    )
    feature_version = replace(
        feature_version,
        folder=feature_versions_folder(project)
        / digest([feature_version.manifest(), same_day.fingerprint()]),
    )
    version_files.store(feature_version, same_day, shared_folder(project))
    return feature_version


def recompute_months(project: Project, feature_version: FeatureVersion, as_of: date) -> None:
    """Replace the damaged months of a stored feature version, whichever release and settings built it."""
    damaged = {
        (kind, month_number(path.stem)): path
        for kind in feature_version.files
        for path in filterfalse(is_intact, feature_version.paths(kind))
    }
    _compute(
        feature_version.excerpts(project, as_of),
        damaged,
        lambda part, rows: parquet.restore(rows, damaged[part]),
    )


def fill_parts(project: Project, version: str, as_of: date, parts: list[Part]) -> None:
    book = versions.open_book(project, version)
    excerpts = _excerpts(project, book, as_of, feed_coverage(book, as_of))
    _fill(project, excerpts, {part: _file_name(excerpts, part) for part in parts})


def _excerpts(project: Project, book: StoredBook, as_of: date, coverage: BookCoverage) -> Excerpts:
    begins = FirstMonths.of(book.schema, coverage, first_month(coverage, names_counterparties(book)))
    return Excerpts(book, as_of, project.settings.target.horizon_months, begins, latest_rows_folder(project))


def _file_name(excerpts: Excerpts, part: Part) -> str:
    kind, month = part
    is_table = kind in excerpts.book.schema.record_tables
    key = excerpts.records_key(kind, month) if is_table else excerpts.snapshot_key(month)
    return f"{digest([kind, key])}.parquet"


def _fill(project: Project, excerpts: Excerpts, names: dict[Part, str]) -> None:
    paths = {part: shared_folder(project) / name for part, name in names.items()}
    missing = [part for part, path in paths.items() if not seems_intact(path)]
    _compute(excerpts, missing, lambda part, rows: parquet.write(rows, paths[part]))


def _compute(excerpts: Excerpts, parts: Collection[Part], write: Callable[[Part, pa.Table], None]) -> None:
    for span in each(list(excerpts.spans({month for _, month in parts})), "Snapshots"):
        _compute_span(excerpts, [part for part in parts if part[1] in span], write)
        release()


def _compute_span(excerpts: Excerpts, parts: list[Part], write: Callable[[Part, pa.Table], None]) -> None:
    months = [month for _, month in parts]
    network = Network(
        excerpts.history(min(months), max(months), any(kind == "snapshots" for kind, _ in parts))
    )
    # Arrow holds on to the memory of the rows that were read, and NumPy cannot use it.
    release()
    # Snapshots take the longest, so they start first.
    parts = sorted(parts, key=lambda part: part[0] != "snapshots")
    side_by_side(lambda part: write(part, _rows(network, part)), parts)


def _rows(network: Network, part: Part) -> pa.Table:
    (kind, month), history = part, network.history
    if kind == "snapshots":
        return parquet.snapshot_table(take_snapshot(network, month), month)
    table = kind.removeprefix(RECENT)
    facts = history.records[table]
    if kind == table:
        rows = np.arange(*facts.bounds(first_day(month), first_day(month + 1)))
        rows = rows[history.named[facts["party"][rows]]]
    else:
        rows, _ = recent_records(history, table, month)
    return parquet.records_table(history, table, rows)
