"""Snapshots and records as the Parquet files that Feast's offline store reads."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spillover.core.checksums import checksum_file, sealed, verified
from spillover.core.files import PARTIAL
from spillover.data.lookup import Finder
from spillover.data.tables import Columns
from spillover.features.days import first_day
from spillover.features.graph.snapshot import Snapshot
from spillover.features.history.facts import own
from spillover.features.history.history import History
from spillover.features.keys import row_keys
from spillover.features.ragged import Ragged
from spillover.features.rows import PARTS, Nodes, Statements

FLOAT = np.dtype("<f4")
SECONDS_IN_DAY = 86_400
RECORD_COLUMNS = ["record", "numbers"]
# Small, so that `KeyedStore` reads little beside a firm's own rows.
ROW_GROUP = 512
# The remedy for any damaged file of a feature version.
REBUILD = (
    "Run `spillover repair` to rebuild it from the stored book. "
    "`spillover refresh` also rebuilds the current features."
)


def timestamps(days: np.ndarray) -> pa.Array:
    return pa.array(np.asarray(days, np.int64) * SECONDS_IN_DAY * 10**6, pa.timestamp("us", "UTC"))


def write(table: pa.Table, path: Path, row_group: int | None = ROW_GROUP) -> None:
    with sealed(path) as partial:
        pq.write_table(
            table,
            partial,
            row_group_size=row_group,
            compression="zstd",
            compression_level=1,
            use_dictionary=["categories"],
            write_statistics=["known"],
        )


def restore(table: pa.Table, path: Path) -> None:
    """Write a damaged file again, but only if the result is the very file that its checksum was taken of."""
    path.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as scratch, suppress(FileNotFoundError):
        # Release 0.1.0 left the size of row groups to Arrow.
        for row_group in (ROW_GROUP, None):
            write(table, draft := Path(scratch, path.name), row_group)
            if checksum_file(draft).read_bytes() == checksum_file(path).read_bytes():
                draft.replace(path)
                return


def read(path: Path, columns: list[str] | None = None) -> pa.Table:
    with pq.ParquetFile(verified(path, REBUILD)) as file:
        return file.read(columns)


def snapshot_table(snapshot: Snapshot, month: int) -> pa.Table:
    columns = {
        "node": pa.array(snapshot.keys, pa.int64()),
        "known": timestamps(np.full(len(snapshot.keys), first_day(month))),
        "id": pa.array(snapshot.nodes.ids, pa.string()),
    } | {name: to_binary(getattr(snapshot.nodes, name)) for name in PARTS}
    return pa.table(columns, metadata={"counts": json.dumps(snapshot.counts)})


def figure_counts(path: Path) -> dict[str, int]:
    return json.loads(pq.read_schema(verified(path, REBUILD)).metadata[b"counts"])


def read_nodes(table: pa.Table) -> Nodes:
    ragged = (from_binary(table[name], dtype) for name, dtype in PARTS.items())
    return Nodes(table["id"].to_numpy(zero_copy_only=False), *ragged)


def records_table(history: History, table: str, rows: np.ndarray) -> pa.Table:
    categories = [own(name) for name in history.schema.of(table).categories if table != "applications"]
    facts = history.records[table].rows.filter(["key", "party", "day", "period", *categories]).iloc[rows]
    numbers = np.ascontiguousarray(history.numbers[table][rows])
    columns = {
        "record": facts["key"].to_numpy(),
        "firm": history.keys[facts["party"]],
        "known": timestamps(facts["day"]),
        "day": facts["day"].to_numpy(np.int64),
        "numbers": to_binary(Ragged.of_lengths(np.full(len(rows), numbers.shape[1]), numbers.ravel())),
    }
    if table != "applications":
        columns["period"] = facts["period"].to_numpy(np.int64)
        values = facts[categories]
        # Firms share a few combinations, so each is written out once.
        combination = row_keys(values) if values.shape[1] else np.zeros(len(rows))
        _, first, which = np.unique(combination, return_index=True, return_inverse=True)
        distinct = values.iloc[first].to_numpy(object, na_value=None).tolist()
        columns["categories"] = pa.array([json.dumps(row) for row in distinct], pa.string()).take(which)
    return pa.table(columns)


def read_records(table: pa.Table, width: int) -> tuple[Finder, np.ndarray]:
    """From `RECORD_COLUMNS`: the place of a record's key, and records x numbers."""
    numbers = from_binary(table["numbers"], FLOAT).cells.reshape(len(table), width)
    return Finder(table["record"].to_numpy()), numbers


def read_statements(table: pa.Table, firms: Columns) -> Statements:
    """From the rows of a left join, in which a firm without a statement is null throughout."""
    days = np.stack(
        [table[name].cast(pa.float64()).to_numpy(zero_copy_only=False) for name in ("day", "period")]
    )
    found = ~np.isnan(days[0])
    return statements(
        days,
        from_binary(table["numbers"], FLOAT).cells,
        table["categories"].filter(found).to_pylist(),
        firms,
    )


def statements(days: np.ndarray, numbers: np.ndarray, categories: list[str], firms: Columns) -> Statements:
    """`days` is `Statements.days` and `.periods`. `numbers` (flat) and `categories` (JSON) skip the rows of NaN."""
    known, periods = days
    found = ~np.isnan(periods)
    made = Statements(
        known,
        periods,
        np.full((len(periods), len(firms.numbers)), np.nan, np.float32),
        np.full((len(periods), len(firms.categories)), None),
    )
    if found.any():
        made.numbers[found] = numbers.reshape(found.sum(), len(firms.numbers))
        places: dict[str, int] = {}
        which = [places.setdefault(text, len(places)) for text in categories]
        made.categories[found] = np.array(json.loads(f"[{','.join(places)}]"), object)[which]
    return made


def to_binary(ragged: Ragged) -> pa.Array:
    offsets = pa.py_buffer(ragged.starts * ragged.cells.itemsize)
    return pa.Array.from_buffers(
        pa.large_binary(), len(ragged), [None, offsets, pa.py_buffer(ragged.cells.view(np.uint8))]
    )


def from_binary(column: pa.ChunkedArray, dtype: np.dtype) -> Ragged:
    array = column.cast(pa.large_binary()).fill_null(b"").combine_chunks()
    if not len(array):
        return Ragged.of_bytes([], dtype)
    _, offsets, data = array.buffers()
    starts = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    flat = np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]
    return Ragged((starts - starts[0]) // dtype.itemsize, flat.view(dtype))
