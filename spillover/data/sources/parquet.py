"""Parquet files."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spillover.data.sources.base import CellBatch, Request, Source, check_width, reading, within_limits

# The key under which a query's result names the separator of the text files that it read.
SEPARATOR = b"spillover.separator"
PARQUET_ERRORS = (pa.ArrowException, OSError)


def open_parquet(request: Request) -> Source:
    with reading(request, PARQUET_ERRORS, "Parquet"), pq.ParquetFile(request.path) as file:
        headers, height = file.schema_arrow.names, file.metadata.num_rows
        separator = (file.schema_arrow.metadata or {}).get(SEPARATOR, b"").decode()
    check_width(request, len(headers))

    def batches(keep: Sequence[int]) -> Iterator[CellBatch]:
        done = 0
        with (
            reading(request, PARQUET_ERRORS, "Parquet"),
            # Spark's INT96 timestamps overflow nanoseconds after 2262, and 9999-12-31 would wrap to 1816.
            pq.ParquetFile(request.path, pre_buffer=False, coerce_int96_timestamp_unit="us") as file,
        ):
            for batch in file.iter_batches(32_768, columns=[headers[i] for i in keep]):
                cells = {i: _flat(request, headers[i], batch[headers[i]]) for i in keep}
                yield within_limits(
                    request, headers, CellBatch(cells, np.arange(len(batch), dtype=np.int32) + done + 1)
                )
                done += len(batch)

    return Source(request.name, headers, batches, separator, size=height * len(headers))


def _flat(request: Request, header: str, cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    if pa.types.is_nested(cells.type):
        raise request.refusal(f"column `{header}` holds lists or records.", f'`ignore = ["{header}"]`')
    plain = (
        pa.types.is_integer,
        pa.types.is_floating,
        pa.types.is_decimal,
        pa.types.is_temporal,
        pa.types.is_boolean,
    )
    return cells if any(test(cells.type) for test in plain) else cells.cast(pa.large_string())
