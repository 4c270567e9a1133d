"""Transactions give the same amounts however their direction is written."""

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from tests.data.lender import FIRMS, tables

pytestmark = pytest.mark.integration

AMOUNTS = np.tile([120.5, -80, -7.25, 3000], 10)
# The last line is a debit that was reversed.
SIZES, OUT = np.append(np.abs(AMOUNTS), -80), np.append(AMOUNTS < 0, True)
SIGNED = np.where(OUT, -SIZES, SIZES)


def book(**columns):
    lines = pd.DataFrame({"account_id": FIRMS[:41], "date": "2021-03-04", **columns})
    return tables() | {"transactions": lines}


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"amount": SIGNED}, ""),
        ({"Debit": np.where(OUT, SIZES, np.nan), "Credit": np.where(OUT, np.nan, SIZES)}, ""),
        ({"debit": np.where(OUT, -SIZES, 0), "credit": np.where(OUT, 0, SIZES)}, ""),
        ({"amount": SIZES, "D/C": np.where(OUT, "DR", "cr")}, 'columns = { direction = "D/C" }'),
        ({"amount": SIGNED, "direction": np.where(OUT, "Af", "Bij")}, ""),
        ({"amount": SIZES, "direction": np.where(OUT, 1, 2)}, "money_out = [1]"),
    ],
)
def test_money_in_is_positive(folder, columns, settings):
    rows = folder.read(book(**columns), transactions=settings).tables["transactions"]
    assert list(rows) == ["account_id", "date", "amount"]
    assert rows["amount"].tolist() == SIGNED.tolist()


@pytest.mark.parametrize(
    ("columns", "rule"),
    [
        ({"amount": np.abs(SIGNED)}, "one_direction"),
        ({"amount": SIZES, "direction": np.where(OUT, "X", "C")}, "unknown_direction"),
        ({"amount": SIZES, "debit": OUT}, "unreadable"),
    ],
)
def test_a_direction_that_cannot_be_known_stops_the_run(folder, columns, rule):
    assert folder.findings(book(**columns))[rule]


def test_two_legs_may_share_an_id_but_one_account_may_not_repeat_it(folder):
    lines = book(amount=SIGNED, transaction_id=np.arange(41) // 2)
    assert "duplicate_key" not in folder.findings(lines)
    lines["transactions"].loc[1, "account_id"] = FIRMS[0]
    assert folder.findings(lines)["duplicate_key"]


def test_a_code_in_two_spellings_is_told_of(folder):
    codes = ["SALARY"] * 40 + ["Salary"]
    assert folder.findings(book(amount=SIGNED, code=codes))["code_spelling"] is False


def test_a_line_of_units_is_not_called_a_code_or_a_missing_value(folder):
    with pytest.raises(InputError, match=r"row 2: value = 'EUR'\n.*a line of units, remove it\.\n"):
        folder.read(book(amount=["EUR", *SIGNED[1:]]))
