"""Any stretch of days that was delivered twice stops the run, and rows that are alike by chance do not."""

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from tests.data.lender import tables

BOOK = tables("payments")


def resent(table, first, last):
    rows = BOOK[table]
    again = rows[rows["date"].between(first, last)]
    if table == "applications":
        again = again.assign(application_id="B" + again["application_id"])
    return BOOK | {table: pd.concat([rows, again])}, again


@pytest.mark.parametrize(
    ("table", "first", "last"),
    [
        ("payments", "2020-06-01", "2020-06-21"),
        ("payments", "2020-06-26", "2020-07-03"),
        ("applications", "2021-02-15", "2021-03-10"),
    ],
)
def test_days_that_came_twice_are_named(folder, table, first, last):
    book, again = resent(table, first, last)
    days = f"from {again['date'].min():%Y-%m-%d} to {again['date'].max():%Y-%m-%d}"
    with pytest.raises(InputError, match=f"{days} seem .* more than once: {len(again)} rows repeat"):
        folder.read(book)


def test_a_whole_month_is_one_finding(folder):
    book, _ = resent("payments", "2020-06-01", "2020-06-30")
    assert folder.findings(book, payments='accept = "month_repeated:2020-06"') == {"month_repeated": False}


@pytest.mark.parametrize("rows", [6_000, 60_000])
def test_rows_that_are_alike_by_chance_pass(folder, rows):
    random = np.random.default_rng(0)
    loans = pd.DataFrame(
        {
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 600, rows), "D"),
            "term": random.choice([12, 24, 36], rows),
            "default": random.integers(0, 2, rows),
        }
    )
    assert folder.findings({"applications": loans}) == {}
