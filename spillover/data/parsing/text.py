"""Cells as text: ids, codes and the words for "no value"."""

import re
import string
import unicodedata
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NO_TEXT = frozenset(
    {"", "n/a", "n.a.", "#n/a", "<na>", "?", "null", "(null)", "nan", "\\n", "-", "--", "–", "—"}
)
# As a code, NA may be a region and None a kind of collateral. As a number or a date they are neither.
NO_VALUE = NO_TEXT | {"na", "none", "nat", "."}
YES_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
# What a workbook's formula with no stored value is read as.
UNCALCULATED = "#UNCALCULATED!"

# #REF!, #DIV/0! and the rest in any language, a column too narrow to show, and LibreOffice's codes.
_SPREADSHEET_ERROR = r"^\s*(#[¡¿]?\p{Lu}[\p{Lu}/0_.]+[!?]|#{3,}|#GETTING_DATA|#NV|#N/[BD]|#Н/Д|Err:5\d\d)\s*$"
_UNTIDY = r"^[-_ ]|[^-0-9A-Za-z_ ]|[-_ ]$"
# How a spreadsheet is told to keep leading zeros, and a whole number that passed through a float.
_WRAPPED = re.compile(r'=?"([^"]*)"|\'(\d+)|(-?\d+)\.0', re.ASCII)
# A code that a spreadsheet showed as a number with thousands.
_GROUPED = re.compile(r"[1-9]\d{0,2}([,\xa0\u202f]\d{3})+", re.ASCII)
_NARROW = {ord(c) + 0xFEE0: c for c in string.ascii_letters + string.digits} | {0xA0: " ", 0: None}


def trimmed(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).translate(_NARROW).strip().strip("\ufeff\u200b")


def is_missing(cell: str, missing: Collection[str] = (), words: frozenset[str] = NO_VALUE) -> bool:
    word = trimmed(cell).casefold()
    return word in words or any(word == trimmed(other).casefold() for other in missing)


def parse_text(cell: str, missing: Collection[str] = ()) -> str | None:
    text = trimmed(cell).replace("\r\n", "\n")
    if _GROUPED.fullmatch(cell.strip()):
        text = re.sub(r"\D", "", text)
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[wrapped.lastindex or 0].strip()
    return None if is_missing(text, missing, NO_TEXT) else text


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as a CSV file would spell them."""
    if pa.types.is_floating(cells.type):
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        digits = pc.if_else(whole, cells, None).cast(pa.int64()).cast(pa.large_string())
        return pc.coalesce(digits, cells.cast(pa.large_string()))
    return cells.cast(pa.large_string())


def read_text(cells: pa.Array, missing: Collection[str] = ()) -> pa.Array:
    text = as_text(cells)
    odd = matches_marks(text, _UNTIDY)
    words = [*NO_TEXT, *(trimmed(word).casefold() for word in missing)]
    # Most ids are longer than any word for no value.
    if (pc.min(pc.binary_length(text)).as_py() or 0) <= max(len(word.encode()) for word in words):
        odd |= pc.is_in(pc.ascii_lower(text), pa.array(words, pa.large_string())).to_numpy(
            zero_copy_only=False
        )
    if not odd.any():
        return text
    tidied = each_distinct(text.filter(odd), lambda cell: parse_text(cell, missing), pa.large_string())
    return pc.replace_with_mask(text, pa.array(odd), tidied)


def each_distinct(cells: pa.Array, parse: Callable[[str], Any], to: pa.DataType) -> pa.Array:
    """Apply `parse` once to the text of each different cell."""
    encoded = cells.dictionary_encode()
    return pa.array(map(parse, as_text(encoded.dictionary).to_pylist()), to).take(encoded.indices)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def matches_marks(text: pa.Array, pattern: str) -> np.ndarray:
    """`matches`, for a pattern that needs more than letters and digits. It is quick where cells have no more."""
    return np.zeros(len(text), bool) if pc.all(pc.ascii_is_alnum(text)).as_py() else matches(text, pattern)


def spreadsheet_errors(cells: pa.Array, missing: Collection[str] = ()) -> np.ndarray:
    """Marks cells such as `#REF!`, but for those that `missing` lists."""
    if not is_text(cells) or not any(re.search(mark, raw_bytes(cells).data) for mark in (b"#", b"Err:")):
        return np.zeros(len(cells), bool)
    errors = matches(cells, _SPREADSHEET_ERROR)
    errors[errors] = filled(read_text(cells.filter(errors), missing))
    return errors


def raw_bytes(text: pa.Array) -> np.ndarray:
    """The bytes of all cells, and of a slice's neighbours too. Searching them rules a character out quickly."""
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)


def filled(cells: pa.Array) -> np.ndarray:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
