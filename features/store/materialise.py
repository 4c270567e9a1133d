"""From an accepted book to a feature version, computing only the months that are new, changed or damaged."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import date
from itertools import filterfalse
from pathlib import Path

import numpy as np

from spillover.core.checksums import is_intact
from spillover.core.files import digest
from spillover.core.progress import each
from spillover.core.project import Project
from spillover.core.threads import THREADS
from spillover.data import versions
from spillover.data.coverage import BookCoverage, feed_coverage, outcome_coverage
from spillover.data.tables import Book
from spillover.features.days import first_day, month_name, month_of, to_day
from spillover.features.graph.network import Network
from spillover.features.graph.snapshot import take_snapshot
from spillover.features.history.history import RECIPE, History
from spillover.features.history.same_day_facts import SameDayFacts
from spillover.features.rows import RECORD_TABLES
from spillover.features.store import parquet, version_files
from spillover.features.store.feature_version import FeatureVersion, feature_versions_folder, shared_folder


def materialise(
    project: Project, book: Book, version: str, as_of: date, offer: Callable[[list[int]], None] | None = None
) -> FeatureVersion:
    """Build the feature version of book `version` as of a date. Nothing reads it until the ledger names it.

    `offer` is told the months that have no snapshot yet, and may have other machines `fill_snapshots`.
    """
    visible, coverage = book.before(as_of), feed_coverage(book, as_of)
    history = _history(project, visible, coverage)
    last_day = to_day(as_of) - 1 if history.last_day is None else history.last_day
    # Where no table has dates, every later month's snapshot would be the same.
    month = int(min(month_of(to_day(as_of)), month_of(last_day) + 1))
    if coverage.snapshot_month:
        month = int(month_of(to_day(coverage.snapshot_month)))
    shared, same_day = shared_folder(project), SameDayFacts.of(visible)
    files = {table: _write_records(history, table, shared) for table in RECORD_TABLES}
    earlier = [applied for applied in history.application_months if applied < month]
    files["snapshots"] = _write_snapshots(project, version, history, [*earlier, month], offer)

    feature_version = FeatureVersion(
        Path(),
        version,
        book.schema,
        history.horizon_months,
        book.dated,
        month,
        last_day,
        history.payments_from,
        files,
        RECIPE,
        coverage,
        outcome_coverage(book, project.settings.target, as_of),
    )
    feature_version = replace(
        feature_version,
        folder=feature_versions_folder(project)
        / digest([feature_version.manifest(), same_day.fingerprint()]),
    )
    version_files.store(feature_version, same_day, shared)
    return feature_version


def recompute_months(feature_version: FeatureVersion, book: Book, as_of: date) -> None:
    """Replace the damaged months of a stored feature version, whichever release and settings built it."""
    history = feature_version.history(book.before(as_of))
    network, rows = Network(history), {table: dict(_record_months(history, table)) for table in RECORD_TABLES}
    for kind in feature_version.files:
        for path in filterfalse(is_intact, feature_version.paths(kind)):
            month = int(month_of(to_day(date.fromisoformat(f"{path.stem}-01"))))
            if kind == "snapshots":
                parquet.restore(parquet.snapshot_table(take_snapshot(network, month), month), path)
            elif month in rows[kind]:
                parquet.restore(parquet.records_table(history, kind, rows[kind][month]), path)


def fill_snapshots(project: Project, version: str, as_of: date, months: list[int]) -> None:
    book = versions.load(project, version).before(as_of)
    _write_snapshots(project, version, _history(project, book, feed_coverage(book, as_of)), months)


def _history(project: Project, book: Book, coverage: BookCoverage) -> History:
    payments_from = None
    if paid := coverage.feeds.get("payments"):
        # A month counts only if the feed covers it from its first day.
        payments_from = int(month_of(to_day(paid.complete_from) - 1)) + 1
    return History(book, project.settings.target.horizon_months, payments_from)


def _write_snapshots(
    project: Project,
    version: str,
    history: History,
    months: list[int],
    offer: Callable[[list[int]], None] | None = None,
) -> dict[str, str]:
    shared, stored = shared_folder(project), versions.Stored.open(project, version).tables
    payments = stored["payments"].months if "payments" in stored else {}
    files = {month: f"{digest([RECIPE, history.fingerprint(month, payments)])}.parquet" for month in months}

    def unwritten() -> list[int]:
        return [month for month in months if not is_intact(shared / files[month])]

    if offer:
        offer(unwritten())
    network, missing = Network(history), unwritten()

    def write(month: int) -> None:
        parquet.write(parquet.snapshot_table(take_snapshot(network, month), month), shared / files[month])

    with ThreadPoolExecutor(THREADS) as pool, closing(pool.map(write, missing)) as written:  # type: ignore[type-var]
        for _ in each(missing, "Snapshots"):
            next(written)
    return {month_name(month): file for month, file in files.items()}


def _write_records(history: History, table: str, shared: Path) -> dict[str, str]:
    files = {}
    for month, rows in _record_months(history, table):
        content = history.records[table].fingerprint(first_day(month), first_day(month + 1))
        file = f"{digest([RECIPE, table, history.schema.of(table).features, content])}.parquet"
        if not is_intact(shared / file):
            parquet.write(parquet.records_table(history, table, rows), shared / file)
        files[month_name(month)] = file
    return files


def _record_months(history: History, table: str) -> Iterator[tuple[int, np.ndarray]]:
    """Each month that has records, with their rows in the table."""
    facts = history.records[table]
    named = np.flatnonzero(history.named[facts["party"]])
    months = month_of(facts["day"][named])
    return ((month, named[months == month]) for month in np.unique(months))
