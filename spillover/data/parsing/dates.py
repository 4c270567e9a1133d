"""Days as people write them: `2021-03-04`, `04/03/2021`, `28-Feb-97`, a timestamp or an Excel serial."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.settings.tables import TableSettings
from spillover.data.parsing.text import each_distinct, is_missing, is_text

# What a cell that is neither a day nor blank is read as.
UNREADABLE = date.min
DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"

_EXCEL_EPOCH = date(1899, 12, 30)
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: number for number, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, len(name))}
_TIME = r"[T ,]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|GMT)? ?([-+]\d\d:?(\d\d)?)?$"
_ZONED = re.compile(r":\d\d([.,]\d+)? ?(Z|UTC|GMT|[-+]\d\d:?(\d\d)?)$")
_SHORT = re.compile(r"(\d\d)[-/.](\d\d?)[-/.](\d\d)")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_PARTS = re.compile(
    r"([a-z]+|\d+)(?:st|nd|rd|th)?[-/.,年 ]+([a-z]+|\d+)(?:st|nd|rd|th)?[-/.,月 ]+(\d+)[.日]?"
)


def parse_date(
    cell: str, order: str = DAY_FIRST, settings: TableSettings | None = None, missing: Collection[str] = ()
) -> date | None:
    """The day as it is written, or in the table's time zone: None if blank, `UNREADABLE` if it is no day."""
    if is_missing(cell, missing):
        return None
    text = unicodedata.normalize("NFKC", cell).strip()
    layout, zone = (settings.date_format, settings.timezone) if settings else (None, None)
    if zone and _ZONED.search(text):
        with suppress(ValueError, OverflowError):
            instant = datetime.fromisoformat(re.sub(" ?(UTC|GMT)$", "Z", text))
            return instant.astimezone(ZoneInfo(zone)).date()
        return UNREADABLE
    day = re.sub(_TIME, "", text)
    if layout:
        for spelling in (text, day):
            with suppress(ValueError, re.error):
                return datetime.strptime(spelling, layout).date()
        order = DAY_FIRST if 0 <= layout.find("%d") < layout.find("%m") else MONTH_FIRST
    try:
        return _day(_WEEKDAY.sub("", day.casefold()), order)
    except (ValueError, KeyError, OverflowError):
        return UNREADABLE


def _day(text: str, order: str) -> date:
    if re.fullmatch(r"\d{8}(\.0)?", text):
        return date.fromisoformat(text[:8])
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return _EXCEL_EPOCH + timedelta(days=int(text[:5]))
    parts = _PARTS.fullmatch(text) or re.fullmatch(r"(\d\d?)([a-z]{3})(\d+)", text)
    if not parts:
        raise ValueError(text)
    first, second, year = parts.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, year
    elif second.isalpha() or (first.isdigit() and (order == DAY_FIRST or "." in text)):
        month, day = second, first
    else:
        month, day = first, second
    if len(year) not in (2, 4):
        raise ValueError(text)
    century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
    return date(century + int(year), _MONTH[month] if month.isalpha() else int(month), int(day))


def read_dates(
    cells: pa.Array, order: str, settings: TableSettings, missing: Collection[str] = ()
) -> np.ndarray:
    """`parse_date` for a column, as `datetime64[D]`."""
    if pa.types.is_timestamp(cells.type):
        if cells.type.tz and settings.timezone:
            cells = cells.cast(pa.timestamp(cells.type.unit, settings.timezone))
        cells = pc.local_timestamp(cells).cast(pa.date32(), safe=False)
    spelled = _spelled(cells, settings) if is_text(cells) else cells
    days = each_distinct(spelled, lambda cell: parse_date(cell, order, settings, missing), pa.date32())
    return days.to_numpy(zero_copy_only=False, writable=True)


def day_order(cells: pa.Array, settings: TableSettings) -> str | None:
    """Whether the day or the month comes first, by the cells that can be read in only one way."""
    if not is_text(cells) or settings.date_format:
        return None
    votes: Counter[str] = Counter()
    for cell in _spelled(cells, settings).unique().drop_null().to_pylist():
        fitting = [order for order in (DAY_FIRST, MONTH_FIRST) if parse_date(cell, order) != UNREADABLE]
        votes.update(fitting if len(fitting) == 1 else ())
    return max(sorted(votes), key=votes.__getitem__, default=None)


def year_may_lead(cells: pa.Array, settings: TableSettings) -> bool:
    """Whether cells such as 21/03/04 could start with the year: their last part varies as days do."""
    if not is_text(cells) or settings.date_format:
        return False
    distinct = _spelled(cells, settings).unique().drop_null().to_pylist()
    parts = [
        tuple(map(int, found.groups())) for cell in distinct if (found := _SHORT.fullmatch(cell.strip()))
    ]
    if not parts:
        return False
    firsts, seconds, lasts = ({part[i] for part in parts} for i in range(3))
    return max(seconds) <= 12 and min(lasts) >= 1 and max(lasts) <= 31 and len(lasts) > len(firsts)


def _spelled(text: pa.Array, settings: TableSettings) -> pa.Array:
    """Without the time of day where it cannot matter, so that few of the cells differ."""
    timed = settings.timezone or ":" in (settings.date_format or "")
    if timed or not pc.any(pc.match_substring(text, ":")).as_py():
        return text
    return pc.replace_substring_regex(text, _TIME, "")
