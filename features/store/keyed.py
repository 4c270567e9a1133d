"""A few firms' rows of a feature version's last month, without reading that month whole."""

import json

import numpy as np
import pyarrow as pa

from spillover.data.lookup import Finder, Timeline
from spillover.data.storage.keyed import KeyedFile, keyed
from spillover.features.days import first_day, month_name
from spillover.features.rows import PARTS, Nodes, Statements
from spillover.features.store import parquet
from spillover.features.store.feature_version import RECENT
from spillover.features.store.offline import STATEMENT_COLUMNS, OfflineStore, RecordTables


class KeyedStore(OfflineStore):
    """It gives the same rows as `OfflineStore`, which answers for any earlier month."""

    def statements(self, feed: str, firms: np.ndarray, days: np.ndarray) -> Statements:
        version = self.feature_version
        if not version.paths(RECENT + feed) or (days < first_day(version.month) - 1).any():
            return super().statements(feed, firms, days)
        table = pa.concat_tables(
            keyed(path, "firm", parquet.REBUILD).rows(firms, STATEMENT_COLUMNS)
            for path in version.latest_paths(feed)
        )
        at = Timeline(table["firm"].to_numpy(), table["day"].to_numpy()).latest(firms, days)
        return parquet.read_statements(table.take(pa.array(at, mask=at < 0)), version.schema.of(feed))

    def ids(self) -> pa.ChunkedArray:
        """Of every party and group in the last month."""
        return self._snapshot_by("id").keys

    def figure_names(self) -> list[str]:
        """Those that any party has in the last month."""
        return list(json.loads(self._snapshot_by("node").schema.metadata[b"counts"]))

    def _look_up(self, keys: np.ndarray, month: int, *, edges: bool) -> Nodes:
        if month != self.feature_version.month:
            return super()._look_up(keys, month, edges=edges)
        table = self._snapshot_by("node").rows(keys, ["node", "id", *PARTS])
        return parquet.read_nodes(table).take(Finder(table["node"].to_numpy())(keys), edges=edges)

    def _records_for(self, pointers: np.ndarray, month: int) -> RecordTables:
        version, found = self.feature_version, []
        for table, (kind, width) in enumerate(zip(version.schema.record_tables, self._widths, strict=True)):
            keys, recent = pointers["record"][pointers["table"] == table], version.paths(RECENT + kind)
            if not len(keys):
                found.append((Finder(keys), np.empty((0, width), np.float32)))
            elif month == version.month and recent:
                rows = keyed(recent[0], "record", parquet.REBUILD).rows(keys, parquet.RECORD_COLUMNS)
                found.append(parquet.read_records(rows, width))
            else:
                return super()._records_for(pointers, month)
        return found

    def _snapshot_by(self, key: str) -> KeyedFile:
        version = self.feature_version
        path = version.folder / "snapshots" / f"{month_name(version.month)}.parquet"
        return keyed(path, key, parquet.REBUILD)
