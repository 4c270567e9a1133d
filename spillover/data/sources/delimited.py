"""Delimited text, such as CSV and TSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from spillover.core.contracts import section_of
from spillover.data import limits
from spillover.data.findings import count
from spillover.data.sources.base import TOP_ROWS, CellBatch, Request, Source, check_width, reading, tidy
from spillover.data.sources.quotes import joined_rows

SEPARATORS = ",;\t|"
_UNQUOTED = "If the file never encloses cells in quotes, set `quotes = false` under {}."


def open_delimited(request: Request) -> Source:
    settings = request.settings
    with reading(request, (), "CSV"):
        with request.path.open(encoding=settings.encoding, newline="") as file:
            top = file.read(limits.ROW_BYTES // 4).removeprefix("\ufeff")
        lines = list(islice(io.StringIO(top, newline=""), max(TOP_ROWS, settings.header_row or 0) + 1))
        layouts = {
            separator: _rows(lines, separator, settings.quotes is not False)
            for separator in settings.separator or SEPARATORS
        }
    found = {
        separator: request.header_among([row for row, _ in rows])
        for separator, rows in layouts.items()
        if rows
    }
    if not found:
        raise request.refusal(
            "it is empty, or has no header. Export the table again, with a header and its rows."
        )
    separator = max(found, key=lambda separator: found[separator][0])
    headers, first = request.header_in([row for row, _ in layouts[separator]])
    lines_above = layouts[separator][first - 1][1] if first else 0
    check_width(request, len(headers))

    def batches(keep: Sequence[int]) -> Iterator[CellBatch]:
        with reading(request, (pa.ArrowInvalid,), "CSV"):
            if lines_above < len(lines):
                yield from _batches(request, headers, separator, lines_above, keep)

    return Source(request.name, headers, batches, separator)


def _rows(lines: list[str], separator: str, quotes: bool) -> list[tuple[list[str], int]]:
    """Each row, with the number of its last line."""
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    rows = []
    # The csv module stops at a very long cell. Only the header matters here, and Arrow reports the cell.
    with suppress(csv.Error):
        for row in reader:
            rows.append((row, reader.line_num))
    return rows


def _batches(
    request: Request, headers: list[str], separator: str, skip: int, keep: Sequence[int]
) -> Iterator[CellBatch]:
    uneven: list[arrow_csv.InvalidRow] = []
    skipped: list[int] = []

    def on_uneven(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f' \t\x1a"{separator}'):
            uneven.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    names = [str(i) for i in range(len(headers))]
    following, last = skip + 1, None
    quotes, unquoted = request.settings.quotes, _UNQUOTED.format(section_of(request.table))
    try:
        for batch in arrow_csv.open_csv(
            # Given a path, Arrow would unpack it by its ending.
            pa.input_stream(request.path, compression=None),
            arrow_csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                encoding=request.settings.encoding,
                block_size=limits.ROW_BYTES,
                # With threads, Arrow cannot number an uneven row.
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char=quotes is not False and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ):
            if len(batch):
                rows = np.arange(following, following + len(batch) + len(skipped), dtype=np.int32)
                rows = rows[~np.isin(rows, skipped)][: len(batch)]
                following, last = int(rows[-1]) + 1, batch.columns[-1][-1].as_py()
                if quotes is None and (joined := joined_rows(batch.columns, separator)):
                    raise request.refusal(
                        f"row {rows[joined[0]]} opens a quote that is never closed in that row, which would hide the "
                        f"next {count(joined[1])} in one cell. Remove the quote. {unquoted} "
                        "If the cell truly spans these lines, set `quotes = true`."
                    )
                yield tidy(request, headers, batch.columns, rows, keep)
    except pa.ArrowInvalid as error:
        if uneven:
            raise request.refusal(_uneven(uneven[0], unquoted)) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        if "straddl" in str(error):
            raise request.refusal(
                f"a row after row {following - 1} is over the limit of {limits.ROW_BYTES // 2**20} MiB. "
                f"Look there for a quote that is never closed. {unquoted}"
            ) from None
        raise
    if last and quotes is not False and _ends_inside_quotes(request, separator, last):
        raise request.refusal(
            f"row {following - 1} opens a quote that is never closed, so the file may be cut short. "
            f"Close the quote, or export the file again. {unquoted}"
        )


def _uneven(row: arrow_csv.InvalidRow, unquoted: str) -> str:
    cause = (
        "The file may be cut short, or this may be a note or a total: export it again, or remove the row."
        if row.actual_columns < row.expected_columns
        else "Put quotes around cells that hold the separator, or set `separator` or `header_row`."
    )
    if row.actual_columns < row.expected_columns:
        cause += " If every export has such rows, a `query` can leave them out: see docs/data/sources.md."
    if "\n" in row.text.strip() or row.text.count('"') % 2:
        cause += f" Look also for a quote that is never closed. {unquoted}"
    widths = f"{count(row.actual_columns, 'cell')}, and the header has {row.expected_columns}"
    return f"row {row.number} has {widths}: {row.text[:80]!r}. {cause}"


def _ends_inside_quotes(request: Request, separator: str, last_cell: str) -> bool:
    """Arrow takes the end of the file for a closing quote."""
    escaped = last_cell.replace('"', '""')
    encoding = request.settings.encoding
    ending = f'{separator}"{escaped}'.encode(encoding).removeprefix("".encode(encoding))
    with request.path.open("rb") as file:
        file.seek(max(0, request.path.stat().st_size - len(ending)))
        return file.read() == ending
