"""Accepted books, kept for good under the name of their content. A month that did not change is kept once."""

import hashlib
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from book.contracts import CONTRACTS
from book.errors import InputError
from book.files import atomic, digest, read_json, write_json
from book.ordering import month_slices, row_order, take
from book.project import Project
from book.tables import Book, RowCounts, Schema

_STORED = {"f": pa.float64(), "M": pa.timestamp("ns")}


def store(project: Project, book: Book) -> str:
    """Keep the book and return its version. This does not make it the current one."""
    months, columns = {}, {}
    for name, table in book.tables.items():
        columns[name] = _columns(name, table)
        last = [] if book.schema.has_application_ids else ["application_id"]
        months[name] = {
            month: _store_month(project, rows) for month, rows in _months(table[columns[name]], last)
        }
    manifest: dict = {"schema": asdict(book.schema), "months": months}
    if book.counts:
        manifest["counts"] = {name: asdict(counts) for name, counts in book.counts.items()}
    version = digest(manifest)
    # Last, so that a version that can be found is whole.
    write_json(_folder(project) / "versions" / f"{version}.json", manifest)
    return version


def load(project: Project, version: str, tables: Collection[str] | None = None) -> Book:
    """The book as `read_book` gave it. With `tables`, only those of them that it has are read."""
    with _intact(project, version):
        manifest = _manifest(project, version)
        loaded = {
            name: _frame(pa.concat_tables([_read(_month_path(project, part)) for part in months.values()]))
            for name, months in manifest["months"].items()
            if tables is None or name in tables
        }
    return Book(loaded, Schema.from_json(manifest["schema"]), _counts(manifest))


def row_counts(project: Project, version: str) -> dict[str, RowCounts]:
    """For each table, the rows that were read from the lender's files, and those dropped by reason."""
    with _intact(project, version):
        manifest = _manifest(project, version)
        stored = {
            name: RowCounts(
                sum(pq.read_metadata(_month_path(project, part)).num_rows for part in months.values())
            )
            for name, months in manifest["months"].items()
        }
    return stored | _counts(manifest)


def collect(project: Project, keep: set[str]) -> int:
    """Remove every other version and whatever only they used, and return the bytes freed. Hold the project's lock."""
    versions = _folder(project) / "versions"
    needed = {versions / f"{version}.json" for version in keep}
    for path in [path for path in needed if path.exists()]:
        for months in read_json(path)["months"].values():
            needed |= {_month_path(project, part) for part in months.values()}
    freed = 0
    # Versions go first, so that none is left without its months.
    for path in [*versions.glob("*"), *(_folder(project) / "months").glob("*")]:
        if path not in needed:
            freed += path.stat().st_size
            path.unlink()
    return freed


@contextmanager
def _intact(project: Project, version: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, json.JSONDecodeError) as error:
        raise InputError(
            f"Version {version} of the book is missing or damaged ({error}). Restore {_folder(project)} from a backup."
        ) from None


def _counts(manifest: dict) -> dict[str, RowCounts]:
    return {name: RowCounts(**counts) for name, counts in manifest.get("counts", {}).items()}


def _folder(project: Project) -> Path:
    return project.state / "book"


def _month_path(project: Project, part: str) -> Path:
    return _folder(project) / "months" / f"{part}.parquet"


def _manifest(project: Project, version: str) -> dict:
    manifest = read_json(_folder(project) / "versions" / f"{version}.json")
    if digest(manifest) != version:
        raise OSError("its list of months was changed")
    return manifest


def _columns(name: str, table: pd.DataFrame) -> list[str]:
    ours = [column for column in CONTRACTS[name].columns if column in table]
    return [*ours, *sorted(set(table.columns) - set(ours))]


def _months(table: pd.DataFrame, last: list[str]) -> Iterator[tuple[str, pa.Table]]:
    if "date" in table and not table["date"].is_monotonic_increasing:
        table = table.sort_values("date")
    schema = pa.schema({name: _STORED.get(table[name].dtype.kind, pa.large_string()) for name in table})
    for month, span in month_slices(table).items():
        rows = table.iloc[span]
        rows = take(rows, row_order(rows, last))
        yield month, pa.table([pa.array(rows[field.name], field.type) for field in schema], schema=schema)


def _store_month(project: Project, rows: pa.Table) -> str:
    name = _content(rows)
    path = _month_path(project, name)
    try:
        intact = _read(path).equals(rows)
    except (OSError, pa.ArrowException):
        intact = False
    if not intact:
        with atomic(path) as partial:
            pq.write_table(rows, partial, compression="zstd", write_page_checksum=True)
    return name


def _content(rows: pa.Table) -> str:
    """A hash of the values, since Parquet's bytes change with the library that wrote them."""
    content = hashlib.sha256(
        json.dumps([len(rows), *((field.name, str(field.type)) for field in rows.schema)]).encode()
    )
    for chunks in rows.columns:
        column = chunks.combine_chunks()
        content.update(np.packbits(column.is_null().to_numpy(zero_copy_only=False)).tobytes())
        values = column.drop_null()
        if column.type == pa.large_string():
            lengths = pc.binary_length(values).to_numpy()
            content.update(lengths.tobytes())
            if size := int(lengths.sum()):
                content.update(pa.concat_arrays([values]).buffers()[2][:size])
        else:
            content.update(values.to_numpy().tobytes())
    return content.hexdigest()[:32]


def _read(path: Path) -> pa.Table:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        return file.read()


def _frame(rows: pa.Table) -> pd.DataFrame:
    return rows.combine_chunks().to_pandas(types_mapper={pa.large_string(): pd.StringDtype("pyarrow")}.get)
