"""The receipt says which files were last read and what became of them, so that unchanged ones are not read again.

It is only a cache. Without it, or if any of it is damaged, the files are read and give the same book.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter

from spillover import core, data
from spillover.core.checksums import checksum_file, sealed, seems_intact, verified
from spillover.core.errors import Damaged
from spillover.core.files import checksum, digest
from spillover.core.project import Project
from spillover.data.findings import KeptFinding
from spillover.data.incremental.blocks import Block
from spillover.data.reading.tables import Conventions
from spillover.data.storage import months as month_files
from spillover.data.storage.tables import month_path
from spillover.data.versions import book_folder, months_folder


@dataclass(frozen=True)
class FileRecord:
    # As `SourceFile.stamp`.
    stamp: str
    checksum: str
    # Those in which it has rows.
    months: list[str]


@dataclass(frozen=True)
class TableReceipt:
    # Names the settings by which the files were read.
    settings: str
    files: dict[str, FileRecord]
    conventions: Conventions
    # Those about the files' cells. Each block has those about its rows.
    findings: list[KeptFinding]
    blocks: list[Block]


@dataclass(frozen=True)
class Receipt:
    tables: dict[str, TableReceipt] = field(default_factory=dict)
    # Names the file of `Numbering.ids`.
    ids: str = ""
    # The findings of the last search for columns that give the outcome away, and what names the columns.
    leaks: tuple[str, list[KeptFinding]] | None = None


def load(project: Project) -> tuple[Receipt, pa.Array | None]:
    """Also gives the ids to which its numbers refer. A table that has lost any file is left out."""
    try:
        receipt = _adapter().validate_json(verified(_path(project)).read_bytes())
        ids = month_files.read(index_path(project, receipt.ids))["id"].combine_chunks()
    except (Damaged, FileNotFoundError, ValueError):
        return Receipt(), None

    def is_whole(block: Block) -> bool:
        months = [month_path(months_folder(project), month.content) for month in block.months.values()]
        return (
            all(map(seems_intact, [*months, index_path(project, block.index)])) if months else not block.size
        )

    tables = {name: table for name, table in receipt.tables.items() if all(map(is_whole, table.blocks))}
    return Receipt(tables, receipt.ids, receipt.leaks), ids


def save(project: Project, receipt: Receipt, pending: Mapping[str, pa.Table | Path]) -> None:
    """`pending` has the indexes and ids that are not stored yet. Hold the project's lock."""
    for name, rows in pending.items():
        month_files.put(index_path(project, name), rows)
    with sealed(_path(project)) as partial:
        partial.write_bytes(_adapter().dump_json(receipt))


def collect(project: Project) -> None:
    """Remove what only earlier receipts used. Hold the project's lock."""
    receipt, _ = load(project)
    names = [receipt.ids, *(block.index for table in receipt.tables.values() for block in table.blocks)]
    needed = {_path(project), *(index_path(project, name) for name in names)} if receipt.tables else set()
    for path in set(_folder(project).glob("*")) - needed - set(map(checksum_file, needed)):
        path.unlink()


def index_path(project: Project, name: str) -> Path:
    return _folder(project) / f"{name}.parquet"


def _folder(project: Project) -> Path:
    return book_folder(project) / "receipt"


def _path(project: Project) -> Path:
    return _folder(project) / f"{_code()}.json"


@cache
def _code() -> str:
    """Names the code that reads files, since any other might read the same files differently."""
    sources = sorted(path for package in (core, data) for path in Path(package.__path__[0]).rglob("*.py"))
    return digest([pa.__version__, pd.__version__, *map(checksum, sources)])


@cache
def _adapter() -> TypeAdapter[Receipt]:
    return TypeAdapter(Receipt)
