"""No feature uses anything from its future, and every source gives the same rows."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spillover.features.store import materialise
from spillover.features.store.point_in_time import PointInTime
from tests.features.books import (
    START,
    assert_same,
    empty_project,
    examples_of,
    joined,
    offline_of,
    online,
    random_book,
    with_feeds,
    with_tables,
)


def with_a_future(book, month, seed):
    """The book with more rows, defaults and ends of links, all of that month or later."""
    cut = START + pd.DateOffset(months=month)
    later = with_feeds(random_book(seed, firms=30, months=3, first_month=month), seed)
    later.tables["links"].loc[::2, "relation"] = "guarantor"
    later.tables["events"].loc[::2, "cause"] = "fraud"
    # A firm's own statement counts from its day, so these must be later than any row compared.
    for name in ("firms", "bureau", "balances"):
        later.tables[name] = later.tables[name].assign(
            date=later.tables[name]["date"] + pd.Timedelta(days=31)
        )
    # Old accounts are tied to other firms too.
    aliases = later.tables["aliases"]
    moved = (
        book.tables["aliases"]
        .head(5)
        .assign(firm_id=aliases["firm_id"].iloc[0], date=cut + pd.Timedelta(days=45))
    )
    later.tables["aliases"] = pd.concat([aliases, moved.astype(aliases.dtypes)])
    later.tables["customers"] = later.tables["customers"].head(0)
    applications, links = book.applications.copy(), book.tables["links"].copy()
    for table, column in ((applications, "default_date"), (links, "end_date")):
        table.loc[table[column].isna() & (table["date"] <= cut) & (table.index % 3 == 0), column] = cut
    return joined(with_tables(book, applications=applications, links=links), later)


@settings(max_examples=5)
@given(seed=st.integers(0, 999), month=st.integers(2, 12))
@pytest.mark.integration
def test_later_rows_and_outcomes_change_no_earlier_feature(prepared, seed, month):
    book = with_feeds(random_book(seed), seed)
    offline, spec = prepared(book)
    rows = book.applications[book.applications["date"] < START + pd.DateOffset(months=month + 1)]
    changed = offline_of(offline.project, with_a_future(book, month, seed + 1000))
    assert_same(examples_of(rows, offline, spec), examples_of(rows, changed, spec))


def test_a_row_of_the_day_before_the_month_does_change_it(prepared):
    book = random_book(1)
    offline, spec = prepared(book)
    rows = book.applications[book.applications["date"].dt.strftime("%Y-%m") == "2020-08"].head(1)
    payment = (
        book.tables["payments"]
        .head(1)
        .assign(payer_id="new", payee_id=rows["firm_id"].item(), date=pd.Timestamp("2020-07-31"))
    )
    payments = pd.concat([book.tables["payments"], payment], ignore_index=True).astype(
        book.tables["payments"].dtypes
    )
    changed = offline_of(offline.project, with_tables(book, payments=payments))
    before, after = (
        examples_of(rows, source, spec).column("network.degree.payer") for source in (offline, changed)
    )
    assert after == before + 1


@pytest.mark.parametrize("month", ["2019-06", "2020-05", "2020-09", "2020-10", "2025-01"])
@pytest.mark.integration
def test_join_files_and_online_store_agree(prepared, month):
    book = with_feeds(random_book(2), 2)
    offline, spec = prepared(book, as_of=date(2020, 10, 20))
    rows = book.applications.assign(date=pd.Timestamp(f"{month}-10"))
    rows.loc[0, "firm_id"] = "stranger"
    expected = examples_of(rows, offline, spec)
    assert_same(expected, examples_of(rows, online(offline), spec))
    assert_same(expected.take(np.array([7])), examples_of(rows.iloc[[7]], online(offline), spec))
    assert_same(expected, examples_of(rows, PointInTime(offline.project, offline.feature_version), spec))


def test_a_month_without_applications_is_computed_like_a_stored_one(prepared):
    book = random_book(3)
    offline, spec = prepared(book)
    rows = book.applications
    may = rows["date"].dt.strftime("%Y-%m") == "2020-05"
    gap = offline_of(offline.project, with_tables(book, applications=rows[~may].reset_index(drop=True)))
    assert "2020-05" not in gap.feature_version.files["snapshots"]
    assert_same(examples_of(rows[may], offline, spec), examples_of(rows[may], gap, spec))


def test_row_order_changes_nothing(prepared):
    book = random_book(4)
    offline, _ = prepared(book)
    shuffled = {n: t.sample(frac=1, random_state=0, ignore_index=True) for n, t in book.tables.items()}
    assert (
        offline_of(offline.project, with_tables(book, **shuffled)).feature_version == offline.feature_version
    )


@pytest.mark.integration
def test_the_next_month_computes_one_snapshot(prepared, monkeypatch):
    book = random_book(5)
    offline, _ = prepared(book.before(date(2020, 11, 1)), as_of=date(2020, 11, 1))
    computed, original = [], materialise.take_snapshot
    monkeypatch.setattr(
        materialise, "take_snapshot", lambda *given: computed.append(given[1]) or original(*given)
    )
    later = offline_of(offline.project, book.before(date(2020, 12, 1)), as_of=date(2020, 12, 1))
    assert computed == [later.feature_version.month]


def test_applications_without_dates_are_no_part_of_the_history(tmp_path):
    book = random_book(6)
    rows = book.applications.drop(columns=["date", "default_date"]).assign(default=0.0)
    offline = offline_of(empty_project(tmp_path), with_tables(book, applications=rows))
    history = offline.feature_version.network(offline.project, offline.feature_version.month).history
    assert history.numbers["applications"].shape == (0, len(book.schema.of("applications").numbers))
