"""A status column decides which applications are loans, and which closing dates are defaults."""

import re

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from tests.data.lender import tables

LOANS = tables()["applications"]
BOTH = 'columns = { default = "status", default_date = "closed" }'
WORDS = 'bad = ["Charged off"]\ngood = ["Repaid", "Current"]'


def closed_loans():
    bad, repaid = LOANS["default_date"].notna(), LOANS.index % 2 == 0
    return LOANS.drop(columns="default_date").assign(
        status=np.select([bad, repaid], ["Charged off", "Repaid"], "Current"),
        closed=LOANS["default_date"].fillna((LOANS["date"] + pd.Timedelta(days=90)).where(repaid)),
    )


def test_a_closing_date_is_a_default_date_only_where_the_status_is_bad(folder):
    rows = folder.read({"applications": closed_loans()}, applications=BOTH, target=WORDS).applications
    assert "default" not in rows
    expected = LOANS.set_index("application_id")["default_date"]
    assert rows.set_index("application_id")["default_date"].sort_index().tolist() == expected.tolist()


@pytest.mark.parametrize("ignored", ["", 'ignore = ["status"]'])
def test_a_closing_date_is_not_read_without_its_status(folder, ignored):
    with pytest.raises(InputError, match=r'(?s)repaid loans have a date.*`default = "status"`'):
        folder.read(
            {"applications": closed_loans()},
            applications=f'columns = {{ default_date = "closed" }}\n{ignored}',
        )


@pytest.mark.parametrize(("column", "rule"), [("closed", "default_undated"), ("status", "status_unknown")])
def test_a_bad_loan_needs_both_its_status_and_its_date(folder, column, rule):
    rows = closed_loans()
    rows.loc[LOANS["default_date"].first_valid_index(), column] = None
    assert folder.findings({"applications": rows}, applications=BOTH, target=WORDS) == {rule: True}


def test_a_default_that_was_later_repaid_is_not_silently_made_good(folder):
    rows = LOANS.assign(default=LOANS["default_date"].notna().astype(int))
    rows.loc[LOANS["default_date"].first_valid_index(), "default"] = 0
    with pytest.raises(InputError, match=r'(?s)default_disputed.*`ignore = \["default"\]`'):
        folder.read({"applications": rows})
    defaults = [
        folder.read({"applications": rows}, applications=line).applications["default_date"].count()
        for line in ('ignore = ["default"]', 'accept = ["default_disputed"]')
    ]
    assert defaults == [LOANS["default_date"].count(), LOANS["default_date"].count() - 1]


def with_statuses(*words):
    return {"applications": LOANS.assign(status=np.resize(words, len(LOANS)))}


def test_mistyped_statuses_stop_with_the_values_that_keep_them_loans(folder):
    remarks = [f"declined, rule {number}" for number in range(36)]
    book = with_statuses("drawn", "drawn.", "drwan", "Drawn (manual)", *remarks)
    with pytest.raises(InputError, match=r"'drawn\.' looks like a value of `booked`") as stop:
        folder.read(book, target='booked = { column = "status", values = ["drawn"] }')
    values = re.search("`(values = .*?)`", str(stop.value))[1]
    assert (
        folder.read(book, target=f'booked = {{ column = "status", {values} }}').applications["booked"].sum()
        == 80
    )


@pytest.mark.parametrize(
    "words",
    [
        ("drawn", "undrawn", "withdrawn", "not drawn", "declined"),
        ("approved", "approved, not taken up", "approved - expired", "preapproved", "disapproved"),
        ("stage 1", "stage 2", "stage 11"),
        ("1", "-1", "10", "11"),
    ],
)
def test_other_statuses_are_no_slips(folder, words):
    booked = f'booked = {{ column = "status", values = ["{words[0]}"] }}'
    assert "unknown_status" not in folder.findings(with_statuses(*words), target=booked)
