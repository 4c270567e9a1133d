"""Pseudonyms in tables. A stored month and a later delivery of it go the same way, and so come out alike."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import contract_of
from spillover.core.erased import ERASE, FILE, REMEDY, Erased
from spillover.core.errors import Damaged
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.core.pseudonyms import Pseudonyms
from spillover.data.parties import id_columns
from spillover.data.tables import TEXT


def holds_text(kind: pa.DataType) -> bool:
    return "string" in str(kind)


def changed_columns(
    rows: pa.Table, names: Pseudonyms, parties: Collection[str]
) -> dict[str, pa.ChunkedArray]:
    """Those in which a pseudonym takes an id's place. `parties` are the columns that hold parties."""
    changed = {}
    for field, cells in zip(rows.schema, rows.columns, strict=True):
        if holds_text(field.type):
            chunks = [_cells(chunk, names, field.name, field.name in parties) for chunk in cells.chunks]
            if not (now := pa.chunked_array(chunks, field.type)).equals(cells):
                changed[field.name] = now
    return changed


def require_register(project: Project) -> None:
    """Without the register of erased parties, the next delivery or request would bring them back."""
    erasures, erased = Ledger(project).entries(ERASE), Erased.of(project.state)
    if any(entry.details["pseudonym"] not in erased.keys for entry in erasures):
        raise Damaged(project.state / FILE, "is missing, or lacks a party that was erased", REMEDY)


def without_erased(rows: pd.DataFrame, table: str, erased: Erased) -> pd.DataFrame:
    """A delivery's typed rows, with a pseudonym for each erased party that they name."""
    if not erased:
        return rows
    cells = pa.table({name: pa.array(rows[name], pa.large_string()) for name in rows.select_dtypes("string")})
    parties = [name for name in id_columns(table) if name in cells.column_names]
    ids = [name for name in cells.column_names if contract_of(table).columns.get(name) == "id"]
    among_ids = erased.found_in(_distinct(cells.select(ids)))
    # A loan's or a payment's id may be made of the party's. They are too many to search on other parties' rows.
    own, found = np.zeros(len(cells), bool), pa.array(among_ids.names, pa.large_string())
    for name in parties:
        own |= pc.is_in(cells[name], found).to_numpy()
    texts = [*_distinct(cells.drop_columns(ids)), *_distinct(cells.select(ids).filter(own))] if cells else []
    changed = changed_columns(cells, erased.found_in([*among_ids.names], texts), parties)
    return rows.assign(**{name: pd.array(now, TEXT) for name, now in changed.items()}) if changed else rows


def _distinct(cells: pa.Table) -> np.ndarray:
    each = (column.unique().drop_null().to_numpy(zero_copy_only=False) for column in cells.columns)
    return np.concatenate([np.empty(0, object), *each])


def _cells(cells: pa.Array, names: Pseudonyms, column: str, is_party: bool) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        words = _cells(cells.dictionary, names, column, is_party)
        return pa.DictionaryArray.from_arrays(cells.indices, words, ordered=cells.type.ordered)
    if pa.types.is_nested(cells.type):
        return pa.array(names.value(cells.to_pylist(), column, is_party), cells.type)
    distinct = cells.unique().drop_null()
    likely = {
        text
        for form in names.spellings
        for text in distinct.filter(pc.match_substring(distinct, form)).to_pylist()
    }
    new = {text: now for text in likely if (now := names.cell(text, column, is_party)) != text}
    if not new:
        return cells
    at = pc.index_in(cells, pa.array(new, cells.type))
    return pc.coalesce(pa.array(new.values(), cells.type).take(at), cells)
