"""Finds dates that were stored as timestamps in another time zone, and so would be read a day off."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from zoneinfo import ZoneInfo, available_timezones

import pyarrow as pa

from spillover.core.settings.table import TableSettings
from spillover.data.parsing import dates
from spillover.data.parsing.text import as_text, is_text, matches

SAMPLED_CELLS = 200
# Fewer different moments than this may fall on one time of day by chance.
FEWEST_MOMENTS = 3
# Many zones share their midnights. A message names one of these if it fits.
_WELL_KNOWN = (
    "UTC",
    "Europe/Paris",
    "Europe/London",
    "Europe/Athens",
    "Europe/Istanbul",
    "Asia/Dubai",
    "Asia/Kolkata",
    "Asia/Bangkok",
    "Asia/Shanghai",
    "Asia/Tokyo",
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/New_York",
)


def sampled_times(cells: pa.Array, order: str, settings: TableSettings) -> list[datetime]:
    """The timestamps in an even spread of a column's cells. One with no offset has no `tzinfo`."""
    if not (is_text(cells) or pa.types.is_timestamp(cells.type)):
        return []
    cells = cells.drop_null()
    text = as_text(cells[:: len(cells) // SAMPLED_CELLS + 1])
    read = (dates.parse_moment(cell, order, settings) for cell in text.filter(matches(text, ":")).to_pylist())
    # Placeholders such as 9999-12-31 say nothing of a zone, and overflow in some.
    return [moment for moment in read if isinstance(moment, datetime) and 1900 < moment.year < 2200]


def midnight_zone(moments: Sequence[datetime], settings: TableSettings) -> str | None:
    """A zone in which most of these moments are midnights, some of them on another day than is read."""
    times = Counter(moment.time() for moment in moments)
    # Summer time gives a zone's midnights two times of day. A plain noon is a common way to write a day.
    if 2 * sum(number for _, number in times.most_common(2)) <= len(moments):
        return None
    if all(moment.tzinfo is None and moment.time() == time(12) for moment in moments):
        return None
    assumed = ZoneInfo(settings.source_timezone or "UTC")
    read = {
        moment.replace(tzinfo=moment.tzinfo or assumed): dates.day_of(moment, settings) for moment in moments
    }
    if len(read) < FEWEST_MOMENTS:
        return None
    # Once the settings say how these timestamps are read, only a midnight as written can still be moved wrongly.
    if settings.timezone and (settings.source_timezone or all(moment.tzinfo for moment in moments)):
        moved = sum(moment.time() == time() and moment.date() != day for moment, day in read.items())
        if 2 * moved <= len(read):
            return None
    elif set(times) == {time()}:
        return None
    # By zone, for each moment that is a midnight there, whether it is read as another day.
    shifted: dict[str, list[bool]] = {}
    for name in _zones(settings.timezone):
        local = [(moment.astimezone(ZoneInfo(name)), day) for moment, day in read.items()]
        shifted[name] = [moment.date() != day for moment, day in local if moment.time() == time()]
        if len(shifted[name]) == len(read):
            break
    best = max(shifted, key=lambda name: len(shifted[name]))
    return best if 2 * len(shifted[best]) > len(read) and any(shifted[best]) else None


def _zones(own: str | None) -> Iterator[str]:
    yield from [own] if own else []
    yield from _WELL_KNOWN
    yield from sorted(available_timezones())
