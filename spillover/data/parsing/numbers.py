"""Numbers as people write them: `$60,000.00`, `1.234,5 €`, `12%`, `(1,200)`."""

import math
import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.data.parsing.text import (
    YES_NO,
    as_text,
    each_distinct,
    filled,
    is_missing,
    is_text,
    matches,
    raw_bytes,
    trimmed,
)

# Larger values overflow the 32-bit floats that features are kept in.
LARGEST = 1e30
# What a cell that is neither a number nor blank is read as.
UNREADABLE = math.inf

_CURRENCY = re.compile(
    r"(?:US|[ACR])?\$|[€£¥₹₩₽₺₪₫฿元円]|zł|Kč"
    r"|(?<![A-Za-z])(?:USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|BRL|MXN|SEK|NOK|DKK|PLN|ZAR|kr)(?![A-Za-z])"
)
_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥", "RMB": "¥", "INR": "₹"}
_OTHER = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"(?P<before>[-+]?) *(?=[{mark}]?\d)"
        # Thousands in threes, or in the Indian twos and a three.
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other} '’])(?:(?:\d{{3}}(?P=gap))*|(?:\d\d(?P=gap))+)\d{{3}})"
        rf"(?:[{mark}](?P<fraction>\d*))?(?:[eE](?P<power>[-+]?\d{{1,3}}))? *(?P<percent>%?)(?P<after>-?)"
    )
    for mark, other in _OTHER.items()
}
# Spellings that are a number only if this is the decimal mark.
_PROOF = {
    mark: rf"[{mark}](\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)[^\d.,]*$|\d{{4}}[{mark}]\d|(^|[^\d.,])0?[{mark}]\d"
    rf"|\d[{other} '’\x{{a0}}\x{{202f}}]\d{{3}}[{mark}]\d|[{other}]\d{{2,3}}[{other}]\d{{3}}"
    for mark, other in _OTHER.items()
}
TWO_WAYS = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"


def parse_number(cell: str, decimal: str = ".", missing: Collection[str] = (), yes_no: bool = False) -> float:
    """The cell's value: NaN if it is blank, and `UNREADABLE` if it is no number."""
    if is_missing(cell, missing):
        return math.nan
    if yes_no and (word := trimmed(cell).casefold()) in YES_NO:
        return YES_NO[word]
    # NFKC would also turn the footnote in "12²" into a digit.
    plain = "".join(c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in cell)
    text = _CURRENCY.sub("", trimmed(plain), count=1).replace("−", "-").replace("–", "-").strip()
    bracketed = text.startswith("(") and text.endswith(")")
    found = _NUMBER[decimal].fullmatch(text[1:-1].strip() if bracketed else text.removeprefix("'"))
    if not found or bracketed + bool(found["before"]) + bool(found["after"]) > 1:
        return UNREADABLE
    whole = found["whole"].replace(found["gap"], "") if found["gap"] else found["whole"]
    power = int(found["power"] or 0) - 2 * bool(found["percent"])
    value = float(f"{whole}.{found['fraction'] or 0}e{power}")
    if value > LARGEST:
        return UNREADABLE
    return 0.0 - value if bracketed or "-" in (found["before"], found["after"]) else value


def read_numbers(
    cells: pa.Array, decimal: str = ".", missing: Collection[str] = (), yes_no: bool = False
) -> np.ndarray:
    """`parse_number` for a column. Arrow reads the plain cells, which are nearly always all of them."""
    values = _plain(cells) if decimal == "." or not is_text(cells) else None
    if values is None:
        text = as_text(cells)
        plain = matches(text, rf"^-?[0-9]+([{decimal}][0-9]+)?$")
        values = np.full(len(text), np.nan)
        values[plain] = pc.replace_substring(text.filter(plain), ",", ".").cast(pa.float64()).to_numpy()
        rest = ~plain & filled(text)
        parsed = each_distinct(
            text.filter(rest), lambda c: parse_number(c, decimal, missing, yes_no), pa.float64()
        )
        values[rest] = parsed.to_numpy()
    values[np.isin(values, placeholders(missing, decimal))] = np.nan
    if is_missing("inf", missing):
        values[np.isinf(values) & matches(as_text(cells), r"(?i)^[-+]?inf$")] = np.nan
    values[np.abs(values) > LARGEST] = UNREADABLE
    return values


def currencies(cells: pa.Array) -> pa.Array:
    """Each cell's currency, if it names one. Empty if the column is only digits and marks."""

    def currency(cell: str) -> str | None:
        return _SIGNS.get(found[0], found[0]) if (found := _CURRENCY.search(cell)) else None

    # Every currency is a `$`, or has a byte that sorts after the digits.
    data = raw_bytes(cells) if is_text(cells) else np.zeros(0, np.uint8)
    if data.max(initial=0) <= ord("9") and not (data == ord("$")).any():
        return pa.nulls(0, pa.string())
    return each_distinct(pc.utf8_trim(cells, "0123456789.,-+() "), currency, pa.string())


def placeholders(missing: Collection[str], decimal: str) -> list[float]:
    """The numbers that stand for no value, such as -999, however a cell spells them."""
    return [value for word in missing if math.isfinite(value := parse_number(word, decimal))]


def decimal_mark(cells: pa.Array) -> str | None:
    """The decimal mark that most of the cells which show one have."""
    if not is_text(cells):
        return None
    if not pc.any(pc.match_substring(cells, ",")).as_py():
        cells = cells.filter(pc.match_substring(cells, "."))
        if matches(cells[:100], _PROOF["."]).any():
            return "."
    dots, commas = (int(matches(cells, _PROOF[mark]).sum()) for mark in ".,")
    return None if not dots + commas else "," if commas > dots else "."


def _plain(cells: pa.Array) -> np.ndarray | None:
    # By way of their digits, so that a 32-bit or decimal 0.1 is the 0.1 of a CSV file.
    if pa.types.is_decimal(cells.type) or pa.types.is_float32(cells.type):
        cells = cells.cast(pa.string())
    try:
        # A cast is slow to fail, so try a few cells first.
        cells[:100].cast(pa.float64(), safe=False)
        # Adding zero makes a copy to write to, and turns -0.0 into 0.0.
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) + 0.0
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
