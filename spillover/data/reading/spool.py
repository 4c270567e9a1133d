"""Holds a table's cells between two steps: in memory while they are few, and on disk after that."""

import uuid
from collections.abc import Callable, Iterator, MutableMapping
from functools import partial
from pathlib import Path

import pyarrow as pa

from spillover.data.storage import tables


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder, self._cells = folder, 0

    def put(self, rows: pa.Table) -> Callable[[], pa.Table]:
        """Gives what reads the rows again. Rows on disk are mapped, and take memory only while they are in use."""
        self._cells += rows.num_rows * rows.num_columns
        if self._cells <= tables.BATCH_CELLS:
            return lambda: rows
        path = self.folder / f"{uuid.uuid4().hex}.arrow"
        with pa.ipc.new_file(str(path), rows.schema) as file:
            file.write_table(rows)
        return _Mapped(path)


class SpooledCells(MutableMapping[str, pa.Array]):
    """Columns of equal length, by name."""

    def __init__(self, spool: Spool, cells: MutableMapping[str, pa.Array]) -> None:
        self._spool = spool
        rows = spool.put(pa.table(dict(cells)))
        self._columns = {name: partial(_column, rows, name) for name in cells}

    def __getitem__(self, name: str) -> pa.Array:
        return self._columns[name]()

    def __setitem__(self, name: str, cells: pa.Array) -> None:
        self._columns[name] = partial(_column, self._spool.put(pa.table({name: cells})), name)

    def __delitem__(self, name: str) -> None:
        del self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class _Mapped:
    """Its file goes when it does."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __call__(self) -> pa.Table:
        with pa.memory_map(str(self._path)) as file:
            return pa.ipc.open_file(file).read_all()

    def __del__(self) -> None:
        self._path.unlink(missing_ok=True)


def _column(rows: Callable[[], pa.Table], name: str) -> pa.Array:
    return rows()[name].chunk(0)
