"""Excel workbooks: xlsx through calamine, and xls through xlrd, which also shows the cells that hold errors."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from spillover.data import limits
from spillover.data.sources.base import TOP_ROWS, CellBatch, Request, Source, check_width, reading, tidy
from spillover.data.sources.sheet_errors import column_number, error_cells

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def open_xlsx(request: Request) -> Source:
    from python_calamine import CalamineError, CalamineWorkbook

    with reading(request, (CalamineError, zipfile.BadZipFile, zlib.error, EOFError), "an Excel workbook"):
        _check_size(request)
        # Given a path, calamine would go by its ending.
        with request.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in _wanted(request, workbook.sheet_names)
            }
    return _table_among(request, sheets, lambda sheet: error_cells(request.path, sheet))


def open_xls(request: Request) -> Source:
    import xlrd
    from xlrd.compdoc import CompDocError

    def value(cell: xlrd.sheet.Cell) -> Any:
        match cell.ctype:
            case xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code[cell.value]
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
            case xlrd.XL_CELL_DATE:
                moment = xlrd.xldate_as_datetime(cell.value, workbook.datemode)
                return moment.date() if cell.value.is_integer() else moment
        return cell.value

    damaged = (xlrd.XLRDError, CompDocError, struct.error, LookupError, AssertionError, OverflowError)
    with (
        reading(request, damaged, "an Excel workbook with no password"),
        xlrd.open_workbook(request.path, logfile=io.StringIO(), on_demand=True) as workbook,
    ):
        sheets = {
            name: [list(map(value, row)) for row in workbook.sheet_by_name(name).get_rows()]
            for name in _wanted(request, workbook.sheet_names())
        }
    return _table_among(request, sheets, lambda sheet: ())


def _wanted(request: Request, names: list[str]) -> list[str]:
    sheet = request.settings.sheet
    if sheet and sheet not in names:
        raise request.refusal(f"it has no sheet `{sheet}`.", f"`sheet` to one of {names}")
    return [sheet] if sheet else names


def _table_among(
    request: Request,
    sheets: dict[str, list[list[Any]]],
    errors_in: Callable[[str], Iterable[tuple[int, int, str]]],
) -> Source:
    settings = request.settings
    top = max(TOP_ROWS, settings.header_row or 0)
    tops = {
        name: [[_text(cell, ".") or "" for cell in row] for row in rows[:top]]
        for name, rows in sheets.items()
    }
    tall = {name: rows for name, rows in tops.items() if len(rows) >= (settings.header_row or 1)} or tops
    found = {name: request.header_among(rows) for name, rows in tall.items()}
    # Sheets of notes are passed over, but two sheets of the table would lose rows.
    marks = {name: (hits, width > 1) for name, ((hits, width), _) in found.items()}
    likeliest = [name for name in marks if marks[name] == max(marks.values())]
    if len(likeliest) > 1:
        raise request.refusal("several sheets could be the table.", f"`sheet` to one of {likeliest}")
    headers, first = request.header_in(tops[likeliest[0]])
    index, body = first - 1, sheets[likeliest[0]][first:]
    check_width(request, len(headers))
    with reading(request, (KeyError, ValueError, ParseError), "an Excel workbook"):
        for row, column, error in errors_in(likeliest[0]):
            if row > index and column < len(headers):
                # Calamine leaves out last rows that hold only uncalculated formulas.
                body += [[""] * len(headers) for _ in range(row - index - len(body))]
                body[row - index - 1][column] = error

    def batches(keep: Sequence[int]) -> Iterator[CellBatch]:
        if body:
            cells = [_column(column, settings.decimal or ".") for column in zip(*body, strict=True)]
            yield tidy(request, headers, cells, np.arange(len(body), dtype=np.int32) + index + 2, keep)

    return Source(request.name, headers, batches)


def _check_size(request: Request) -> None:
    """The reader unpacks each sheet into one rectangle, which a far cell in a small file makes enormous."""
    with zipfile.ZipFile(request.path) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise request.refusal(
                f"unpacked, it is over the limit of {limits.WORKBOOK_BYTES // 2**30} GiB. Save it as CSV."
            )
        for part in archive.namelist():
            width = height = 0
            for cell in _FILLED_CELL.finditer(archive.read(part)) if "worksheets/" in part else ():
                column = column_number(cell[1])
                width, height = max(width, column), max(height, int(cell[2]))
            check_width(request, width)
            if width * height > limits.WORKBOOK_CELLS:
                raise request.refusal(
                    f"a sheet spans {height:,} rows and {width:,} columns, over the limit of "
                    f"{limits.WORKBOOK_CELLS:,} cells. Clear stray cells, or save it as CSV."
                )


def _column(cells: Sequence[Any], decimal: str) -> pa.Array:
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    return pa.array([_text(cell, decimal) for cell in cells], pa.large_string())


def _text(cell: Any, decimal: str) -> str | None:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else repr(cell).replace(".", decimal)
    return str(cell) or None
