"""Applications with everything that was known around them, as the arrays that models read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.ragged import Ragged

# `node` is a row of `Neighbours`, and `relation` a place in `FeatureSpec.relations`.
LINK = np.dtype([("node", "<i4"), ("relation", "<i4"), ("weight", "<f4"), ("share", "<f4")])
# `record` is a row of `Neighbours.records`, from `months` months before the snapshot (1 to 6).
RECENT = np.dtype([("record", "<i4"), ("months", "<i4")])


@dataclass(frozen=True)
class Neighbours:
    """The parties that edges lead to, once for each month. Values are on the asinh scale."""

    ids: np.ndarray
    # Columns as `FeatureSpec.profile`.
    profiles: np.ndarray
    recent: Ragged
    # Columns as `FeatureSpec.record_columns`.
    records: np.ndarray


@dataclass(frozen=True)
class Examples:
    """Applications with all that was known around them, as the arrays that a model reads."""

    spec: FeatureSpec
    # Raw values, with columns as `FeatureSpec.columns` and `FeatureSpec.categories`. Missing is NaN or None.
    table: np.ndarray
    categories: np.ndarray
    # Application x period (newest first) x `FeatureSpec.event_kinds`.
    periods: np.ndarray
    # Application x `FeatureSpec.groups` x `FeatureSpec.record_columns`: the members' means, NaN for an unknown group.
    members: np.ndarray
    # Whether anything is stored about the firm.
    known: np.ndarray
    # Whether it was known to be in default on the application's day, and so has a PD of 1.
    in_default: np.ndarray
    edges: Ragged
    neighbours: Neighbours
    # As `omissions` describes them. They go with `edges`.
    omissions: Ragged | None = None

    ROWWISE = ("table", "categories", "periods", "members", "known", "in_default")

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray) -> "Examples":
        omissions = None if self.omissions is None else self.omissions.take(rows)
        return replace(
            self,
            edges=self.edges.take(rows),
            omissions=omissions,
            **{n: getattr(self, n)[rows] for n in self.ROWWISE},
        )

    def column(self, name: str) -> np.ndarray:
        return self.table[:, self.spec.places[name]]

    def frame(self) -> pd.DataFrame:
        """The numeric and categorical columns, by name."""
        categories = pd.DataFrame(self.categories, columns=[column.name for column in self.spec.categories])
        numbers = pd.DataFrame(self.table, columns=self.spec.columns)
        return pd.concat([numbers.drop(columns=self.spec.withheld, errors="ignore"), categories], axis=1)

    @classmethod
    def concat(cls, parts: Iterable["Examples"]) -> "Examples":
        """Each part is let go once it is copied, so that a large book's examples are never held twice."""
        arrays: dict[str, _GrowingArray] = defaultdict(_GrowingArray)
        for part in parts:
            spec = part.spec
            for name, values in part.arrays(len(arrays["profiles"]), len(arrays["records"])):
                arrays[name].add(values)
            del part
        return cls.of_arrays(spec, {name: array.rows for name, array in arrays.items()})

    @classmethod
    def of_arrays(cls, spec: FeatureSpec, arrays: dict[str, Any]) -> "Examples":
        """The inverse of `arrays`."""
        whole = dict(arrays)
        whole["edges"] = Ragged.of_lengths(whole.pop("degrees"), whole["edges"])
        lengths, values = whole.pop("omission_lengths"), whole["omissions"]
        whole["omissions"] = Ragged.of_lengths(lengths, values) if len(values) else None
        whole["recent"] = Ragged.of_lengths(whole.pop("counts"), whole["recent"])
        return cls(
            spec, neighbours=Neighbours(*(whole.pop(part.name) for part in fields(Neighbours))), **whole
        )

    def arrays(self, first_node: int = 0, first_record: int = 0) -> Iterator[tuple[str, np.ndarray]]:
        """With only the neighbours and records that these rows lead to, numbered from the given places."""
        yield from ((name, getattr(self, name)) for name in self.ROWWISE)
        around, edges = self.neighbours, self.edges.cells.copy()
        nodes, node = np.unique(edges["node"], return_inverse=True)
        recent = around.recent.take(nodes)
        records, record = np.unique(recent.cells["record"], return_inverse=True)
        edges["node"], recent.cells["record"] = first_node + node, first_record + record
        yield from (("edges", edges), ("degrees", self.edges.lengths))
        omissions = self.omissions or Ragged.of_lengths(np.zeros(len(self), int), np.empty(0, np.float32))
        yield from (("omissions", omissions.cells), ("omission_lengths", omissions.lengths))
        yield from (("recent", recent.cells), ("counts", recent.lengths))
        yield from (("ids", around.ids[nodes]), ("profiles", around.profiles[nodes]))
        yield "records", around.records[records]


class _GrowingArray:
    """An array that grows in place."""

    def __init__(self) -> None:
        self.rows: Any = ()
        self._texts: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, values: np.ndarray) -> None:
        if values.dtype == object:
            # Each month's files give new copies of the same ids and codes.
            values = np.frompyfunc(self._texts.setdefault, 2, 1)(values, values)
        if not (start := len(self)):
            self.rows = np.array(values, order="C")
            return
        self.rows.resize((start + len(values), *values.shape[1:]), refcheck=False)
        self.rows[start:] = values
