"""Accepted books, kept under the name of their content. A month that did not change is kept once."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spillover.core.checksums import checksum_file, sealed, verified
from spillover.core.contracts import CONTRACTS
from spillover.core.errors import Damaged
from spillover.core.files import digest, read_json, write_json
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.core.threads import side_by_side
from spillover.data.ordering import month_slices, row_order, take
from spillover.data.tables import Book, RowCounts, Schema

_STORED = {"f": pa.float64(), "M": pa.timestamp("ns")}
REMEDY = (
    "Run `spillover refresh`, which stores it again if your files still hold the same rows. "
    "Otherwise restore it from a backup."
)


@dataclass(frozen=True)
class StoredTable:
    """One table of a version, read only as far as it is asked for."""

    project: Project
    version: str
    name: str
    # Each month's file, by its content's name.
    months: dict[str, str]

    def read(
        self, columns: Collection[str] | None = None, months: Collection[str] | None = None
    ) -> pd.DataFrame:
        """Those of the columns and months that it has, in order of date."""
        wanted = None if columns is None else [name for name in self.layout if name in columns]
        parts = [part for month, part in sorted(self.months.items()) if months is None or month in months]
        found = [_read(_month_path(self.project, part), wanted) for part in parts]
        return _frame(pa.concat_tables(found)) if found else self.layout[list(wanted or self.layout)]

    @cached_property
    def layout(self) -> pd.DataFrame:
        """Its columns, with no rows."""
        return _frame(self._footers[0].schema.to_arrow_schema().empty_table())

    @property
    def size(self) -> int:
        return sum(footer.num_rows for footer in self._footers)

    def has_values(self, column: str) -> bool:
        at = self._footers[0].schema.names.index(column)
        groups = (footer.row_group(i) for footer in self._footers for i in range(footer.num_row_groups))
        return any(group.num_rows and group.column(at).statistics.num_values for group in groups)

    @cached_property
    def _footers(self) -> list[pq.FileMetaData]:
        paths = (_month_path(self.project, part) for part in self.months.values())
        return [pq.read_metadata(verified(path, REMEDY)) for path in paths]


@dataclass(frozen=True)
class Stored:
    """A version whose rows are still on disk."""

    schema: Schema
    tables: dict[str, StoredTable]
    counts: dict[str, RowCounts]

    @classmethod
    def open(cls, project: Project, version: str) -> "Stored":
        manifest = _manifest(project, version)
        return cls(
            Schema.from_json(manifest["schema"]),
            {
                name: StoredTable(project, version, name, months)
                for name, months in manifest["months"].items()
            },
            {name: RowCounts(**counts) for name, counts in manifest.get("counts", {}).items()},
        )


def store(project: Project, book: Book) -> str:
    """Keep the book and return its version. This does not make it the current one."""
    months = {name: _store_table(project, book, name) for name in book.tables}
    manifest: dict = {"schema": asdict(book.schema), "months": months}
    if book.counts:
        manifest["counts"] = {name: asdict(counts) for name, counts in book.counts.items()}
    version = digest(manifest)
    # Last, so that a version that can be found is whole.
    write_json(_folder(project) / "versions" / f"{version}.json", manifest)
    return version


def month_names(name: str, table: pd.DataFrame) -> dict[str, str]:
    """The name of each month's content, for a table in the book's order."""
    months = month_slices(table)
    names = side_by_side(lambda span: _content(_arrow(name, table.iloc[span])), months.values())
    return dict(zip(months, names, strict=True))


def load(project: Project, version: str, tables: Collection[str] | None = None) -> Book:
    """The book as `read_book` gave it. With `tables`, only those of them that it has are read."""
    stored = Stored.open(project, version)
    loaded = {name: table.read() for name, table in stored.tables.items() if tables is None or name in tables}
    return Book(loaded, stored.schema, stored.counts)


def row_counts(project: Project, version: str) -> dict[str, RowCounts]:
    """For each table, the rows that were read from the lender's files, and those dropped by reason."""
    stored = Stored.open(project, version)
    return {name: RowCounts(table.size) for name, table in stored.tables.items()} | stored.counts


