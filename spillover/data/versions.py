"""Accepted books, kept under the name of their content. A month that did not change is kept once."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from spillover.core.checksums import checksum_file, seems_intact, verified
from spillover.core.erased import Erased
from spillover.core.errors import Damaged
from spillover.core.files import digest, flush, read_json, write_text
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.threads import side_by_side
from spillover.data.storage import lineage
from spillover.data.storage import months as month_files
from spillover.data.storage.months import REMEDY, Month
from spillover.data.storage.tables import StoredBook, StoredTable, month_path
from spillover.data.tables import Book, RowCounts, Schema

# In a manifest, marks the lender's own rows of a table that also has derived ones.
DELIVERED = "delivered "


def open_book(project: Project, version: str) -> StoredBook:
    # A worker opens a book without reading the ledger.
    Erased.of(project.state)
    manifest, folder = _manifest(project, version), months_folder(project)

    def table(name: str, months: dict[str, str]) -> StoredTable:
        about = manifest.get("about", {}).get(name)
        described = about and {month: Month(months[month], **about[month]) for month in sorted(months)}
        return StoredTable(name.removeprefix(DELIVERED), folder, dict(sorted(months.items())), described)

    tables = {name: table(name, months) for name, months in manifest["months"].items()}
    counts = {name: RowCounts(**counts) for name, counts in manifest.get("counts", {}).items()}
    delivered = tables.pop(f"{DELIVERED}defaults", None)
    return StoredBook(
        Schema.from_json(manifest["schema"]), tables, counts, version, delivered_defaults=delivered
    )


def load(project: Project, version: str, tables: Collection[str] | None = None) -> Book:
    """The book in memory. With `tables`, only those of them that it has are read."""
    return open_book(project, version).load(tables)


def keep(project: Project, book: StoredBook) -> StoredBook:
    """Put a book's pending months in their place, and give it a version. This does not make it the current one."""
    delivered = book.delivered_defaults
    stored = book.tables | ({f"{DELIVERED}defaults": delivered} if delivered else {})
    pending = {
        month_path(table.folder, content): rows
        for table in stored.values()
        for content, rows in table.pending.items()
    }
    side_by_side(lambda path: month_files.put(path, pending[path]), pending)
    if pending:
        flush(months_folder(project))
    manifest: dict = {
        "schema": asdict(book.schema),
        "months": {name: table.months for name, table in stored.items()},
        "about": {
            name: {month: {"settled": of.settled, "days": of.days} for month, of in table.about.items()}
            for name, table in stored.items()
        },
    }
    if book.counts:
        manifest["counts"] = {name: asdict(counts) for name, counts in book.counts.items()}
    version = digest(manifest)
    # Last, so that a version that can be found is whole.
    write_text(book_folder(project) / "versions" / f"{version}.json", json.dumps(manifest))
    tables = {name: replace(table, pending={}) for name, table in book.tables.items()}
    delivered = replace(delivered, pending={}) if delivered else None
    return replace(book, tables=tables, version=version, delivered_defaults=delivered)


def row_counts(project: Project, version: str) -> dict[str, RowCounts]:
    """For each table, the rows that were read from the lender's files, and those dropped by reason."""
    stored = open_book(project, version).as_delivered
    return {name: RowCounts(table.size) for name, table in stored.tables.items()} | stored.counts


def collect(project: Project, keep: set[str]) -> int:
    """Remove every other version and whatever only they used, and return the bytes freed. Hold the project's lock."""
    folders = book_folder(project) / "versions", lineage.folder(project)
    needed = {folder / f"{version}.json" for folder in folders for version in keep}
    try:
        months = {month for version in keep for month in _month_paths(project, version)}
    except Damaged as damage:
        say(f"Warning: {damage} Until then, every month of every stored book is kept.")
        months = set(months_folder(project).glob("[!.]*"))
    needed |= months | {checksum_file(month) for month in months}
    freed = 0
    # Versions go first, so that none is left without its months.
    for path in [path for folder in (*folders, months_folder(project)) for path in folder.glob("*")]:
        if path not in needed:
            freed += path.stat().st_size
            path.unlink()
    return freed


def verify(project: Project, version: str) -> None:
    """Raise `Damaged` unless all of the version's files are as they were written."""
    for path in _month_paths(project, version):
        verified(path, REMEDY)


def seems_whole(project: Project, version: str) -> bool:
    try:
        return all(map(seems_intact, _month_paths(project, version)))
    except Damaged:
        return False


def book_folder(project: Project) -> Path:
    return project.state / "book"


def months_folder(project: Project) -> Path:
    return book_folder(project) / "months"


def _month_paths(project: Project, version: str) -> list[Path]:
    tables = _manifest(project, version)["months"].values()
    return [month_path(months_folder(project), content) for months in tables for content in months.values()]


def _manifest(project: Project, version: str) -> dict:
    """A version is named after its manifest's content, so the name serves as the checksum."""
    path = verified(book_folder(project) / "versions" / f"{version}.json", REMEDY)
    with suppress(Damaged):
        if digest(manifest := read_json(path)) == version:
            return manifest
    raise Damaged(path, "is damaged: it does not match its name", REMEDY)
