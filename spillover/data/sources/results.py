"""Writes a query's rows to disk as they come, so that memory does not grow with their number."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from spillover.core.contracts import column_name
from spillover.core.errors import InputError
from spillover.data import limits

BATCH_CELLS = 500_000


def check_headers(name: str, headers: list[str]) -> None:
    if twice := [header for header, times in Counter(map(column_name, headers)).items() if times > 1]:
        raise InputError(f"{name} gives two columns named `{twice[0]}`. Rename one with AS, or leave it out.")


def check_size(name: str, cells: int, stored: int) -> None:
    if cells > limits.TABLE_CELLS or stored > limits.TABLE_BYTES:
        raise InputError(
            f"{name} gives more than the limit of {limits.TABLE_CELLS:,} cells or {limits.TABLE_BYTES // 2**30} GiB. "
            "Check the conditions of its joins, or leave out the oldest months."
        )


def write_result(name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path) -> Path:
    cells = 0
    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches:
            cells += batch.num_rows * batch.num_columns
            check_size(name, cells, path.stat().st_size)
            writer.write_batch(batch)
    return path
