"""Rows of any month, looked up by key in a feature version's offline files."""

import copy
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover.core.project import Project
from spillover.data.lookup import Finder, Timeline
from spillover.features.days import month_name, to_days
from spillover.features.graph.network import Network
from spillover.features.graph.snapshot import take_snapshot
from spillover.features.history.history import History
from spillover.features.rows import Nodes, Records, Statements
from spillover.features.store import parquet
from spillover.features.store.feature_version import RECENT, FeatureVersion

STATEMENT_COLUMNS = ["firm", "day", "period", "numbers", "categories"]
# For each record table: the place of a record's key, and records x numbers.
RecordTables = list[tuple[Finder, np.ndarray]]


class OfflineStore:
    """It holds the rows of the last months asked for, never the whole book. Months are cheapest in order."""

    MONTHS_HELD = SNAPSHOTS_HELD = 2

    def __init__(self, project: Project, feature_version: FeatureVersion) -> None:
        self.project, self.feature_version = project, feature_version
        self._computing = threading.Lock()
        self.forget()

    def forget(self) -> None:
        """Give back the memory of all that was read."""
        self.snapshot = lru_cache(self.SNAPSHOTS_HELD)(self._snapshot)
        self._records_of = lru_cache(self.MONTHS_HELD)(self._read_records)
        self._statements_of = {
            feed: lru_cache(self.MONTHS_HELD)(partial(self._read_statements, feed))
            for feed in self.feature_version.schema.firm_feeds
        }
        # What was read last. The next month shares most of it, and so needs only one more file.
        self._last_records: RecordTables = []
        self._last_statements: dict[str, tuple[int, list[pa.Table]]] = {}

    def statements(self, feed: str, firms: np.ndarray, days: np.ndarray) -> Statements:
        columns, months = self.feature_version.schema.of(feed), sorted(self.feature_version.files[feed])
        if not months or not len(firms):
            return parquet.statements(np.full((2, len(firms)), np.nan), np.empty(0), [], columns)
        starts = to_days(np.array(months, "datetime64[M]"))
        groups, parts = _grouped((np.searchsorted(starts, days, side="right") - 1).clip(0)), []
        for file, rows in groups.items():
            table, timeline = self._statements_of[feed](file)
            at = timeline.latest(firms[rows], days[rows])
            parts.append(table.take(pa.array(at, mask=at < 0)))
        order = np.argsort(np.concatenate(list(groups.values())))
        return parquet.read_statements(pa.concat_tables(parts).take(order), columns)

    def latest_statements(self, feed: str) -> pa.Table | None:
        """Each firm's last row."""
        paths = self.feature_version.latest_paths(feed)
        parts = _last_of_each_firm(parquet.read(path, STATEMENT_COLUMNS) for path in reversed(paths))
        return pa.concat_tables(parts).combine_chunks() if parts else None

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        groups = _grouped(months)
        parts = [self._look_up(keys[rows], month, edges=True) for month, rows in groups.items()]
        return _as_asked(Nodes.concat([Nodes.blank(0), *parts]), groups)

    def neighbours(self, keys: np.ndarray, months: np.ndarray) -> tuple[Nodes, Records]:
        groups, parts, found = _grouped(months), [Nodes.blank(0)], []
        for month, rows in groups.items():
            parts.append(self._look_up(keys[rows], month, edges=False))
            if len(pointers := parts[-1].pointers.cells):
                found.append(self._records_for(pointers, month))
        nodes = _as_asked(Nodes.concat(parts), groups)
        return nodes, self._joined(nodes.pointers.cells, found)

    def records(self, pointers: np.ndarray) -> Records:
        """The records that these `POINTER`s of the latest snapshot lead to."""
        return self._joined(pointers, [self._records_of(self.feature_version.month)])

    def _look_up(self, keys: np.ndarray, month: int, *, edges: bool) -> Nodes:
        find, nodes = self.snapshot(month)
        return nodes.take(find(keys), edges=edges)

    def _records_for(self, pointers: np.ndarray, month: int) -> RecordTables:
        return _only(pointers, self._records_of(month))

    def _joined(self, pointers: np.ndarray, among: list[RecordTables]) -> Records:
        """Each record once, with the numbers of all tables side by side."""
        ends = np.cumsum([0, *self._widths])
        at, keys = np.empty(len(pointers), np.int64), list[np.ndarray]()
        for table in range(len(ends) - 1):
            mine = pointers["table"] == table
            distinct, inverse = np.unique(pointers["record"][mine], return_inverse=True)
            at[mine] = inverse + sum(map(len, keys))
            keys.append(distinct)
        joined = np.full((sum(map(len, keys)), ends[-1]), np.nan, np.float32)
        for table, rows in enumerate(np.split(joined, np.cumsum([len(of) for of in keys[:-1]]))):
            _fill(rows[:, ends[table] : ends[table + 1]], keys[table], (tables[table] for tables in among))
        return Records(joined, at)

    def _snapshot(self, month: int) -> tuple[Finder, Nodes]:
        if path := self.feature_version.snapshot_path(month):
            table = parquet.read(path)
            return Finder(table["node"].to_numpy()), parquet.read_nodes(table)
        # Only months with applications are stored. Any other comes from the book, by the same code.
        with self._computing:
            snapshot = take_snapshot(self.feature_version.network(self.project, month), month)
        return Finder(snapshot.keys), snapshot.nodes

    @property
    def _widths(self) -> list[int]:
        schema = self.feature_version.schema
        return [len(schema.of(table).numbers) for table in schema.record_tables]

    def _read_records(self, month: int) -> RecordTables:
        """The records to which the month's snapshot points."""
        pointers, held, found = self.snapshot(month)[1].pointers.cells, self._last_records, []
        kinds = self.feature_version.schema.record_tables
        for table, (kind, width) in enumerate(zip(kinds, self._widths, strict=True)):
            keys = np.sort(pointers["record"][pointers["table"] == table])
            numbers = np.full((len(keys), width), np.nan, np.float32)
            paths = [path for path in self.feature_version.paths(kind) if path.stem < month_name(month)]
            paths += [
                path for path in self.feature_version.paths(RECENT + kind) if path.stem == month_name(month)
            ]
            files = (
                parquet.read_records(parquet.read(path, parquet.RECORD_COLUMNS), width)
                for path in reversed(paths)
            )
            _fill(numbers, keys, chain(held[table : table + 1], files))
            found.append((Finder(keys), numbers))
        self._last_records = found
        return found

    def _read_statements(self, feed: str, file: int) -> tuple[pa.Table, Timeline]:
        """The statements in the month's file with this number, after each firm's latest earlier one."""
        paths, (last, held) = self.feature_version.paths(feed), self._last_statements.get(feed, (-1, []))
        if last >= file:
            last, held = -1, []
        between = (parquet.read(path, STATEMENT_COLUMNS) for path in reversed(paths[last + 1 : file]))
        parts = [*_last_of_each_firm(chain(between, held)), parquet.read(paths[file], STATEMENT_COLUMNS)]
        table = pa.concat_tables(parts).combine_chunks()
        self._last_statements[feed] = file, [table]
        return table, Timeline(table["firm"].to_numpy(), table["day"].to_numpy())


