"""Days as people write them: `2021-03-04`, `04/03/2021`, `28-Feb-97`, a month, a timestamp or a count of days."""

import calendar
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.settings.table import TableSettings
from spillover.data.parsing.text import as_text, each_distinct, is_missing, is_text, matches

# What a cell that is neither a day nor blank is read as.
UNREADABLE = date.min
DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
# Day 0 of the programs that store a date as a count of days.
ORIGINS = {"SAS or Stata": date(1960, 1, 1), "R or Unix": date(1970, 1, 1), "Excel": date(1899, 12, 30)}

PLAIN = TableSettings(path=".")
# Excel's serials from 1927 to 2173 and its 9999-12-31, and any count once `date_origin` is set.
_SERIAL, _COUNT = r"(\d{5}|2958465)([.,]\d+)?", r"-?\d{1,7}([.,]\d+)?"
# The serial 30,000, which SAS's counts reach in 2042.
_EARLIEST_SERIALS = np.datetime64("1982-02-18")
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: number for number, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, len(name))}
_TIME = (
    r"[T ,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?P<half>[AaPp][Mm])?"
    r" ?(?P<utc>Z|UTC|GMT)? ?(?P<offset>[-+]\d\d:?(?:\d\d)?)?$"
)
_SHORT = re.compile(r"(\d\d)[-/.](\d\d?)[-/.](\d\d)")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_PARTS = re.compile(
    r"([a-z]+|\d+)(?:st|nd|rd|th)?[-/.,年 ]+([a-z]+|\d+)(?:st|nd|rd|th)?[-/.,月 ]+(\d+)[.日]?"
)
# 201609, 2016-09, 2016M09, 09/2016, Sep-2016, SEP2016 and Excel's Sep-16.
_WHOLE_MONTHS = [
    re.compile(r"(?P<year>(19|20)\d\d)(?P<month>\d\d)(\.0)?"),
    re.compile(r"(?P<year>(19|20)\d\d)(?:[-/m年]|\.(?=\d\d)|[- ](?=[a-z]))(?P<month>\d\d?|[a-z]+)月?"),
    re.compile(r"(?P<month>\d\d?(?=[-/.])|[a-z]+)[-/., ]*(?P<year>(19|20)\d\d)"),
    re.compile(r"(?P<month>[a-z]{3})-(?P<year>\d\d)"),
]


def parse_date(
    cell: str,
    order: str = DAY_FIRST,
    settings: TableSettings | None = None,
    missing: Collection[str] = (),
    month_start: bool = False,
) -> date | None:
    """The day as it is written, or in the table's time zone: None if blank, `UNREADABLE` if it is no day.

    A month stands for its last day, by when its rows were surely known or, with `month_start`, for its first.
    """
    if is_missing(cell, missing):
        return None
    settings = settings or PLAIN
    if first := parse_month(cell, settings):
        return first if month_start else first.replace(day=calendar.monthrange(first.year, first.month)[1])
    return day_of(parse_moment(cell, order, settings), settings)


def parse_month(cell: str, settings: TableSettings) -> date | None:
    """The first day of the month that the cell names, or None if it names a day or nothing."""
    text, layout = unicodedata.normalize("NFKC", cell).strip(), settings.date_format or ""
    if re.search("%[mbB]", layout) and "%d" not in layout:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, layout).date()
    # Under "%y%m%d", 201109 is a day of 2020.
    if "%y" in layout and text.isdigit():
        return None
    for form in _WHOLE_MONTHS:
        if found := form.fullmatch(text.casefold()):
            with suppress(ValueError, KeyError):
                return _written(found["year"], found["month"], "1")
    return None


def are_dates(cells: pa.Array, settings: TableSettings) -> np.ndarray:
    """Marks the days and months, whether the day or the month comes first."""
    read = [read_dates(cells, order, settings) for order in (DAY_FIRST, MONTH_FIRST)]
    return np.maximum(*read) > np.datetime64(UNREADABLE)


def are_months(cells: pa.Array, settings: TableSettings) -> np.ndarray:
    marks = each_distinct(cells, lambda cell: parse_month(cell, settings) is not None, pa.bool_())
    return marks.fill_null(False).to_numpy(zero_copy_only=False)


def parse_moment(cell: str, order: str, settings: TableSettings) -> date:
    """The cell as it is written: a `datetime` if it has a time of day, and `UNREADABLE` if it is no day."""
    text = unicodedata.normalize("NFKC", cell).strip()
    clock, layout = re.search(_TIME, text), settings.date_format
    if layout and re.search("%[HIT]", layout):
        with suppress(ValueError, re.error):
            return datetime.strptime(text, layout)
    elif clock and not layout:
        # The usual timestamp, which Python reads many times faster than the code below.
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    try:
        day = _day(text[: clock.start()] if clock else text, order, settings)
        return _at(day, clock) if clock else day
    except (ValueError, KeyError, OverflowError):
        return UNREADABLE


