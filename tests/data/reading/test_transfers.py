"""A transfer that is listed once for each side is one payment."""

import pandas as pd
import pytest

from spillover.core.errors import InputError
from tests.data.lender import Folder, tables

BOOK = tables("payments")
PAID = BOOK["payments"]
REVERSE = 'negative_amounts = "reverse"'
SWAP = {"payer_id": "payee_id", "payee_id": "payer_id"}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("clean")).read(BOOK).tables["payments"]


def with_legs(legs):
    return BOOK | {"payments": pd.concat([PAID, legs.assign(amount=-legs["amount"])])}


@pytest.mark.parametrize(("every", "days"), [(1, 0), (3, 0), (1, 3)])
def test_the_other_sides_leg_is_left_out_and_counted(folder, clean, every, days):
    legs = PAID[::every].rename(columns=SWAP).assign(date=PAID["date"] + pd.Timedelta(days=days))
    book = folder.read(with_legs(legs), payments=REVERSE)
    pd.testing.assert_frame_equal(book.tables["payments"], clean)
    assert book.counts["payments"].dropped["second leg of a transfer"] == len(legs)


def test_legs_that_differ_only_in_sign_are_not_reversed(folder, clean):
    with pytest.raises(InputError, match='`negative_amounts = "absolute"`'):
        folder.read(with_legs(PAID), payments=REVERSE)
    book = folder.read(with_legs(PAID), payments='negative_amounts = "absolute"')
    pd.testing.assert_frame_equal(book.tables["payments"], clean)


def test_refunds_and_equal_payments_stay(folder):
    rows = [
        *["0001,0002,2020-01-06,50"] * 2,
        "0002,0001,2020-01-06,-50",
        "0002,0001,2020-01-13,-50",
        "0003,0004,2020-01-06,70",
        "0003,0004,2020-01-06,-70",
    ]
    text = "\n".join(["payer_id,payee_id,date,amount", *rows])
    paid = folder.read(BOOK | {"payments": text}, payments=REVERSE).tables["payments"]
    assert paid.groupby("payer_id")["amount"].sum().to_dict() == {"0001": 150, "0003": 70, "0004": 70}
