"""Files with different columns under one `firms` glob."""

import pandas as pd
import pytest

from spillover.core.errors import InputError
from tests.data.lender import tables
from tests.support.books import read_book

BOOK = tables("firms")
FIRST, SECOND = (rows for _, rows in BOOK["firms"].groupby("date"))


def read(folder, *files):
    folder.write({"applications": BOOK["applications"]})
    for number, rows in enumerate(files):
        rows.to_csv(folder.root / f"firms-{number}.csv", index=False)
    return read_book(folder.settle({"applications": "applications.csv", "firms": "firms-*.csv"})).tables[
        "firms"
    ]


def scores(day):
    return FIRST[["firm_id"]].assign(date=pd.Timestamp(day), score=range(0, 450, 3))


@pytest.mark.parametrize("day", ["2020-06-10", "2021-06-10"], ids=["between statements", "after them"])
def test_a_second_feed_may_not_erase_the_first(folder, day):
    with pytest.raises(InputError, match=r"firms-1.csv: it lacks `leverage` of firms-0.csv.* 150 firms"):
        read(folder, BOOK["firms"], scores(day))


def test_a_column_may_be_added_from_some_day_on(folder):
    assert read(folder, FIRST, SECOND.assign(cover=1.5))["cover"].count() == 150


def test_different_firms_may_have_different_columns(folder):
    rows = read(folder, FIRST[:70], scores("2020-06-10")[70:])
    assert (rows["leverage"].count(), rows["score"].count()) == (70, 80)
