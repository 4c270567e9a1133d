"""`init` takes the outcome where one column can be it, and asks where several can."""

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data.drafting import write_draft
from tests.support.books import read_book

ROWS = 300
RANDOM = np.random.default_rng(0)
DATES = pd.Series(pd.date_range("2020-01-01", "2021-12-31", ROWS).normalize())
BAD, OTHER = RANDOM.random(ROWS) < 0.2, RANDOM.random(ROWS) < 0.1
FLAG, OTHER_FLAG = BAD.astype(int), OTHER.astype(int)
BAD_ON, OTHER_ON = ((DATES + pd.Timedelta(days=90)).where(rows) for rows in (BAD, OTHER))
STATUS = np.where(BAD, "Charged Off", "Fully Paid")
VERIFIED = RANDOM.choice(["Verified", "Not Verified", "Source Verified"], ROWS)
PAST_DUE = RANDOM.choice([f"Past Due ({days} days)" for days in range(15, 150, 15)], ROWS)


def drafted(folder, columns):
    loans = pd.DataFrame({"firm_id": [f"F{row}" for row in range(ROWS)], "date": DATES, **columns})
    loans.assign(leverage=np.random.default_rng(1).random(ROWS)).to_csv(folder / "loans.csv", index=False)
    return write_draft(folder)


@pytest.mark.parametrize(
    "columns",
    [
        {"bankruptcy": OTHER_FLAG, "bad": FLAG},
        {"default": OTHER_FLAG, "y": FLAG},
        {"default": OTHER_FLAG, "loan_status": FLAG},
        {"chargeoff_within_12_mths": OTHER_FLAG, "loan_status": STATUS},
        {"bankruptcy_date": OTHER_ON, "target": FLAG},
        {"insolvency_date": OTHER_ON, "default_date": BAD_ON},
        # The true outcome has a name that says nothing.
        {"bankruptcy": OTHER_FLAG, "gb12": FLAG},
        {"verification_status": OTHER_FLAG, "gb12": FLAG},
        {"insolvent": OTHER_FLAG, "status": np.where(BAD, "B", "A")},
    ],
    ids="+".join,
)
def test_init_asks_between_possible_outcomes_and_the_book_waits_for_the_answer(tmp_path, columns):
    (need,) = drafted(tmp_path, columns).needs
    assert all(f'= "{header}"`' in need for header in columns)
    with pytest.raises(InputError, match="columns = "):
        read_book(Project.open(tmp_path))


@pytest.mark.parametrize(("answer", "flags"), [("y", FLAG), ("default", OTHER_FLAG)])
def test_the_answer_alone_completes_the_draft(tmp_path, answer, flags):
    drafted(tmp_path, {"default": OTHER_FLAG, "y": FLAG})
    settings, path = tmp_path / "spillover.toml", 'path = "loans.csv"\n'
    settings.write_text(settings.read_text().replace(path, f'{path}columns = {{ default = "{answer}" }}\n'))
    assert read_book(Project.open(tmp_path)).applications["default"].sum() == flags.sum()


@pytest.mark.parametrize(
    "columns",
    [
        {"verification_status": VERIFIED, "pub_rec_bankruptcies": OTHER_FLAG, "loan_status": STATUS},
        {"cb_person_default_on_file": np.where(OTHER, "Y", "N"), "loan_status": FLAG},
        {"previous_default": OTHER_FLAG, "bankruptcies": RANDOM.poisson(0.5, ROWS), "is_bad": FLAG},
        {"checking_status": RANDOM.choice(["A11", "A12"], ROWS), "secured": OTHER_FLAG, "default": FLAG},
        {"asset_class": RANDOM.choice(list("ABC"), ROWS), "how_it_ended": STATUS},
        {"Bankrupt?": FLAG},
        # One outcome, written twice.
        {"MIS_Status": np.where(BAD, "CHGOFF", "P I F"), "ChgOffDate": BAD_ON},
        {"default": FLAG * ~OTHER, "default_date": BAD_ON},
        {"status": np.where(BAD | OTHER, STATUS, "Current"), "ended": BAD_ON.fillna(OTHER_ON)},
    ],
    ids="+".join,
)
def test_init_takes_the_only_column_that_can_be_the_outcome(tmp_path, columns):
    assert drafted(tmp_path, columns).needs == []
    loans = read_book(Project.open(tmp_path)).applications
    bad = loans["default"] == 1 if "default" in loans else loans["default_date"].notna()
    assert set(loans["firm_id"][bad]) == {f"F{row}" for row in np.flatnonzero(BAD)}


def test_a_status_of_many_words_is_the_outcome_and_a_borrowers_own_status_is_not(tmp_path):
    status = np.where(BAD, "Chargedoff", np.where(OTHER, PAST_DUE, "Completed"))
    draft = drafted(
        tmp_path, {"EmploymentStatus": np.where(OTHER, "Retired", "Employed"), "LoanStatus": status}
    )
    assert draft.tables["applications"]["columns"] == {"default": "LoanStatus"}
    assert "Past Due" in " ".join(draft.needs)


def test_a_samples_weight_is_asked_about_and_not_ignored(tmp_path):
    (need,) = drafted(tmp_path, {"default": FLAG, "w": np.where(BAD, 1, 5)}).needs
    assert '`weight = "w"`' in need


def test_a_verification_status_is_never_the_outcome(tmp_path):
    assert "no outcome column" in " ".join(drafted(tmp_path, {"verification_status": VERIFIED}).needs)


def test_a_bureau_flag_does_not_displace_a_table_of_defaults(tmp_path):
    failed = pd.DataFrame({"firm_id": [f"F{row}" for row in range(ROWS)], "default_date": BAD_ON}).dropna()
    failed.to_csv(tmp_path / "defaults.csv", index=False)
    assert drafted(tmp_path, {"bankruptcy": OTHER_FLAG}).needs == []
    book = read_book(Project.open(tmp_path))
    assert len(book.tables["defaults"]) == BAD.sum() and "bankruptcy" in book.applications
