"""The offline store holds one month's rows, and carries them forward."""

from spillover.features.store import parquet
from spillover.features.store.offline import SequentialStore
from tests.features.books import assert_same, examples_of, random_book


def test_months_give_the_same_in_any_order_and_in_order_no_file_is_read_twice(prepared, monkeypatch):
    book = random_book(4)
    offline, spec = prepared(book)
    rows = book.applications
    whole, months = examples_of(rows, offline, spec), list(rows.groupby(rows["date"].dt.to_period("M")))[:8]
    read, paths = parquet.read, []
    monkeypatch.setattr(parquet, "read", lambda path, *columns: paths.append(path) or read(path, *columns))
    store = SequentialStore(offline.project, offline.feature_version)
    for _, part in months:
        assert_same(examples_of(part, store, spec), whole.take(part.index.to_numpy()))
    records = [path for path in paths if path.parent.name != "firms"]
    assert len(records) == len(set(records))
    # A month of `firms` is read for the applicants' own statements, and later for their neighbours'.
    assert max(map(paths.count, paths)) == 2
    for at in (2, 6, 0, 7):
        part = months[at][1]
        assert_same(examples_of(part, store, spec), whole.take(part.index.to_numpy()))
