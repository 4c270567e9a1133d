"""Applications with everything that was known around them, as the arrays that models read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from features.layout import Layout
from features.ragged import Ragged

# `node` is a row of `Neighbours`, and `relation` a place in `Layout.relations`.
LINK = np.dtype([("node", "<i4"), ("relation", "<i4"), ("weight", "<f4"), ("share", "<f4")])
# `record` is a row of `Neighbours.records`, from `months` months before the snapshot (1 to 6).
RECENT = np.dtype([("record", "<i4"), ("months", "<i4")])


@dataclass(frozen=True)
class Neighbours:
    """The parties that edges lead to, once for each month. Values are on the asinh scale."""

    ids: np.ndarray
    # Columns as `Layout.profile`.
    profiles: np.ndarray
    recent: Ragged
    # Columns as `Layout.record_columns`.
    records: np.ndarray


@dataclass(frozen=True)
class Examples:
    layout: Layout
    # Raw values, with columns as `Layout.columns` and `Layout.categories`. Missing is NaN or None.
    table: np.ndarray
    categories: np.ndarray
    # Application x period (newest first) x `Layout.event_kinds`.
    periods: np.ndarray
    # Application x `Layout.groups` x `Layout.record_columns`: the members' means, NaN for an unknown group.
    members: np.ndarray
    # Whether anything is stored about the firm.
    known: np.ndarray
    # Whether it was known to be in default on the application's day, and so has a PD of 1.
    in_default: np.ndarray
    edges: Ragged
    neighbours: Neighbours

    ROWWISE = ("table", "categories", "periods", "members", "known", "in_default")

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray) -> "Examples":
        return replace(self, edges=self.edges.take(rows), **{n: getattr(self, n)[rows] for n in self.ROWWISE})

    def column(self, name: str) -> np.ndarray:
        return self.table[:, self.layout.places[name]]

    def frame(self) -> pd.DataFrame:
        """The numeric and categorical columns, by name."""
        categories = pd.DataFrame(self.categories, columns=[column.name for column in self.layout.categories])
        return pd.concat([pd.DataFrame(self.table, columns=self.layout.columns), categories], axis=1)

    @classmethod
    def concat(cls, parts: Sequence["Examples"]) -> "Examples":
        if len(parts) == 1:
            return parts[0]
        around = [part.neighbours for part in parts]
        neighbours = Neighbours(
            np.concatenate([n.ids for n in around]),
            np.concatenate([n.profiles for n in around]),
            _shifted([n.recent for n in around], "record", [len(n.records) for n in around]),
            np.concatenate([n.records for n in around]),
        )
        return cls(
            parts[0].layout,
            edges=_shifted([part.edges for part in parts], "node", [len(n.ids) for n in around]),
            neighbours=neighbours,
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in cls.ROWWISE},
        )


def _shifted(parts: list[Ragged], field: str, sizes: list[int]) -> Ragged:
    """Join rows whose `field` points into tables of these sizes, which are joined too."""
    joined = Ragged.concat(parts)
    joined.cells[field] += np.repeat(np.cumsum([0, *sizes[:-1]]), [len(part.cells) for part in parts])
    return joined
