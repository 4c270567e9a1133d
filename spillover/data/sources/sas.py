"""SAS data sets (`.sas7bdat`), through ReadStat. Pandas' own reader would bring back rows that SAS has deleted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from spillover.data.sources.base import CellBatch, Request, Source, check_width, reading, within_limits

# ReadStat walks past all earlier rows to reach a batch, so batches are large.
BATCH_CELLS = 2_000_000


def open_sas(request: Request) -> Source:
    from pyreadstat import PyreadstatError, ReadstatError, read_sas7bdat

    def read(**options: Any) -> tuple[dict[str, list[Any]], Any]:
        # The file names its own encoding, which the setting overrides.
        encoding = request.settings.encoding if "encoding" in request.settings.model_fields_set else None
        with reading(request, (ReadstatError, PyreadstatError, OverflowError), "a SAS data set"):
            return read_sas7bdat(request.path, encoding=encoding, output_format="dict", **options)

    about = read(metadataonly=True)[1]
    headers, height = about.column_names, about.number_rows or 0
    check_width(request, len(headers))

    types: dict[int, pa.DataType] = {}

    def type_of(i: int, first: pa.Array) -> pa.DataType:
        """One for all batches. A number that begins blank may turn out a date, which only text can hold too."""
        if i not in types:
            formatted = about.original_variable_types[headers[i]]
            if first.type == pa.null() and not formatted:
                types[i] = pa.float64()
            else:
                types[i] = pa.large_string() if first.type in (pa.null(), pa.string()) else first.type
        return types[i]

    def batches(keep: Sequence[int]) -> Iterator[CellBatch]:
        step = BATCH_CELLS // max(len(keep), 1)
        for done in range(0, height, step):
            columns, read_about = read(
                usecols=[headers[i] for i in keep] or None, row_offset=done, row_limit=step
            )
            cells = {i: pa.array(columns.pop(headers[i]), from_pandas=True) for i in keep}
            cells = {i: column.cast(type_of(i, column)) for i, column in cells.items()}
            rows = np.arange(read_about.number_rows, dtype=np.int32) + done + 1
            yield within_limits(request, headers, CellBatch(cells, rows))

    return Source(request.name, headers, batches, size=height * len(headers))
