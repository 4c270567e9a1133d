"""What one of the lender's own columns holds, judged from all cells so that row order cannot matter."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.settings.table import TableSettings
from spillover.data.parsing import dates
from spillover.data.parsing.numbers import read_numbers
from spillover.data.parsing.text import as_text, is_text, matches, read_text

Look = Literal["number", "yes_no", "category", "date", "identifier"]

_ID_HEADER = re.compile(r"(^|_)(id|no|nr|num|number|ref|key|name|iban|phone|email|address|index)$|^id_")
_DATE_HEADER = re.compile(r"date$|^date|_dt$|_on$|_at$")
_PERIOD_HEADER = re.compile(r"(fy|year|yr|month|period|vintage)$")
_DATE_CELL = (
    r"\d[-/.年]\d\d?[-/.月]\d|[A-Za-z]{3}.*\d\d|^\d{4}([-/M年]\d\d月?|-[A-Za-z]{3})$|^\d\d?[-/]\d{4}$"
)


def look_of(name: str, pieces: Sequence[pa.Array], settings: TableSettings, firms: int, screen: bool) -> Look:
    """`firms` is how many firms the table covers. With `screen`, ids, names and dates are told apart too."""
    if screen and any(pa.types.is_temporal(piece.type) for piece in pieces):
        return "date"
    values = np.concatenate([_numbers(name, piece, settings, yes_no=False) for piece in pieces])
    present, readable = int((~np.isnan(values)).sum()), values[np.isfinite(values)]
    if is_yes_no(name, pieces, settings, values):
        return "yes_no"
    if 2 * len(readable) >= present:
        if screen and (look := _numbered(name, readable, firms)):
            return look
        return "category" if _zero_padded(pieces) and len(readable) == present else "number"
    text = pa.concat_arrays([read_text(piece, settings.missing_in(name)) for piece in pieces]).drop_null()
    if screen and 2 * dates.are_dates(text.filter(matches(text, _DATE_CELL)), settings).sum() > len(text):
        return "date"
    distinct = len(text.unique())
    one_each = 2 * distinct > min(firms, len(text)) and distinct >= (10 if _ID_HEADER.search(name) else 100)
    return "identifier" if screen and one_each else "category"


def is_yes_no(
    name: str, pieces: Sequence[pa.Array], settings: TableSettings, values: np.ndarray | None = None
) -> bool:
    """Whether the cells are 1, 0 or words for them, but for a stray one that deserves a report."""
    first = _numbers(name, pieces[0][:100], settings, yes_no=True)
    if np.isfinite(first[(first != 0) & (first != 1)]).any():
        return False
    if values is not None and np.isfinite(values[(values != 0) & (values != 1)]).sum() * 2 > len(values):
        return False
    values = np.concatenate([_numbers(name, piece, settings, yes_no=True) for piece in pieces])
    answers, strays = int(np.isin(values, (0, 1)).sum()), int(np.isinf(values).sum())
    return answers == np.isfinite(values).sum() and answers > 2 * strays and strays <= max(1, answers // 1000)


def _numbers(name: str, cells: pa.Array, settings: TableSettings, yes_no: bool) -> np.ndarray:
    """The values under either decimal mark."""
    likely, other = (",", ".") if settings.decimal == "," else (".", ",")
    values = read_numbers(cells, likely, settings.missing_in(name), yes_no)
    if is_text(cells) and (unread := np.isinf(values)).any():
        values[unread] = read_numbers(cells.filter(unread), other, settings.missing_in(name))
    return values


def _numbered(name: str, values: np.ndarray, firms: int) -> Look | None:
    if len(values) < 10 or (values != np.floor(values)).any():
        return None
    low, high = values.min(), values.max()
    if _DATE_HEADER.search(name) and ((low > 15_000 and high < 60_000) or (low > 19e6 and high < 22e6)):
        return "date"
    if _PERIOD_HEADER.search(name) and ((low > 1900 and high < 2100) or (low > 190_000 and high < 210_000)):
        return "date"
    distinct = len(pc.unique(pa.array(values)))
    if distinct > 3 and _follow_the_calendar(values):
        return "date"
    counts_rows = distinct == len(values) >= 100 and high - low < 1.1 * distinct
    named = _ID_HEADER.search(name) and distinct >= 10 and 2 * distinct > firms
    return "identifier" if counts_rows or named else None


def _follow_the_calendar(values: np.ndarray) -> bool:
    """Whether whole numbers are all YYYYMM or all YYYYMMDD, as amounts and ids never are."""
    days = values * 100 + 1 if values.max() < 1e6 else values[values != 99_991_231]
    years, months, in_month = days // 10_000, days // 100 % 100, days % 100
    fit = (
        (years >= 1900) & (years < 2100) & (months >= 1) & (months <= 12) & (in_month >= 1) & (in_month <= 31)
    )
    return bool(fit.all())


def _zero_padded(pieces: Sequence[pa.Array]) -> bool:
    """Codes such as 0110 and 4711: all digits, of one width, and some begin with a zero."""
    widths, padded = set(), False
    for piece in pieces:
        if matches(as_text(piece[:100]), r"\d[.,]\d").any() or not is_text(piece):
            return False
        text = read_text(piece).drop_null()
        if not matches(text, r"^\d+$").all():
            return False
        widths |= set(pc.binary_length(text).unique().to_pylist())
        padded |= bool(matches(text, r"^0\d").any())
    return padded and len(widths) == 1
