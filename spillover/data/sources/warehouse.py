"""A query on a database that SQLAlchemy can reach."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.feather as feather
import sqlalchemy
from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError

from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings
from spillover.data.sources.credentials import SECRET_NAME, environment_secrets, without
from spillover.data.sources.listing import SourceFile
from spillover.data.sources.results import BATCH_CELLS, check_headers, check_size, write_result

# Where sqlglot's name for a database is not SQLAlchemy's.
DIALECTS = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql"}
READS = (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN, TokenType.FROM, TokenType.TABLE)
WRITES = (TokenType.INSERT, TokenType.UPDATE, TokenType.DELETE, TokenType.MERGE, TokenType.INTO)


def warehouse_result(root: Path, settings: TableSettings, scratch: Path) -> SourceFile:
    """It has no stamp, since only running the query shows whether its rows changed."""

    @cache
    def fetch() -> Path:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        headers, pieces = _run(settings, _url(root, settings), folder)
        return _joined(settings.source, headers, pieces, folder / "result.parquet")

    return SourceFile(settings.source, fetch)


def _url(root: Path, settings: TableSettings) -> sqlalchemy.URL:
    try:
        url = sqlalchemy.make_url(os.environ.get(settings.url_env, "").strip())
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    # A bare @ in a password would send the rest of it out as the name of a host.
    if url is None or "@" in f"{url.host}{url.database}{list(url.query)}":
        fault = "is not a database's URL" if os.environ.get(settings.url_env) else "is not set"
        raise InputError(
            f"{settings.source}: the environment variable {settings.url_env} {fault}. Set it as in "
            "postgresql://USER:PASSWORD@HOST/DATABASE, with any @ in the password written as %40."
        )
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        # SQLite would create a file that is not there.
        return url.set(
            database=(root / url.database).absolute().as_uri(), query={"mode": "ro", "uri": "true"}
        )
    return url


def _select(settings: TableSettings, backend: str) -> str:
    """The query without its closing semicolon. Not every database has read-only transactions, so it is checked too."""
    dialect = Dialect.get(DIALECTS.get(backend, backend)) or Dialect
    try:
        tokens = dialect().tokenize(settings.query)
    except TokenError:
        raise InputError(f"{settings.source} has a quote or a comment that is never closed.") from None
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    kinds = [token.token_type for token in tokens]
    if not kinds or kinds[0] not in READS or {TokenType.SEMICOLON, *WRITES} & set(kinds):
        raise InputError(
            f"{settings.source} must be one SELECT statement that changes nothing. "
            "Put quotes around a column that is named like a command, such as `update`."
        )
    return settings.query[: tokens[-1].end + 1]


def _run(settings: TableSettings, url: sqlalchemy.URL, folder: Path) -> tuple[list[str], list[Path]]:
    """The headers, and a file for each batch of rows."""
    query, cells, stored = _select(settings, url.get_backend_name()), 0, 0
    pieces: list[Path] = []
    try:
        # The transaction is never committed. With no parameters, `%` and `:` in the query are only text.
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            connection.execution_options(postgresql_readonly=True, stream_results=True, no_parameters=True)
            result = connection.exec_driver_sql(query)
            check_headers(settings.source, headers := list(result.keys()))
            for rows in result.partitions(BATCH_CELLS // len(headers)):
                pieces.append(piece := folder / f"{len(pieces)}.arrow")
                feather.write_feather(pa.table(list(map(_cells, zip(*rows, strict=True))), headers), piece)
                cells, stored = cells + len(rows) * len(headers), stored + piece.stat().st_size
                check_size(settings.source, cells, stored)
    except InputError:
        raise
    except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
        raise InputError(
            f"{settings.source}: the driver for the database of {settings.url_env} is not installed ({error}). "
            "Install SQLAlchemy's driver for it, which for PostgreSQL is `psycopg[binary]`."
        ) from None
    # Drivers raise errors of their own too, and any of them may quote the URL.
    except Exception as error:
        cause = without(_secrets(url), str(getattr(error, "orig", None) or error))
        raise InputError(f"{settings.source} failed on the database of {settings.url_env}: {cause}") from None
    return headers, pieces


def _secrets(url: sqlalchemy.URL) -> list[str]:
    options = [(key, value) for key, values in url.normalized_query.items() for value in values]
    # ODBC has all of its settings in one option.
    options += [part.partition("=")[::2] for _, value in options for part in value.split(";")]
    named = [value.strip("{}") for key, value in options if SECRET_NAME.search(key)]
    return [url.password or "", *named, *environment_secrets()]


def _cells(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    # Arrow would cut a timestamp that follows a date down to its day.
    if kinds <= {int, float} or (len(kinds) == 1 and kinds <= {str, bool, Decimal, date, datetime}):
        # Left for text are such values as a decimal NaN and an integer of over 64 bits.
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(values)
    text = [v if v is None else v.hex() if isinstance(v, bytes | memoryview) else str(v) for v in values]
    return pa.array(text, pa.string())


def _joined(name: str, headers: list[str], pieces: list[Path], path: Path) -> Path:
    """Drivers give values and no types, so a column's type is known only once its last value has come."""
    found: dict[str, dict[pa.DataType, None]] = {header: {} for header in headers}
    for piece in pieces:
        with pa.ipc.open_file(piece) as file:
            for field in file.schema:
                found[field.name][field.type] = None
    schema = pa.schema({header: _common(list(types)) for header, types in found.items()})

    def batches() -> Iterator[pa.RecordBatch]:
        for piece in pieces:
            yield from feather.read_table(piece).cast(schema, safe=False).combine_chunks().to_batches()
            piece.unlink()

    return write_result(name, schema, batches(), path)


def _common(types: list[pa.DataType]) -> pa.DataType:
    if filled := [pa.schema({"": kind}) for kind in types if kind != pa.null()]:
        with suppress(pa.ArrowException):
            return pa.unify_schemas(filled, promote_options="permissive").types[0]
    return pa.string()
