"""The endpoint's source for earlier dates. It holds the rows of the last months asked for, never the whole book."""

from functools import lru_cache

import numpy as np
import pyarrow as pa

from spillover.core.project import Project
from spillover.data.lookup import Finder, Timeline
from spillover.features.days import month_name, month_of
from spillover.features.rows import RECORD_TABLES, Nodes, Records
from spillover.features.store import parquet
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import STATEMENT_COLUMNS, OfflineStore, RecordTables, in_time


class PastStore(OfflineStore):
    MONTHS_HELD = 2

    def __init__(self, project: Project, feature_version: FeatureVersion) -> None:
        super().__init__(project, feature_version)
        self._records_of = lru_cache(self.MONTHS_HELD)(self._read_records_of)
        self._statements_of = lru_cache(self.MONTHS_HELD)(self._read_statements_of)

    def neighbours(self, keys: np.ndarray, months: np.ndarray) -> tuple[Nodes, Records]:
        nodes = self._look_up(keys, months, edges=False)
        among = self._records_of(tuple(np.unique(months).tolist())) if len(nodes.pointers.cells) else None
        return nodes, self.records(nodes.pointers.cells, among)

    def _statements_on(self, days: np.ndarray) -> tuple[pa.Table, Timeline]:
        return self._statements_of(month_name(month_of(days.min())), month_name(month_of(days.max())))

    def _read_records_of(self, months: tuple[int, ...]) -> RecordTables:
        """The records to which these months' snapshots point."""
        keys = np.concatenate([self.snapshot(month)[1].pointers.cells["record"] for month in months])
        wanted, last = Finder(np.unique(keys)), month_name(max(months))
        return [
            self._read_records(kind, [p for p in self.feature_version.paths(kind) if p.stem < last], wanted)
            for kind in RECORD_TABLES
        ]

    def _read_statements_of(self, first: str, last: str) -> tuple[pa.Table, Timeline]:
        """The statements of the months from `first` to `last`, and each firm's latest one before them."""
        paths = self.feature_version.paths("firms")
        earlier = self.latest_statements([path for path in paths if path.stem < first])
        if earlier is None:
            earlier = parquet.read(paths[0], STATEMENT_COLUMNS).slice(0, 0)
        within = [path for path in paths if first <= path.stem <= last]
        return in_time([earlier, *(parquet.read(path, STATEMENT_COLUMNS) for path in within)])
