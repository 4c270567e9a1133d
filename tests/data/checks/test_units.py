"""A change of units names the rows that changed: all of them, and no others."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from spillover.data.intake import review_book
from tests.data.lender import tables

pytestmark = pytest.mark.integration


def in_cents(first, last):
    book = tables("payments")
    rows = book["payments"] = book["payments"][lambda rows: rows["date"] >= "2021-01"].reset_index(drop=True)
    changed = rows["date"].between(first, last)
    rows.loc[changed, "amount"] *= 100
    # A spreadsheet's first row of data is its second.
    return book, set(rows.index[changed] + 2)


def stops(folder, book, accept=()):
    with closing(review_book(folder.write(book, payments=f"accept = {list(accept)}"))) as review:
        return [found for found in review.findings if found.stops]


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("2021-03-01", "2021-03-31"),
        ("2021-03-12", "2021-08-31"),
        # What is left of that once the whole months are mended.
        ("2021-03-12", "2021-03-31"),
    ],
)
def test_one_finding_names_exactly_the_changed_rows(folder, first, last):
    book, changed = in_cents(first, last)
    (found,) = stops(folder, book)
    assert (found.rule, set(found.rows["row"])) == ("units_changed", changed)
    assert not stops(folder, book, [found.key])


def test_a_return_from_an_accepted_unit_is_a_new_change(folder):
    book, _ = in_cents("2021-03-12", "2021-06-30")
    # 0.1.0 named such a change after its first whole month.
    (found,) = stops(folder, book, ["units_changed:amount:2021-04"])
    assert found.key == "units_changed:amount:2021-07"


def test_fees_at_every_months_end_are_no_change(folder):
    book = tables("payments")
    rows = book["payments"]
    rows["amount"] = np.where(pd.DatetimeIndex(rows["date"]).day > 21, rows["amount"] / 1000, rows["amount"])
    assert not stops(folder, book)
