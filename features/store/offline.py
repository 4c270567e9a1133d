"""Rows of any month, looked up by key in a feature version's offline files."""

import threading
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.project import Project
from spillover.data import versions
from spillover.data.lookup import Finder, Timeline
from spillover.data.tables import Book
from spillover.features.days import month_name
from spillover.features.graph.network import Network
from spillover.features.graph.snapshot import take_snapshot
from spillover.features.history.history import History
from spillover.features.rows import RECORD_TABLES, WINDOW_MONTHS, Nodes, Records, Statements
from spillover.features.store import parquet
from spillover.features.store.feature_version import FeatureVersion

STATEMENT_COLUMNS = ["firm", "day", "period", "numbers", "categories"]
# For each of `RECORD_TABLES`: the place of a record's key, and records x numbers.
RecordTables = list[tuple[Finder, np.ndarray]]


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
        table, timeline = self._statements_on(days)
        at = timeline.latest(firms, days)
        return parquet.read_statements(table.take(pa.array(at, mask=at < 0)), columns)

    def latest_statements(self, paths: list[Path] | None = None) -> pa.Table | None:
        """Each firm's last row in these months' files, or in all. They are read one at a time, to save memory."""
        parts, seen = [], np.empty(0, np.int64)
        for path in reversed(self.feature_version.paths("firms") if paths is None else paths):
            month = parquet.read(path, STATEMENT_COLUMNS)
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

    def records(self, pointers: np.ndarray, among: RecordTables | None = None) -> Records:
        """The records that these `POINTER`s lead to, which are looked for `among` some or else among all."""
        widths = [len(self.feature_version.schema.of(table).numbers) for table in RECORD_TABLES]
        at, found, count = np.empty(len(pointers), np.int64), [], 0
        for table, (find, numbers) in enumerate((among or self._records) if len(pointers) else ()):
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
            table = parquet.read(path)
            return Finder(table["node"].to_numpy()), parquet.read_nodes(table)
        # Only months with applications are stored. Any other comes from the book, by the same code.
        with self._computing:
            snapshot = take_snapshot(self._network_at(month), month)
        return Finder(snapshot.keys), snapshot.nodes

    def _network_at(self, month: int) -> Network:
        """Of only the rows that this month's snapshot can see. It is not kept, as it may be most of the book."""
        stored = versions.Stored.open(self.project, self.feature_version.book)
        tables = {}
        for name, table in stored.tables.items():
            first = month_name(month - WINDOW_MONTHS) if name == "payments" else ""
            tables[name] = table.read(months=[at for at in table.months if first <= at < month_name(month)])
        return Network(self.feature_version.history(Book(tables, stored.schema)))

    @cached_property
    def network(self) -> Network:
        """Of the whole book."""
        return Network(self.feature_version.history(versions.load(self.project, self.feature_version.book)))

    @cached_property
    def _records(self) -> RecordTables:
        return [self._read_records(kind, self.feature_version.paths(kind)) for kind in RECORD_TABLES]

    def _read_records(
        self, kind: str, paths: list[Path], wanted: Finder | None = None
    ) -> tuple[Finder, np.ndarray]:
        width = len(self.feature_version.schema.of(kind).numbers)
        keys, numbers = [np.empty(0, np.int64)], [np.empty((0, width), np.float32)]
        for path in paths:
            table = parquet.read(path, ["record", "numbers"])
            if wanted is not None:
                table = table.filter(wanted(table["record"].to_numpy()) >= 0)
            keys.append(table["record"].to_numpy())
            numbers.append(
                parquet.from_binary(table["numbers"], parquet.FLOAT).cells.reshape(len(table), width)
            )
        return Finder(np.concatenate(keys)), np.concatenate(numbers)

    def _statements_on(self, days: np.ndarray) -> tuple[pa.Table, Timeline]:
        """Rows among which is each firm's latest statement on each of these days."""
        return self._statements

    @cached_property
    def _statements(self) -> tuple[pa.Table, Timeline]:
        return in_time(
            [parquet.read(path, STATEMENT_COLUMNS) for path in self.feature_version.paths("firms")]
        )


def in_time(statements: list[pa.Table]) -> tuple[pa.Table, Timeline]:
    table = pa.concat_tables(statements).combine_chunks()
    return table, Timeline(table["firm"].to_numpy(), table["day"].to_numpy())


class SequentialStore(OfflineStore):
    """For a reader that goes through the months in order, beside a training set that leaves little room."""

    MONTHS_HELD = 1


class ScenarioStore(OfflineStore):
    """The features of a history that did not happen. Its snapshots are computed, and never stored."""

    def __init__(self, project: Project, feature_version: FeatureVersion, history: History) -> None:
        super().__init__(project, feature_version)
        self.network = Network(history)

    def _snapshot(self, month: int) -> tuple[Finder, Nodes]:
        snapshot = take_snapshot(self.network, month)
        return Finder(snapshot.keys), snapshot.nodes
