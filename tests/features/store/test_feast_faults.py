"""Faults that Feast's users have reported, none of which may reach a feature here."""

from datetime import date

import numpy as np
import pytest

from spillover.features.store.point_in_time import PointInTime
from tests.features.books import (
    empty_project,
    examples_of,
    offline_of,
    online,
    random_book,
    typed,
    with_tables,
)


def asked(*dates, firm="F1"):
    count = len(dates)
    return typed(firm_id=[firm] * count, date=dates, amount=range(count), region=["north"] * count)


@pytest.fixture
def restated(prepared):
    """December's accounts, received in April and restated in September."""
    firms = typed(
        firm_id=["F1", "F1"], date=["2020-04-10", "2020-09-10"], leverage=[5, 6], sector=["farm", "shop"]
    )
    offline, spec = prepared(with_tables(random_book(0), firms=firms), as_of=date(2020, 9, 20))
    return [PointInTime(offline.project, offline.feature_version), online(offline)], spec


def test_two_applications_of_one_firm_and_day_both_survive(restated):
    sources, spec = restated
    for source in sources:
        examples = examples_of(asked("2020-06-01", "2020-06-01", "2020-05-01"), source, spec)
        assert examples.column("amount").tolist() == [0, 1, 2]


def test_a_restatement_does_not_reach_back(restated):
    sources, spec = restated
    for source in sources:
        examples = examples_of(asked("2020-02-01", "2020-06-01", "2020-09-09", "2020-09-10"), source, spec)
        np.testing.assert_array_equal(examples.column("leverage"), [np.nan, 5, 5, 6])


def test_an_old_online_value_comes_with_its_true_age(restated):
    sources, spec = restated
    ages = [
        examples_of(asked("2023-09-10"), source, spec).column("history.statement_age") for source in sources
    ]
    assert ages == [1095, 1095]


def test_last_months_snapshot_never_stands_in_for_this_months(prepared):
    payments = typed(payer_id=["F1"], payee_id=["once"], date=["2020-01-05"], amount=[10])
    offline, spec = prepared(with_tables(random_book(0), payments=payments))
    source = PointInTime(offline.project, offline.feature_version)
    examples = examples_of(asked("2020-07-31", "2020-08-01", firm="once"), source, spec)
    assert examples.column("network.degree.payer").tolist() == [1, 0]


def test_the_latest_month_is_read_from_the_online_store(prepared):
    offline, spec = prepared(random_book(0), as_of=date(2020, 10, 1))
    rows = asked("2020-10-15")
    expected = examples_of(rows, offline, spec).table
    source = online(offline)
    for path in offline.feature_version.folder.glob("*/*.parquet"):
        path.unlink()
    np.testing.assert_allclose(examples_of(rows, source, spec).table, expected)


def test_a_folder_name_is_not_read_as_a_pattern(prepared, tmp_path):
    book = random_book(0)
    offline, spec = prepared(book)
    odd = offline_of(empty_project(tmp_path / "o'brien [2024] é"), book)
    found = examples_of(book.applications, PointInTime(odd.project, odd.feature_version), spec)
    np.testing.assert_allclose(found.table, examples_of(book.applications, offline, spec).table)