def _grouped(values: np.ndarray) -> dict[int, np.ndarray]:
    """The places of each value, the lowest value first."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def _as_asked(nodes: Nodes, groups: dict[int, np.ndarray]) -> Nodes:
    """`nodes` are in the order of `groups`."""
    order = np.concatenate([np.empty(0, int), *groups.values()])
    return nodes if (np.diff(order) > 0).all() else nodes.take(np.argsort(order))


def _only(pointers: np.ndarray, among: RecordTables) -> RecordTables:
    kept = []
    for table, (find, numbers) in enumerate(among):
        keys = np.sort(pointers["record"][pointers["table"] == table])
        kept.append((Finder(keys), numbers[find(keys)]))
    return kept


def _fill(numbers: np.ndarray, keys: np.ndarray, sources: Iterator[tuple[Finder, np.ndarray]]) -> None:
    """Give each key's row of `numbers` its record from the first source that has it. No source is read in vain."""
    missing = np.arange(len(keys))
    while len(missing) and (source := next(sources, None)):
        at = source[0](keys[missing])
        numbers[missing[at >= 0]] = source[1][at[at >= 0]]
        missing = missing[at < 0]


def _last_of_each_firm(newest_first: Iterable[pa.Table]) -> list[pa.Table]:
    """Of tables in which a firm's rows are in order of day. They are taken one at a time, to save memory."""
    parts, seen = [], np.empty(0, np.int64)
    for table in newest_first:
        firms = pd.Index(table["firm"].to_numpy())
        last = ~firms.duplicated("last") & ~firms.isin(seen)
        parts.append(table.filter(last))
        seen = np.append(seen, firms[last])
    return parts


class SequentialStore(OfflineStore):
    """For a reader that goes through the months in order, and never comes back to one."""

    MONTHS_HELD = SNAPSHOTS_HELD = 1


class ScenarioStore(OfflineStore):
    """The features of a history that did not happen. Its snapshots are computed, and never stored."""

    def __init__(self, project: Project, feature_version: FeatureVersion, history: History) -> None:
        super().__init__(project, feature_version)
        self._given = self.network = Network(history)

    def suppose(self, parties: np.ndarray, day: int) -> None:
        """Add these defaults to its history, instead of earlier ones. Payments and records are not read again."""
        self.network = copy.copy(self._given)
        self.network.history = self._given.history.with_defaults(parties, day)
        self.snapshot.cache_clear()

    def _snapshot(self, month: int) -> tuple[Finder, Nodes]:
        snapshot = take_snapshot(self.network, month)
        return Finder(snapshot.keys), snapshot.nodes
