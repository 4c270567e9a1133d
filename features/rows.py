"""The rows that the feature store holds, and what any source of them must answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from spillover.features.ragged import Ragged

# The fusion paper looks back six months, for payments and for neighbours' records.
WINDOW_MONTHS = 6
# How far back the figures of the tape and of cash flows look.
CONDUCT_MONTHS = 12

FIGURE = np.dtype([("name", "<u4"), ("value", "<f4")])
EDGE = np.dtype([("relation", "<u4"), ("neighbour", "<i8"), ("weight", "<f4"), ("share", "<f4")])
# A record is a row of one of `Schema.record_tables`, which `table` numbers. Its numbers are NaN for the others'.
# `months` is 1 for the month before the snapshot's. `latest` marks the party's newest record of that table.
POINTER = np.dtype([("record", "<i8"), ("table", "u1"), ("latest", "?"), ("months", "<i2")])
PARTS = {"figures": FIGURE, "edges": EDGE, "pointers": POINTER}


@dataclass(frozen=True)
class Nodes:
    """Parties or groups as of the start of a month. A figure that is not listed is zero."""

    # None where nothing is stored.
    ids: np.ndarray
    figures: Ragged
    edges: Ragged
    pointers: Ragged

    @classmethod
    def concat(cls, parts: Sequence["Nodes"]) -> "Nodes":
        ragged = (Ragged.concat([getattr(part, name) for part in parts]) for name in PARTS)
        return cls(np.concatenate([part.ids for part in parts]), *ragged)

    @classmethod
    def blank(cls, count: int) -> "Nodes":
        ragged = (Ragged.of_lengths(np.zeros(count, int), np.empty(0, dtype)) for dtype in PARTS.values())
        return cls(np.full(count, None), *ragged)

    def take(self, rows: np.ndarray, *, edges: bool = True) -> "Nodes":
        """Row -1 is a party of which nothing is known."""
        ids = np.full(len(rows), None)
        ids[rows >= 0] = self.ids[rows[rows >= 0]]
        edge_rows = rows if edges else np.full(len(rows), -1)
        return Nodes(ids, self.figures.take(rows), self.edges.take(edge_rows), self.pointers.take(rows))


@dataclass(frozen=True)
class Statements:
    """Firms' own latest rows of one feed. Where there is none, the days and numbers are NaN and categories None."""

    # The day from which the row was known.
    days: np.ndarray
    # The day that the figures describe: `period_end` or, without one, the row's date.
    periods: np.ndarray
    numbers: np.ndarray
    categories: np.ndarray

    def without(self, rows: np.ndarray) -> "Statements":
        """As if the marked firms had none."""
        return Statements(
            np.where(rows, np.nan, self.days),
            np.where(rows, np.nan, self.periods),
            np.where(rows[:, None], np.float32("nan"), self.numbers),
            np.where(rows[:, None], np.array(None), self.categories),
        )


@dataclass(frozen=True)
class Records:
    """`numbers[at[i]]` is the record that pointer `i` of some `Nodes` points to."""

    numbers: np.ndarray
    at: np.ndarray


class FeatureSource(Protocol):
    """Where stored features come from. Training, files and the endpoint differ only in which source they use."""

    def statements(self, feed: str, firms: np.ndarray, days: np.ndarray) -> Statements:
        """Each firm's latest row of the feed dated on or before its day."""

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        """Each key's row of exactly that month's snapshot."""

    def neighbours(self, keys: np.ndarray, months: np.ndarray) -> tuple[Nodes, Records]:
        """Like `nodes`, with their records. Their edges may be left out."""


def as_float32(values: Any) -> np.ndarray:
    """The precision of every feature, wherever it comes from. Clipping keeps sums of squares finite."""
    return np.asarray(values, np.float64).clip(-1e18, 1e18).astype(np.float32)
