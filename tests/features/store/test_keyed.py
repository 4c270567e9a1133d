"""A few rows by key are the rows that reading whole files gives."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from spillover.core.errors import Damaged
from spillover.data.storage.keyed import keyed
from spillover.features.days import start_of
from spillover.features.store import parquet
from spillover.features.store.keyed import KeyedStore
from tests.features.books import assert_same, examples_of, random_book


def test_the_last_month_is_read_by_key_and_any_other_whole(prepared, monkeypatch):
    book = random_book(4)
    offline, spec = prepared(book)
    store, rows = KeyedStore(offline.project, offline.feature_version), book.applications
    assert_same(examples_of(rows.head(40), store, spec), examples_of(rows.head(40), offline, spec))
    latest = rows.assign(date=pd.Timestamp(start_of(offline.feature_version.month)).as_unit("ns"))
    expected = examples_of(latest, offline, spec)
    monkeypatch.delattr(parquet, "read")
    assert len(expected.edges.cells) and len(expected.neighbours.records)
    assert_same(examples_of(latest, store, spec), expected)


@pytest.mark.parametrize("row_group", [parquet.ROW_GROUP, None])
def test_a_file_of_either_layout_gives_its_rows_until_it_is_damaged_and_can_be_restored(tmp_path, row_group):
    keys = np.random.default_rng(0).integers(0, 900, 5 * parquet.ROW_GROUP + 7)
    table, path = pa.table({"key": keys, "row": np.arange(len(keys))}), tmp_path / "file.parquet"
    parquet.write(table, path, row_group)
    for wanted in ([], [-1], keys[[0, parquet.ROW_GROUP - 1, 3 * parquet.ROW_GROUP, -1]]):
        found = keyed(path, "key", "").rows(wanted, ["row"])
        assert found["row"].to_pylist() == np.flatnonzero(np.isin(keys, wanted)).tolist()
    path.write_bytes(b"damaged")
    with pytest.raises(Damaged):
        keyed(path, "key", "")
    parquet.restore(table, path)
    assert parquet.read(path).equals(table)
