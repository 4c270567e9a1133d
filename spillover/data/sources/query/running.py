"""Runs a query on copies of its files, and streams its rows to a Parquet file."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from spillover.core.contracts import column_name, contract_of, squashed
from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings
from spillover.data.parsing.text import is_text
from spillover.data.sources.base import CellBatch, Request, Source, within_limits
from spillover.data.sources.formats import UNPACKERS, format_of, open_source
from spillover.data.sources.listing import SourceFile, matching_files
from spillover.data.sources.parquet import SEPARATOR
from spillover.data.sources.query.copies import Copy
from spillover.data.sources.query.statement import (
    CSV_READERS,
    TYPING,
    Node,
    Read,
    Statement,
    connect,
    listed,
    parquet_scan,
    parse,
    spell,
)
from spillover.data.sources.query.uses import Uses
from spillover.data.sources.query.views import Views
from spillover.data.sources.results import BATCH_CELLS, check_headers, write_result

# Past this, DuckDB's joins, groups and sorts go through the disk.
MEMORY_LIMIT = "1GiB"


def query_result(root: Path, table: str, settings: TableSettings, scratch: Path) -> SourceFile:
    statement = Statement(settings)
    files = [
        [file for p in read.patterns for file in _files(root, p, settings, scratch)]
        for read in statement.reads
    ]

    @cache
    def fetch() -> Path:
        folder = Path(tempfile.mkdtemp(dir=scratch)).absolute()
        with connect() as database, tempfile.TemporaryDirectory(dir=folder) as work:
            try:
                return _Run(database, table, settings, Path(work)).to(folder / "result.parquet", files)
            # An error that comes with a later batch of rows comes through Arrow.
            except (duckdb.Error, OSError, pa.ArrowException) as error:
                raise _refusal(settings, error) from None

    stamps = [(file.name, file.stamp) for some in files for file in some]
    known = statement.repeatable and all(stamp for _, stamp in stamps)
    described = json.dumps([duckdb.__version__, settings.model_dump(mode="json"), stamps])
    return SourceFile(settings.source, fetch, hashlib.sha256(described.encode()).hexdigest() if known else "")


def _files(root: Path, pattern: str, settings: TableSettings, scratch: Path) -> list[SourceFile]:
    if files := matching_files(root, pattern, scratch):
        return files
    raise InputError(
        f"No file matches '{pattern}' in {settings.source}. Name a file or a glob in quotes, relative to {root}. "
        "For a table of a database, set `url_env`."
    )


def _refusal(settings: TableSettings, error: Exception) -> InputError:
    # What follows is the query as it was rewritten, or DuckDB's advice on settings that the lender cannot change.
    cause = re.split(
        r"\n\s*(?:LINE \d+:|Candidate functions|Possible [Ss]olutions?:|Please try)", str(error)
    )[0]
    cause, advice = " ".join(cause.split())[:500], ""
    if "extension" in cause:
        advice = " Spillover installs and loads no extension."
    elif "Out of Memory" in cause:
        advice = f" A query may use {MEMORY_LIMIT}. Select fewer columns before it joins or sorts."
    elif re.search("Binder Error.*(VARCHAR|BIGINT|DOUBLE|DATE)", cause):
        advice = (
            " Codes are text, which x::DOUBLE makes a number. x::VARCHAR keeps any column as it is written."
        )
    return InputError(f"{settings.source} failed: {cause.rstrip('.')}.{advice}")


class _Run:
    def __init__(
        self, database: duckdb.DuckDBPyConnection, table: str, settings: TableSettings, work: Path
    ) -> None:
        self.database, self.table, self.settings, self.work = database, table, settings, work
        # Its own, since it is rewritten.
        self.statement = Statement(settings)
        self.uses = Uses(self.statement.tree)
        self.ours = set(map(squashed, (*contract_of(table).columns, *settings.columns.values())))

    def to(self, path: Path, files: list[list[SourceFile]]) -> Path:
        for key, value in {
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(self.work / "spill"),
            "TimeZone": self.settings.timezone or "UTC",
            "enable_progress_bar": "false",
        }.items():
            self.database.execute(f"SET {key} = ?", [value])
        copies: dict[str, Copy] = {}
        views: dict[str, str] = {}
        for read, some in zip(self.statement.reads, files, strict=True):
            if read.function and (read.function not in CSV_READERS or read.options & TYPING):
                self._point(read.node, [self._unpacked(self._request(file)) for file in some])
                continue
            # A file that the query names twice is read once.
            if (key := repr(read.node if read.options else read.patterns)) not in views:
                view = views[key] = f"files {len(views)}"
                if made := self._load(view, read, [self._request(file) for file in some]):
                    copies[view] = made
            self._replace(read, views[key])
        typed = Views(self.table, self.settings, self.uses, list(copies.values()))
        for view, made in copies.items():
            self.database.execute(f'CREATE VIEW "{view}" AS {typed.select(made)}')
        query = spell(self.database, self.statement.tree)
        headers = [row[0] for row in self.database.execute(f"DESCRIBE {query}").fetchall()]
        check_headers(self.settings.source, headers)
        rows = self.database.execute(query).to_arrow_reader(BATCH_CELLS // len(headers))
        # Cells that stayed text are read as their files would be, where semicolons make `1.200` doubtful.
        noted = {SEPARATOR: ";"} if any(";" in made.separators for made in copies.values()) else {}
        return write_result(self.settings.source, rows.schema.with_metadata(noted), rows, path)

    def _request(self, file: SourceFile) -> Request:
        expected = self.ours | set(map(squashed, self.uses.mentioned))
        return Request(file.fetch().absolute(), file.name, self.table, self.settings, expected, self.work)

    def _unpacked(self, request: Request) -> Path:
        unpack = UNPACKERS.get(format_of(request))
        return unpack(request, Path(tempfile.mkdtemp(dir=self.work))) if unpack else request.path

    def _load(self, view: str, read: Read, requests: list[Request]) -> Copy | None:
        """Parquet has types of its own, and needs no copy."""
        in_place = all(format_of(request) == "parquet" for request in requests)
        made, layouts = Copy(self.table, self.settings, Path(tempfile.mkdtemp(dir=self.work))), {}
        for request in requests:
            source = self._read_csv(read, request) if read.options else open_source(request)
            layouts[source.name] = _positions(source.headers, self.uses.mentioned)
            if not in_place:
                made.add(source, layouts[source.name])
        self._check_alike(layouts)
        if in_place:
            self.database.execute(f'CREATE VIEW "{view}" AS FROM {parquet_scan(r.path for r in requests)}')
            return None
        made.flush()
        return made

    def _check_alike(self, layouts: dict[str, dict[str, int]]) -> None:
        """A file without the column of default dates would pass for a file of good loans."""
        names = set().union(*layouts.values())
        ours = self.uses.linked(name for name in names | self.uses.aliases if squashed(name) in self.ours)
        for file, named in layouts.items():
            if lacking := sorted(names & ours - set(named)):
                raise InputError(
                    f"{file} has no column `{lacking[0]}`, which the other files of its glob have. "
                    "Add it, even if blank."
                )

    def _read_csv(self, read: Read, request: Request) -> Source:
        """DuckDB splits the file by the query's options, and the cells are then typed like any others."""
        tree = parse(self.database, "FROM read_csv('', all_varchar = true)")
        node = tree["statements"][0]["node"]["from_table"]
        node["function"]["children"] += read.node["function"]["children"][1:]
        self._point(node, [self._unpacked(request)])
        rows = self.database.execute(spell(self.database, tree)).to_arrow_reader(50_000)

        def batches(keep: Sequence[int]) -> Iterator[CellBatch]:
            done = 0
            for batch in rows:
                numbers = np.arange(len(batch), dtype=np.int32) + done + 1
                cells = {i: batch[i].cast(pa.large_string()) if is_text(batch[i]) else batch[i] for i in keep}
                yield within_limits(request, rows.schema.names, CellBatch(cells, numbers))
                done += len(batch)

        # The separator is not known, so the one that makes most numbers doubtful is assumed.
        return Source(request.name, rows.schema.names, batches, ";")

    def _point(self, call: Node, paths: list[Path]) -> None:
        """Left to DuckDB, a name would be looked for in the working directory."""
        names = parse(self.database, f"SELECT {listed(paths)}")
        call["function"]["children"][0] = names["statements"][0]["node"]["select_list"][0]

    def _replace(self, read: Read, view: str) -> None:
        table = parse(self.database, f'FROM "{view}"')["statements"][0]["node"]["from_table"]
        alias = read.node["alias"] or read.function or Path(read.patterns[0]).name.partition(".")[0]
        kept = {key: read.node[key] for key in ("sample", "column_name_alias")}
        read.node.clear()
        read.node.update(table, alias=alias, **kept)


def _positions(headers: list[str], mentioned: set[str]) -> dict[str, int]:
    """Renames blank and repeated headers. A column with none, such as pandas' index, is read only if asked for."""
    positions: dict[str, int] = {}
    for position, header in enumerate(headers):
        blank = not header.strip()
        if blank or column_name(header) in positions:
            headers[position] = f"column{position}"
        if not blank or headers[position] in mentioned:
            positions[column_name(headers[position])] = position
    return positions
