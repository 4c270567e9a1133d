"""The online store's rows. Each holds all of a party's fields in one value, so that it takes one read."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spillover.core.checksums import verified
from spillover.data.tables import Columns
from spillover.features.ragged import Ragged
from spillover.features.rows import PARTS, POINTER, Nodes, Statements
from spillover.features.store import parquet
from spillover.features.store.offline import OfflineStore

# A row begins with the length of each of its fields.
NODE_LENGTHS, STATEMENT_LENGTHS = struct.Struct("<5I"), struct.Struct("<3I")
BATCH = 20_000

# Keys, and the row of each.
Batch = tuple[np.ndarray, pa.LargeBinaryArray]


def join_key(kind: str) -> str:
    """The name that Feast has for the key of a kind of row: of `snapshots`, or of a feed about firms."""
    return "node" if kind == "snapshots" else "firm"


def node_rows(offline: OfflineStore) -> Iterator[Batch]:
    """The online month's nodes, with their records folded in so that neighbours take one read."""
    path = offline.feature_version.snapshot_path(offline.feature_version.month)
    assert path
    with pq.ParquetFile(verified(path, parquet.REBUILD)) as file:
        for batch in file.iter_batches(BATCH, columns=["node", "id", *PARTS], use_threads=False):
            pointers = parquet.from_binary(pa.chunked_array([batch["pointers"]]), POINTER)
            records = offline.records(pointers.cells)
            numbers = Ragged(pointers.starts * records.numbers.shape[1], records.numbers[records.at].ravel())
            fields = [*(batch[name] for name in ("id", *PARTS)), parquet.to_binary(numbers)]
            yield batch["node"].to_numpy(), _joined(fields)


def statement_rows(offline: OfflineStore, feed: str) -> Iterator[Batch]:
    """Each firm's latest row of the feed."""
    table = offline.latest_statements(feed)
    for batch in [] if table is None else table.to_batches(BATCH):
        days = np.column_stack([batch["day"], batch["period"]]).astype("<i8")
        dates = parquet.to_binary(Ragged.of_lengths(np.full(len(days), 2), days.ravel()))
        yield batch["firm"].to_numpy(), _joined([dates, batch["numbers"], batch["categories"]])


def read_nodes(rows: Sequence[bytes]) -> tuple[Nodes, np.ndarray]:
    """The nodes, and the numbers of all their records end to end. An unknown party's row is empty."""
    ids, *parts, numbers = _fields(rows, NODE_LENGTHS)
    texts = [text.decode() if row else None for text, row in zip(ids, rows, strict=True)]
    ragged = (Ragged.of_bytes(part, dtype) for part, dtype in zip(parts, PARTS.values(), strict=True))
    return Nodes(np.array(texts, object), *ragged), np.frombuffer(b"".join(numbers), parquet.FLOAT)


def read_statements(rows: Sequence[bytes], columns: Columns) -> Statements:
    dates, numbers, categories = _fields(rows, STATEMENT_LENGTHS)
    days = np.full((2, len(rows)), np.nan)
    days[:, [bool(row) for row in rows]] = np.frombuffer(b"".join(dates), "<i8").reshape(-1, 2).T
    flat = np.frombuffer(b"".join(numbers), parquet.FLOAT)
    return parquet.statements(days, flat, [text.decode() for text in categories if text], columns)


def _joined(fields: list[pa.Array]) -> pa.LargeBinaryArray:
    fields = [field.cast(pa.large_binary()) for field in fields]
    lengths = np.column_stack([pc.binary_length(field) for field in fields]).astype("<u4")
    header = parquet.to_binary(Ragged.of_lengths(np.full(len(lengths), len(fields)), lengths.ravel()))
    return pc.binary_join_element_wise(header, *fields, pa.scalar(b"", pa.large_binary()))


def _fields(rows: Sequence[bytes], lengths: struct.Struct) -> list[list[bytes]]:
    """Each field of all the rows."""
    fields: list[list[bytes]] = [[] for _ in range(lengths.size // 4)]
    for row in rows:
        start = lengths.size
        for field, length in zip(fields, lengths.unpack_from(row or bytes(start)), strict=False):
            field.append(row[start : (start := start + length)])
    return fields