def collect(project: Project, keep: set[str]) -> int:
    """Remove every other version and whatever only they used, and return the bytes freed. Hold the project's lock."""
    versions = _folder(project) / "versions"
    needed = {versions / f"{version}.json" for version in keep}
    try:
        months = {month for version in keep for month in _month_paths(project, version)}
    except Damaged as damage:
        say(f"Warning: {damage} Until then, every month of every stored book is kept.")
        months = set((_folder(project) / "months").glob("[!.]*"))
    needed |= months | {checksum_file(month) for month in months}
    freed = 0
    # Versions go first, so that none is left without its months.
    for path in [*versions.glob("*"), *(_folder(project) / "months").glob("*")]:
        if path not in needed:
            freed += path.stat().st_size
            path.unlink()
    return freed


def verify(project: Project, version: str) -> None:
    """Raise `Damaged` unless all of the version's files are as they were written."""
    for path in _month_paths(project, version):
        verified(path, REMEDY)


def _folder(project: Project) -> Path:
    return project.state / "book"


def _month_path(project: Project, part: str) -> Path:
    return _folder(project) / "months" / f"{part}.parquet"


def _month_paths(project: Project, version: str) -> list[Path]:
    tables = _manifest(project, version)["months"].values()
    return [_month_path(project, part) for months in tables for part in months.values()]


def _manifest(project: Project, version: str) -> dict:
    """A version is named after its manifest's content, so the name serves as the checksum."""
    path = verified(_folder(project) / "versions" / f"{version}.json", REMEDY)
    with suppress(Damaged):
        if digest(manifest := read_json(path)) == version:
            return manifest
    raise Damaged(path, "is damaged: it does not match its name", REMEDY)


def _columns(name: str, table: pd.DataFrame) -> list[str]:
    ours = [column for column in CONTRACTS[name].columns if column in table]
    return [*ours, *sorted(set(table.columns) - set(ours))]


def _store_table(project: Project, book: Book, name: str) -> dict[str, str]:
    table, names = book.tables[name], book.contents.get(name)
    if names is None:
        last = [] if book.schema.has_application_ids else ["application_id"]
        table = take(table, row_order(table[_columns(name, table)], last))
        names = month_names(name, table)
    months = month_slices(table)
    side_by_side(
        lambda month: _store_month(
            _month_path(project, names[month]), _arrow(name, table.iloc[months[month]])
        ),
        months,
    )
    return names


def _arrow(table: str, rows: pd.DataFrame) -> pa.Table:
    schema = pa.schema(
        {name: _STORED.get(rows[name].dtype.kind, pa.large_string()) for name in _columns(table, rows)}
    )
    return pa.table([pa.array(rows[field.name], field.type) for field in schema], schema=schema)


def _store_month(path: Path, rows: pa.Table) -> None:
    try:
        intact = _read(path).equals(rows)
    except Damaged:
        intact = False
    if not intact:
        # Looking for repeats among figures takes longer than compressing them.
        coded = [field.name for field in rows.schema if field.type != pa.float64()]
        with sealed(path) as partial:
            pq.write_table(rows, partial, compression="zstd", use_dictionary=coded, write_page_checksum=True)


def _content(rows: pa.Table) -> str:
    """A hash of the values, since Parquet's bytes change with the library that wrote them."""
    content = hashlib.sha256(
        json.dumps([len(rows), *((field.name, str(field.type)) for field in rows.schema)]).encode()
    )
    for chunks in rows.columns:
        column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        content.update(np.packbits(column.is_null().to_numpy(zero_copy_only=False)).tobytes())
        values = column.drop_null()
        if column.type == pa.large_string():
            lengths = pc.binary_length(values).to_numpy()
            content.update(lengths.tobytes())
            if size := int(lengths.sum()):
                content.update(pa.concat_arrays([values]).buffers()[2][:size])
        else:
            content.update(values.to_numpy().view(np.uint8).data)
    return content.hexdigest()[:32]


def _read(path: Path, columns: list[str] | None = None) -> pa.Table:
    try:
        # Parquet's own checksums cover its pages, and show damage from before a file was given ours.
        with pq.ParquetFile(verified(path, REMEDY), page_checksum_verification=True) as file:
            return file.read(columns)
    except (OSError, pa.ArrowException) as error:
        raise Damaged(path, f"is damaged ({error})", REMEDY) from None


def _frame(rows: pa.Table) -> pd.DataFrame:
    return rows.combine_chunks().to_pandas(types_mapper={pa.large_string(): pd.StringDtype("pyarrow")}.get)
