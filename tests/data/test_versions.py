import shutil
from dataclasses import replace

import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.storage.months import Month, to_arrow
from tests.data.lender import assert_same, cut, tables
from tests.support.books import store_book


@pytest.fixture
def book(folder):
    return folder.read(tables("firms", "payments", "links", "events"))


@pytest.fixture
def project(folder, book):
    return Project.open(folder.root)


def months(project):
    return set((project.state / "book/months").glob("*.parquet"))


def test_a_version_loads_as_it_was_read_even_in_a_moved_folder(project, book, tmp_path_factory):
    version = store_book(project, book)
    moved = Project.open(shutil.move(project.root, tmp_path_factory.mktemp("moved")))
    assert_same(versions.load(moved, version), book)
    assert list(versions.load(moved, version, ["firms", "absent"]).tables) == ["firms"]


def test_the_version_depends_on_content_alone(project, book):
    version = store_book(project, book)
    shuffled = {
        name: rows.sample(frac=1, random_state=0).iloc[:, ::-1].reset_index(drop=True)
        for name, rows in book.tables.items()
    }
    assert store_book(project, replace(book, tables=shuffled)) == version
    shuffled["payments"].loc[0, "payer_id"] += "x"
    assert store_book(project, replace(book, tables=shuffled)) != version


def test_unchanged_months_are_stored_once_and_collected_only_when_unused(folder):
    whole = tables("payments")
    whole["applications"]["default_date"] = whole["applications"]["date"]
    project = folder.write(whole)
    old = store_book(project, folder.read(cut(whole, "2021-08-01")))
    before = months(project)
    book = folder.read(whole)
    new = store_book(project, book)
    assert len(months(project) - before) == 2

    assert versions.collect(project, {old, new}) == 0
    assert versions.collect(project, {new}) > 0
    assert_same(versions.load(project, new), book)
    with pytest.raises(InputError, match=f"{old}.json is missing"):
        versions.load(project, old)
    versions.collect(project, set())
    assert not months(project)


def test_a_damaged_month_is_refused_and_mended_by_storing_again(project, book):
    version = store_book(project, book)
    path = max(months(project), key=lambda path: path.stat().st_size)
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        versions.load(project, version)
    assert_same(versions.load(project, store_book(project, book)), book)


def test_a_failed_store_leaves_no_version(project, book, monkeypatch):
    def full_disk(rows, path, **_):
        path.write_bytes(b"PAR1")
        raise OSError("No space left on device")

    monkeypatch.setattr("pyarrow.parquet.write_table", full_disk)
    with pytest.raises(OSError, match="No space"):
        store_book(project, book)
    assert not [path for path in (project.state / "book").rglob("*") if path.is_file()]


def test_a_stored_month_is_compared_and_read_on_its_own(project, book):
    version = store_book(project, book)
    stored = versions.open_book(project, version).tables["firms"]
    rows = book.tables["firms"].head(150)
    assert Month.of("firms", to_arrow("firms", rows)) == stored.about["2019-12"]
    changed = rows.assign(leverage=rows["leverage"].shift())
    assert Month.of("firms", to_arrow("firms", changed)).content != stored.months["2019-12"]
    pd.testing.assert_frame_equal(stored.read(["date", "absent"], ["2019-12"]), rows[["date"]])
