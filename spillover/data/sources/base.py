"""One of the lender's files as batches of cells, whatever its format."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import section_of, squashed
from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings
from spillover.data import limits
from spillover.data.parsing.text import is_missing, is_text, matches

# How far down a header may be without `header_row`.
TOP_ROWS = 50
_FIGURE = re.compile(r"[-+$(]?[\d.,/ -]+[%)]?")


class NoHeader(InputError):
    """A file begins with a row of data, of `width` cells."""

    def __init__(self, message: str, width: int = 0) -> None:
        super().__init__(message)
        self.width = width


@dataclass(frozen=True)
class CellBatch:
    # By the column's position in the header.
    cells: dict[int, pa.Array]
    # As a spreadsheet would number them.
    rows: np.ndarray


@dataclass(frozen=True)
class Source:
    name: str
    headers: list[str]
    # Takes the positions of the columns to read.
    batches: Callable[[Sequence[int]], Iterator[CellBatch]]
    separator: str = ""
    # Rows times columns, if the format tells before reading.
    size: int = 0


@dataclass(frozen=True)
class Request:
    path: Path
    # What messages call the file.
    name: str
    table: str
    settings: TableSettings
    # Headers that this table is known to have, squashed. They tell the header from a title above it.
    expected: Collection[str]
    # Where an archive is unpacked. By default it is the system's temporary folder.
    scratch: Path | None = None

    def refusal(self, cause: str, setting: str = "") -> InputError:
        advice = f" Set {setting} under {section_of(self.table)}." if setting else ""
        return InputError(f"{self.name}: {cause}{advice}")

    def header_among(self, rows: Sequence[Sequence[str]]) -> tuple[tuple[int, int], int]:
        """How much like this table's header the likeliest of a file's first rows is, and which row that is."""
        if not any(cell.strip() for row in rows for cell in row):
            raise self.refusal("it is empty. Export the table again, with a header and its rows.")
        wanted = self.settings.header_row
        if wanted and wanted > len(rows):
            raise self.refusal(f"it has no row {wanted}.", "`header_row` to the row of the column names")
        names = [[cell for cell in row[: limits.COLUMNS + 1] if cell.strip()] for row in rows]
        expected = {*self.expected, *map(squashed, self.settings.column_names)}
        hits = [len({squashed(cell[:200]) for cell in row} & expected) for row in names]
        widest = max(map(len, names))
        # A title has few cells, and a row of data has figures.
        fits = [
            2 * len(row) > widest and 2 * sum(bool(_FIGURE.fullmatch(c)) for c in row) < len(row)
            for row in names
        ]
        best = (
            wanted - 1
            if wanted
            else max(range(len(rows)), key=lambda i: (fits[i] or hits[i] > 1, hits[i], -i))
        )
        return (hits[best], len(names[best])), best

    def header_in(self, rows: Sequence[Sequence[str]]) -> tuple[list[str], int]:
        """The names of the columns, and the index of the first of these rows that is data."""
        (hits, _), best = self.header_among(rows)
        given, width = list(self.settings.column_names), len(rows[best])
        if self.settings.header_row or hits > 1 or not (len(given) == width or _is_like_the_rest(rows, best)):
            return list(rows[best]), best + 1
        if not given:
            refusal = self.refusal(
                f"it has no header: row {best + 1} looks like data ({', '.join(rows[best])[:80]!r}).",
                f'`column_names = ["...", "..."]`, with a name for each of its {width} columns in order, '
                f"or, if that row is the header, `header_row = {best + 1}`",
            )
            raise NoHeader(str(refusal), width)
        if len(given) != width:
            raise self.refusal(
                f"it has {width} columns, and `column_names` has {len(given)}.", "a name for each, in order,"
            )
        return given, next(i for i, row in enumerate(rows) if len(row) == width)


def _is_like_the_rest(rows: Sequence[Sequence[str]], at: int) -> bool:
    """Whether a row has figures where the others have, or else codes of the same form, as no header does."""
    row = [cell.strip()[:200] for cell in rows[at]]
    # Pandas and R number the columns that have no names.
    if row in ([str(i + first) for i in range(len(row))] for first in (0, 1)):
        return False
    figures, codes = [], []
    others = [other for other in (*rows[:at], *rows[at + 1 :]) if len(other) == len(row)]
    for cell, *column in zip(row, *others, strict=True):
        filled = [other.strip()[:200] for other in column if not is_missing(other)]
        if filled and not is_missing(cell):
            if all(map(_FIGURE.fullmatch, filled)):
                figures.append(bool(_FIGURE.fullmatch(cell)))
            elif all(re.search(r"\d", other) for other in filled):
                codes.append(re.sub(r"\d+", "0", cell) in {re.sub(r"\d+", "0", other) for other in filled})
    return all(figures or codes or [False])


def is_hidden(path: PurePath) -> bool:
    """Office leaves lock files beside an open workbook, and macOS a `._` file beside each that it packs."""
    return path.name.startswith((".", "~$"))


def shown(path: Path, root: Path) -> str:
    return os.path.relpath(path, root) if path.is_relative_to(root) else str(path)


@contextmanager
def reading(request: Request, errors: tuple[type[Exception], ...], what: str) -> Iterator[None]:
    """Turn a library's complaint about the file into the user's to mend."""
    try:
        yield
    except UnicodeError:
        raise request.refusal(
            f"it is not {request.settings.encoding} text. Save it as CSV UTF-8, or name its encoding.",
            '`encoding = "cp1252"` (Excel in Western Europe and the Americas), "utf-16" or another',
        ) from None
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise request.refusal(
            f"it cannot be opened ({error.strerror or error}). Check the path and its rights."
        ) from None
    except errors as error:
        raise request.refusal(
            f"it cannot be read as {what}: it may be cut short or damaged ({str(error)[:200]}). Export it again."
        ) from None


def tidy(
    request: Request, headers: list[str], cells: list[pa.Array], rows: np.ndarray, keep: Sequence[int]
) -> CellBatch:
    """The wanted columns, without empty rows or the header again where exports were joined."""
    empty, repeated = np.arange(len(rows)), np.arange(len(rows))
    for header, column in zip(headers, cells, strict=True):
        if len(empty):
            some = column.take(empty)
            empty = empty[~matches(some, r"\S") if is_text(some) else some.is_null().to_numpy(False)]
        if len(repeated) and header:
            same = (
                pc.equal(pc.utf8_ltrim(column.take(repeated), "\ufeff"), header) if is_text(column) else None
            )
            repeated = repeated[:0] if same is None else repeated[same.fill_null(False).to_numpy(False)]
    batch = CellBatch({i: cells[i] for i in keep}, rows)
    if len(empty) or len(repeated):
        stays = np.delete(np.arange(len(rows)), np.union1d(empty, repeated))
        batch = CellBatch({i: cells[i].take(stays) for i in keep}, rows[stays])
    return within_limits(request, headers, batch)


def within_limits(request: Request, headers: list[str], batch: CellBatch) -> CellBatch:
    for i, column in batch.cells.items():
        if is_text(column) and (pc.max(lengths := pc.binary_length(column)).as_py() or 0) > limits.CELL_BYTES:
            row = batch.rows[pc.index(pc.greater(lengths, limits.CELL_BYTES), True).as_py()]
            raise request.refusal(
                f"row {row}, column `{headers[i]}`, is over the limit of {limits.CELL_BYTES:,} bytes for a cell. "
                "Look there for a quote that is never closed, or list the column in `ignore`."
            )
    return batch


def check_width(request: Request, width: int) -> None:
    if width > limits.COLUMNS:
        raise request.refusal(f"{width:,} columns is over the limit of {limits.COLUMNS:,}. Export fewer.")
