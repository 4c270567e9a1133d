from datetime import date

import numpy as np
import pytest

from book.settings.tables import Target
from book.tables import Book, Schema
from features.days import day_name
from features.outcomes import default_days, mature_outcomes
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
