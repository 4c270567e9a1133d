"""Rows of any month, looked up by key in a feature version's offline files."""

import threading
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from spillover.core.project import Project
from spillover.data.lookup import Finder, Timeline
from spillover.features.graph.network import Network
from spillover.features.graph.snapshot import take_snapshot
from spillover.features.history.history import History
from spillover.features.rows import RECORD_TABLES, Nodes, Records, Statements
from spillover.features.store import parquet
from spillover.features.store.feature_version import FeatureVersion

STATEMENT_COLUMNS = ["firm", "day", "period", "numbers", "categories"]


class OfflineStore:
    MONTHS_HELD = 4

    def __init__(self, project: Project, feature_version: FeatureVersion) -> None:
        self.project, self.feature_version = project, feature_version
        self._computing = threading.Lock()
        self.snapshot = lru_cache(self.MONTHS_HELD)(self._snapshot)

    def statements(self, firms: np.ndarray, days: np.ndarray) -> Statements:
        columns = self.feature_version.schema.of("firms")
        if not self.feature_version.files["firms"]:
            return parquet.statements(np.full(len(firms), np.nan), np.empty(0), [], columns)
        table, timeline = self._statements
        at = timeline.latest(firms, days)
        return parquet.read_statements(table.take(pa.array(at, mask=at < 0)), columns)

    def latest_statements(self) -> pa.Table | None:
        """Each firm's last row. Months are read one at a time, since this runs beside a whole training set."""
        parts, seen = [], np.empty(0, np.int64)
        for path in reversed(self.feature_version.paths("firms")):
            month = pq.ParquetFile(path).read(STATEMENT_COLUMNS)
            firms = pd.Index(month["firm"].to_numpy())
            last = ~firms.duplicated("last") & ~firms.isin(seen)
            parts.append(month.filter(last))
            seen = np.append(seen, firms[last])
        return pa.concat_tables(parts).combine_chunks() if parts else None

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        return self._look_up(keys, months, edges=True)

    def neighbours(self, keys: np.ndarray, months: np.ndarray) -> tuple[Nodes, Records]:
        nodes = self._look_up(keys, months, edges=False)
        return nodes, self.records(nodes.pointers.cells)

    def records(self, pointers: np.ndarray) -> Records:
        widths = [len(self.feature_version.schema.of(table).numbers) for table in RECORD_TABLES]
        at, found, count = np.empty(len(pointers), np.int64), [], 0
        for table, (find, numbers) in enumerate(self._records if len(pointers) else ()):
            mine = pointers["table"] == table
            keys, inverse = np.unique(pointers["record"][mine], return_inverse=True)
            at[mine], count = inverse + count, count + len(keys)
            found.append((slice(count - len(keys), count), numbers[find(keys)]))
        joined = np.full((count, sum(widths)), np.nan, np.float32)
        for table, (rows, numbers) in enumerate(found):
            joined[rows, sum(widths[:table]) : sum(widths[: table + 1])] = numbers
        return Records(joined, at)

    def forget(self) -> None:
        """Give back the memory of all that was read."""
        self.snapshot.cache_clear()
        for name in ("_records", "_statements"):
            vars(self).pop(name, None)

    def _look_up(self, keys: np.ndarray, months: np.ndarray, *, edges: bool) -> Nodes:
        order = np.argsort(months, kind="stable")
        distinct, starts = np.unique(months[order], return_index=True)
        parts = [Nodes.blank(0)]
        for month, rows in zip(distinct, np.split(order, starts[1:]), strict=False):
            find, nodes = self.snapshot(int(month))
            parts.append(nodes.take(find(keys[rows]), edges=edges))
        found = Nodes.concat(parts)
        return found if (np.diff(months) >= 0).all() else found.take(np.argsort(order))

    def _snapshot(self, month: int) -> tuple[Finder, Nodes]:
        if path := self.feature_version.snapshot_path(month):
            table = pq.ParquetFile(path).read()
            return Finder(table["node"].to_numpy()), parquet.read_nodes(table)
        # Only months with applications are stored. Any other comes from the book, by the same code.
        return self._computed(month)

    def _computed(self, month: int) -> tuple[Finder, Nodes]:
        with self._computing:
            snapshot = take_snapshot(self.network, month)
        return Finder(snapshot.keys), snapshot.nodes

    @cached_property
    def network(self) -> Network:
        from spillover.data import versions

        return Network(self.feature_version.history(versions.load(self.project, self.feature_version.book)))

    @cached_property
    def _records(self) -> list[tuple[Finder, np.ndarray]]:
        found = []
        for kind in RECORD_TABLES:
            width = len(self.feature_version.schema.of(kind).numbers)
            keys, numbers = [np.empty(0, np.int64)], [np.empty((0, width), np.float32)]
            for path in self.feature_version.paths(kind):
                table = pq.ParquetFile(path).read(["record", "numbers"])
                keys.append(table["record"].to_numpy())
                numbers.append(
                    parquet.from_binary(table["numbers"], parquet.FLOAT).cells.reshape(len(table), width)
                )
            found.append((Finder(np.concatenate(keys)), np.concatenate(numbers)))
        return found

    @cached_property
    def _statements(self) -> tuple[pa.Table, Timeline]:
        table = pa.concat_tables(
            pq.ParquetFile(path).read(STATEMENT_COLUMNS) for path in self.feature_version.paths("firms")
        )
        return table.combine_chunks(), Timeline(table["firm"].to_numpy(), table["day"].to_numpy())


class SequentialStore(OfflineStore):
    """For a reader that goes through the months in order, beside a training set that leaves little room."""

    MONTHS_HELD = 1


class ScenarioStore(OfflineStore):
    """The archive of a history that did not happen. Its snapshots are computed, and never stored."""

    def __init__(self, project: Project, feature_version: FeatureVersion, history: History) -> None:
        super().__init__(project, feature_version)
        self.network = Network(history)

    def _snapshot(self, month: int) -> tuple[Finder, Nodes]:
        return self._computed(month)
