from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.settings.target import Target
from spillover.data.tables import Book, Schema
from spillover.features.days import day_name
from spillover.features.history.labels import default_days, mature_outcomes
from tests.features.books import typed

NAN = np.nan


def book_of(**columns):
    return Book({"applications": typed(**columns)}, Schema({}))


def test_a_default_after_the_horizon_leaves_the_label_good():
    book = book_of(date="2020-02-29", default_date=["2020-02-29", "2021-02-28", "2021-03-01", None])
    assert mature_outcomes(book, Target(), date(2022, 1, 1)).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("as_of", "expected"), [(date(2021, 1, 20), [NAN, NAN]), (date(2021, 1, 21), [1, 0])]
)
def test_an_early_default_waits_for_the_rest_of_its_month(as_of, expected):
    book = book_of(date=["2020-01-05", "2020-01-20"], default_date=["2020-03-01", None])
    np.testing.assert_array_equal(
        mature_outcomes(book, Target(outcomes_through=date(2025, 1, 1)), as_of), expected
    )


def test_outcomes_are_known_only_through_the_latest_default():
    book = book_of(date=["2020-01-05", "2020-06-05"], default_date=[None, "2021-02-01"])
    np.testing.assert_array_equal(mature_outcomes(book, Target(), date(2030, 1, 1)), [0, NAN])


def test_a_flag_is_known_when_its_horizon_ends_and_a_blank_never():
    book = book_of(date=["2020-01-31", "2020-01-31", "2020-12-01"], default=[1, NAN, 0])
    assert day_name(default_days(book, 1)[0]) == "2020-02-29"
    np.testing.assert_array_equal(mature_outcomes(book, Target(), date(2021, 6, 1)), [1, NAN, NAN])


@pytest.mark.parametrize(
    ("waits", "mature"),
    [
        ([0] * 20, [0, 0, 0]),
        ([0, 45] * 10, [0, NAN, NAN]),
        # One straggler does not hold up the book.
        ([400] + [0] * 19, [0, 0, 0]),
    ],
)
def test_a_month_waits_until_its_defaults_have_had_time_to_be_reported(waits, mature):
    learned = pd.date_range(end="2021-06-28", periods=20, freq="7D")
    defaults = typed(
        firm_id=[f"F{n}" for n in range(20)],
        default_date=learned - pd.to_timedelta(waits, "D"),
        date=learned,
    )
    loans = typed(firm_id="G", date=["2020-04-20", "2020-05-20", "2020-06-20"])
    book = Book({"applications": loans, "defaults": defaults}, Schema({}))
    np.testing.assert_array_equal(mature_outcomes(book, Target(), date(2021, 7, 1)), mature)
    stated = Target(outcomes_through=date(2021, 6, 30))
    np.testing.assert_array_equal(mature_outcomes(book, stated, date(2021, 7, 1)), [0, 0, 0])


@pytest.mark.parametrize("loaded", [["2021-03-01"] * 60, ["2018-01-01"] + ["2021-03-01"] * 59])
def test_a_register_loaded_in_bulk_holds_up_no_month(loaded):
    old, new = pd.date_range("2018-01-01", periods=60, freq="7D"), pd.date_range(end="2021-06-28", periods=10)
    defaults = typed(
        firm_id=[f"F{n}" for n in range(70)], default_date=[*old, *new], date=[*pd.to_datetime(loaded), *new]
    )
    loans = typed(firm_id="G", date=["2020-04-20", "2020-06-20"])
    book = Book({"applications": loans, "defaults": defaults}, Schema({}))
    np.testing.assert_array_equal(mature_outcomes(book, Target(), date(2021, 7, 1)), [0, 0])
