"""The cells of a workbook that hold an error or an uncalculated formula. Calamine reads both as blanks."""

import io
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from spillover.data.parsing.text import UNCALCULATED

# A cell of the error type, or a formula that no value follows. Few sheets have either, and only they are parsed.
_SUSPECT = re.compile(rb"""t=["']e["']|f(?:>| [^<>]*/>)\s*<(?:/(?:\w+:)?c>|(?:\w+:)?v(?: ?/>|></))""")


def error_cells(path: Path, sheet: str) -> Iterator[tuple[int, int, str]]:
    """The row and column of each, from 0, and the text that a spreadsheet shows there, such as `#REF!`."""
    with ZipFile(path) as archive:
        xml = archive.read(_part_of(archive, sheet))
    if not _SUSPECT.search(xml):
        return
    row = 0
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        # A row or a cell with no address follows the one before it.
        row, column = int(element.get("r", row + 1)), 0
        for cell in element.iterfind("{*}c"):
            column = column_number(cell.get("r", "").rstrip("0123456789").encode()) or column + 1
            value = cell.findtext("{*}v")
            if cell.get("t") == "e":
                yield row - 1, column - 1, value or "#VALUE!"
            elif cell.find("{*}f") is not None and not value and cell.get("t", "n") == "n":
                yield row - 1, column - 1, UNCALCULATED
        element.clear()


def column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def _part_of(archive: ZipFile, sheet: str) -> str:
    """The name of a sheet's XML file in the archive."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    named = {entry.get("name"): entry for entry in sheets}[sheet]
    key = {name.rpartition("}")[2]: value for name, value in named.items()}["id"]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[key]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
