"""A few rows of a large Parquet file, without reading the rest."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spillover.core.checksums import verified

# Enough for every month of a long book's applications, aliases and ratings.
FILES_HELD = 512


class KeyedFile:
    """It holds one column, and reads only the row groups in which that has a wanted value."""

    def __init__(self, path: Path, key: str) -> None:
        with pq.ParquetFile(path) as file:
            self._path, self._footer, self.schema = path, file.metadata, file.schema_arrow
            self.keys = file.read([key])[key]
        groups = map(self._footer.row_group, range(self._footer.num_row_groups))
        self._ends = np.cumsum([group.num_rows for group in groups])

    def rows(self, wanted: Collection[object], columns: list[str] | None = None) -> pa.Table:
        """In the file's order."""
        found = pc.is_in(self.keys, pa.array(wanted, self.keys.type))
        at = np.flatnonzero(found.to_numpy())
        if not len(at):
            return self.schema.empty_table().select(columns or self.schema.names)
        groups, group = np.unique(np.searchsorted(self._ends, at, side="right"), return_inverse=True)
        ends_as_read = np.diff(self._ends, prepend=0)[groups].cumsum()
        with pq.ParquetFile(self._path, metadata=self._footer) as file:
            table = file.read_row_groups(groups.tolist(), columns, use_threads=False)
        return table.take(at + (ends_as_read - self._ends[groups])[group])


def keyed(path: Path, key: str, remedy: str) -> KeyedFile:
    """The file is checked against its checksum when it is first opened, and whenever it has changed since."""
    return _opened(path, key, remedy, path.exists() and path.stat().st_mtime_ns)


@lru_cache(FILES_HELD)
def _opened(path: Path, key: str, remedy: str, changed_at: int) -> KeyedFile:
    return KeyedFile(verified(path, remedy), key)
