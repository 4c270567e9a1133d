"""What `erase` leaves alone, and can tell still names the party."""

import mmap
import re
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.core.pseudonyms import Pseudonyms, alone, stands_out
from spillover.data import versions
from spillover.data.pseudonymising import changed_columns
from spillover.data.storage import lineage
from spillover.flows.erasure.files import own_folders, walk
from spillover.flows.erasure.party import Party

ELSEWHERE = [
    "backups and copies of this folder",
    "exports and scored files kept elsewhere",
    "the systems that call the endpoint, and the logs of proxies",
]
ON_SERVERS = {
    "postgres": "PostgreSQL's write-ahead log, replicas and backups",
    "redis": "Redis's dump and append-only files, until it next writes them whole",
    "mlflow": "backups of the MLflow server",
}


def delivered_files(project: Project) -> set[Path]:
    """The lender's files from which the current book was read."""
    book = Ledger(project).state().book
    sources = lineage.load(project, book).values() if book else []
    return {(project.root / name).resolve() for source in sources for name in source["files"]}


def sources(project: Project, party: Party) -> dict[str, str]:
    """By table, the path or the query that named the party when it was last read."""
    if not (book := Ledger(project).state().book):
        return {}
    tables, given = versions.open_book(project, book).as_delivered.tables, project.settings.tables.given
    return {
        name: given[name].source
        for name, table in tables.items()
        if name in given and any(table.place(month) in party.months for month in table.months)
    }


def your_files(project: Project, names: Pseudonyms) -> list[Path]:
    """The other files in the project's folder that have one of the ids, as plain text or in Parquet."""
    own = own_folders(project)

    def skip(path: Path) -> bool:
        return path in own or path.name.startswith(".") or (path / "pyvenv.cfg").exists()

    return [path for path in walk(project.root, skip) if _has(path, names)]


def beyond_reach(project: Project) -> list[str]:
    services = project.settings.services
    return [*ELSEWHERE, *(place for service, place in ON_SERVERS.items() if getattr(services, service))]


def _has(path: Path, names: Pseudonyms) -> bool:
    # An empty file cannot be mapped.
    with suppress(OSError, ValueError, pa.ArrowException):
        if path.suffix == ".parquet":
            batches = (pa.table(batch) for batch in pq.ParquetFile(path).iter_batches())
            # A copy, since another table's cell is no proof that the book knows the party.
            probe = Pseudonyms(names.names)
            return any(changed_columns(rows, probe, rows.column_names) for rows in batches)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(_has_id(content, name) for name in names.names)
    return False


def _has_id(content: mmap.mmap, name: str) -> bool:
    """One that could be part of a number or a date counts only as a whole cell."""
    wanted = name.encode()
    pattern = alone([name]) if stands_out(name) else re.compile(rf'[\n,;\t|"]{re.escape(name)}[\r\n,;\t|"]')
    at = content.find(wanted, 0)
    while at >= 0:
        if pattern.search(content[max(at - 2, 0) : at + len(wanted) + 2].decode(errors="replace")):
            return True
        at = content.find(wanted, at + 1)
    return False
