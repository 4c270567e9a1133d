"""A list of rows of different lengths, held in two flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """Row `i` is `cells[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    cells: np.ndarray

    @classmethod
    def of_lengths(cls, lengths: Any, cells: np.ndarray) -> "Ragged":
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return cls(starts, cells)

    @classmethod
    def grouped(cls, owners: np.ndarray, cells: np.ndarray, rows: int) -> "Ragged":
        """Put each cell in its owner's row, keeping the cells' order."""
        return cls.of_lengths(
            np.bincount(owners, minlength=rows), cells.take(np.argsort(owners, kind="stable"))
        )

    @classmethod
    def of_bytes(cls, rows: Sequence[bytes], dtype: np.dtype) -> "Ragged":
        return cls.of_lengths(
            [len(row) // dtype.itemsize for row in rows], np.frombuffer(b"".join(rows), dtype)
        )

    @classmethod
    def concat(cls, parts: Sequence["Ragged"]) -> "Ragged":
        return cls.of_lengths(
            np.concatenate([part.lengths for part in parts]), np.concatenate([part.cells for part in parts])
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The row of each cell."""
        return np.arange(len(self)).repeat(self.lengths)

    def take(self, rows: np.ndarray) -> "Ragged":
        """The given rows, in that order. Row -1 is empty."""
        first = self.starts[rows]
        lengths = np.where(rows < 0, 0, self.starts[rows + 1] - first)
        ends = lengths.cumsum()
        at = (first - ends + lengths).repeat(lengths)
        return Ragged.of_lengths(lengths, self.cells.take(at + np.arange(len(at))))

    def where(self, keep: np.ndarray) -> "Ragged":
        """The same rows, with only the cells that `keep` marks."""
        return Ragged(np.concatenate([[0], keep.cumsum()])[self.starts], self.cells.compress(keep))


def cells(dtype: np.dtype, **fields: Any) -> np.ndarray:
    """A structured array from its fields, of which the first is an array and the rest may be scalars."""
    made = np.empty(len(next(iter(fields.values()))), dtype)
    for name, values in fields.items():
        made[name] = values
    return made


def rank_in_run(owners: np.ndarray) -> np.ndarray:
    """0, 1, 2... within each run of equal values."""
    at = np.arange(len(owners))
    return at - np.maximum.accumulate(np.where(np.diff(owners, prepend=-1) != 0, at, 0))