def day_of(moment: date, settings: TableSettings) -> date:
    """A timestamp whose own zone is known takes its day in the table's `timezone`."""
    if not isinstance(moment, datetime):
        return moment
    own = moment.tzinfo or (ZoneInfo(settings.source_timezone) if settings.source_timezone else None)
    if own and settings.timezone:
        # The placeholder 9999-12-31 has no next day.
        with suppress(OverflowError):
            return moment.replace(tzinfo=own).astimezone(ZoneInfo(settings.timezone)).date()
    return moment.date()


def has_offset(cell: str) -> bool:
    return bool((clock := re.search(_TIME, cell.strip())) and (clock["utc"] or clock["offset"]))


def counted_day(number: str, origin: date) -> date:
    """A fraction is the time of day. A count past the calendar's end is a placeholder, like 9999-12-31."""
    days = int(re.split("[.,]", number)[0])
    return origin + timedelta(days=min(days, (date.max - origin).days))


def _at(day: date, clock: re.Match[str]) -> datetime:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].lower() == "pm")
    zone = UTC if clock["utc"] else None
    if offset := clock["offset"]:
        zone = timezone(
            timedelta(hours=int(offset[:3]), minutes=int(offset[0] + (offset[3:].strip(":") or "0")))
        )
    # 24:00 and a leap second still belong to the day that is written.
    seconds = min(3600 * hour + 60 * int(clock["minute"]) + int(clock["second"] or 0), 86_399)
    return datetime.combine(day, time(), zone) + timedelta(seconds=seconds)


def _day(text: str, order: str, settings: TableSettings) -> date:
    if layout := settings.date_format:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, layout).date()
        order = DAY_FIRST if 0 <= layout.find("%d") < layout.find("%m") else MONTH_FIRST
    text = _WEEKDAY.sub("", text.casefold())
    if re.fullmatch(r"\d{8}(\.0)?", text):
        return date.fromisoformat(text[:8])
    if re.fullmatch(_COUNT if settings.date_origin else _SERIAL, text):
        return counted_day(text, settings.date_origin or ORIGINS["Excel"])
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
    return _written(year, month, day)


def _written(year: str, month: str, day: str) -> date:
    if len(year) not in (2, 4):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
    return date(century + int(year), _MONTH[month] if month.isalpha() else int(month), int(day))


def read_dates(
    cells: pa.Array,
    order: str,
    settings: TableSettings,
    missing: Collection[str] = (),
    month_start: bool = False,
) -> np.ndarray:
    """`parse_date` for a column, as `datetime64[D]`."""
    # The time of day is about to go, so a placeholder that has one is matched first.
    if timed := [word for word in missing if ":" in word]:
        listed = pc.is_in(pc.utf8_trim_whitespace(as_text(cells)), pa.array(timed, pa.large_string()))
        cells = pc.if_else(listed, pa.scalar(None, cells.type), cells)
    if pa.types.is_timestamp(cells.type):
        cells = _local_days(cells, settings)
    spelled = _spelled(cells, settings) if is_text(cells) else cells
    days = each_distinct(
        spelled, lambda cell: parse_date(cell, order, settings, missing, month_start), pa.date32()
    )
    return days.to_numpy(zero_copy_only=False, writable=True)


def _local_days(stamps: pa.Array, settings: TableSettings) -> pa.Array:
    if settings.source_timezone and not stamps.type.tz:
        stamps = pc.assume_timezone(
            stamps, settings.source_timezone, ambiguous="earliest", nonexistent="latest"
        )
    if stamps.type.tz and settings.timezone:
        stamps = stamps.cast(pa.timestamp(stamps.type.unit, settings.timezone))
    days = pc.local_timestamp(stamps).cast(pa.date32(), safe=False)
    # A time zone can move the placeholder 9999-12-31 past the calendar's end.
    return pc.min_element_wise(days, pa.scalar(date.max), skip_nulls=False)


def doubtful_counts(cells: pa.Array, days: np.ndarray, settings: TableSettings) -> np.ndarray:
    """Marks counts of days that were read as Excel's, if most would then be older than a lender's records.

    `days` is what `read_dates` made of the cells.
    """
    early = days < _EARLIEST_SERIALS
    if settings.date_origin or not early.any():
        return np.zeros(len(cells), bool)
    counts = matches(as_text(cells), rf"^\s*{_SERIAL}\s*$") & ~np.isnat(days)
    return counts & (2 * (counts & early).sum() > counts.sum())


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
