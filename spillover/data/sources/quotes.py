"""Finds a stray quote in a CSV file, which joins all rows up to the next quote into one cell."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.data.parsing.text import raw_bytes

# This many lines as wide as the header are rows, whatever they hold.
CERTAIN_LINES = 4


def joined_rows(columns: Sequence[pa.Array], separator: str) -> tuple[int, int] | None:
    """The position of a row that is really several, and how many more it holds."""
    for position, column in enumerate(columns):
        if raw_bytes(column).min(initial=255) > ord("\r"):
            continue
        wide = pc.greater_equal(pc.count_substring(column, separator), len(columns) - 1)
        suspects = pc.and_(wide, pc.match_substring_regex(column, r"[\r\n]")).fill_null(False)
        for at in np.flatnonzero(suspects.to_numpy(zero_copy_only=False)).tolist():
            cells = [other[at].as_py() or "" for other in columns]
            # Only the suspect cell is split, since the others may have been quoted properly.
            before, after = cells[:position], cells[position + 1 :]
            lines = [line.split(separator) for line in re.split(r"[\r\n]+", cells[position])]
            lines[0], lines[-1] = before + lines[0], lines[-1] + after
            if _are_rows(lines, len(columns), position):
                return at, len(lines) - 1
    return None


def _are_rows(lines: list[list[str]], width: int, position: int) -> bool:
    """An address or a note may span lines too, but its pieces do not look like the other columns."""
    if any(len(line) != width for line in lines):
        return False
    pairs = [pair for i, pair in enumerate(zip(*lines[:2], strict=True)) if i != position and all(pair)]
    alike = sum(_shape(first) == _shape(second) for first, second in pairs)
    return len(lines) >= CERTAIN_LINES or 2 * alike > len(pairs)


def _shape(cell: str) -> tuple[bool, bool]:
    return any(map(str.isdigit, cell)), any(map(str.isalpha, cell))
