"""One month of one table: its rows in Arrow's types, what is known of it without reading it, and its file."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spillover.core.checksums import checksum_file, sealed, verified
from spillover.core.contracts import contract_of
from spillover.core.errors import Damaged
from spillover.core.files import digest
from spillover.data.ordering import UNDATED

_STORED = {"f": pa.float64(), "M": pa.timestamp("ns")}
REMEDY = (
    "Run `spillover refresh`, which stores it again if your files still hold the same rows. "
    "Otherwise restore it from a backup."
)


@dataclass(frozen=True)
class Month:
    # A hash of its rows, which also names its file.
    content: str
    # Likewise of what no later delivery may change, so without outcomes and end dates.
    settled: str
    # The rows on each day that has any, by ISO date, or else under `UNDATED`.
    days: dict[str, int]

    @classmethod
    def of(cls, table: str, rows: pa.Table) -> "Month":
        """`rows` are in the book's order."""
        content = settled = content_of(rows)
        if "date" in rows.column_names and (
            later := set(contract_of(table).filled_later) & set(rows.column_names)
        ):
            # A sum, since filling a cell in may move its row. Applications may be numbered anew too.
            fixed = rows.drop_columns([*later, *{"application_id"} & set(rows.column_names)])
            settled = digest([fixed.column_names, int(_row_hashes(fixed).sum())])
        if "date" not in rows.column_names:
            return cls(content, settled, {UNDATED: len(rows)})
        counts = pc.value_counts(rows["date"]).to_pylist()
        return cls(content, settled, {f"{day['values']:%Y-%m-%d}": day["counts"] for day in counts})

    @property
    def size(self) -> int:
        return sum(self.days.values())


def stored_columns(table: str, rows: pd.DataFrame) -> list[str]:
    ours = [column for column in contract_of(table).columns if column in rows]
    return [*ours, *sorted(set(rows.columns) - set(ours))]


def to_arrow(table: str, rows: pd.DataFrame) -> pa.Table:
    schema = pa.schema(
        {name: _STORED.get(rows[name].dtype.kind, pa.large_string()) for name in stored_columns(table, rows)}
    )
    return pa.table([pa.array(rows[field.name], field.type) for field in schema], schema=schema)


def to_frame(rows: pa.Table) -> pd.DataFrame:
    return rows.combine_chunks().to_pandas(types_mapper={pa.large_string(): pd.StringDtype("pyarrow")}.get)


def write(path: Path, rows: pa.Table, quickly: bool = False) -> None:
    """`quickly` is for a file that is soon replaced, so that its size matters less."""
    # Looking for repeats among figures takes longer than compressing them.
    coded = [field.name for field in rows.schema if field.type in (pa.large_string(), _STORED["M"])]
    with sealed(path) as partial:
        pq.write_table(
            rows,
            partial,
            compression="lz4" if quickly else "zstd",
            use_dictionary=not quickly and coded,
            write_page_checksum=True,
        )


def replace_cache(wanted: Mapping[Path, pa.Table], present: Iterable[Path]) -> None:
    """Write the `wanted` files that are missing, and remove the others of those `present`."""
    for path, rows in wanted.items():
        if not path.exists():
            write(path, rows, quickly=True)
    for other in set(present) - set(wanted):
        other.unlink()
        checksum_file(other).unlink(missing_ok=True)


def put(path: Path, rows: pa.Table | Path) -> None:
    """Store rows that are in memory, or in a file that `write` made."""
    if isinstance(rows, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
        checksum_file(rows).replace(checksum_file(path))
        rows.replace(path)
    elif not holds(path, rows):
        write(path, rows)


def read(path: pa.Table | Path, columns: list[str] | None = None) -> pa.Table:
    """Rows that are not in a file yet are given as they are."""
    if not isinstance(path, Path):
        return path if columns is None else path.select(columns)
    try:
        # Parquet's own checksums cover its pages, and show damage from before a file was given ours.
        with pq.ParquetFile(verified(path, REMEDY), page_checksum_verification=True) as file:
            return file.read(columns)
    except (OSError, pa.ArrowException) as error:
        raise Damaged(path, f"is damaged ({error})", REMEDY) from None


def holds(path: Path, rows: pa.Table) -> bool:
    try:
        return read(path).equals(rows)
    except Damaged:
        return False


def _row_hashes(rows: pa.Table) -> np.ndarray:
    return pd.util.hash_pandas_object(to_frame(rows), index=False).to_numpy()


def content_of(rows: pa.Table) -> str:
    """A hash of the values, since Parquet's bytes change with the library that wrote them."""
    content = hashlib.sha256(
        json.dumps([len(rows), *((field.name, str(field.type)) for field in rows.schema)]).encode()
    )
    for chunks in rows.columns:
        column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        content.update(np.packbits(column.is_null().to_numpy(zero_copy_only=False)).tobytes())
        values = column.drop_null()
        if column.type == pa.large_string():
            lengths = pc.binary_length(values).to_numpy()
            content.update(lengths.tobytes())
            if size := int(lengths.sum()):
                content.update(pa.concat_arrays([values]).buffers()[2][:size])
        else:
            content.update(values.to_numpy().view(np.uint8).data)
    return content.hexdigest()[:32]
