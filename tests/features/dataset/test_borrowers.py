"""Who is a borrower, what it brings, and what becomes of it."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.settings import Settings
from spillover.data.tables import Book, Columns, Schema, Timing
from spillover.features.dataset.borrowers import Borrowers, borrowers
from spillover.features.dataset.feature_spec import Column, FeatureSpec
from spillover.features.dataset.latest_loans import LatestLoans
from spillover.features.dataset.scored_rows import ScoredRows
from spillover.features.days import first_day, month_number
from tests.features.books import LATER, empty_project, examples_of, offline_of, random_book, stored, typed

MARCH = month_number("2020-03")
FORM = Columns({"amount": "number", "term_months": "number"})


def settings(**sections):
    return Settings.model_validate({"tables": {"applications": {"path": "loans.csv"}}, **sections})


def loans(**outcome):
    return typed(
        application_id=["a1", "b1", "c1", "a2", "d1"],
        firm_id=["A", "B", "C", "A", "D"],
        date=["2020-01-10", "2020-01-20", "2020-02-05", "2020-03-01", "2020-02-10"],
        booked=[1, 1, 0, 1, 1],
        amount=[1200, 500, 900, 300, None],
        term_months=[12, None, 12, 3, 2],
        **outcome,
    )


@pytest.fixture
def store(tmp_path):
    def keep(timing=(), **tables):
        columns = {name: FORM if name == "applications" else Columns() for name in tables}
        return stored(empty_project(tmp_path), Book(tables, Schema(columns, timing=dict(timing))))

    return keep


def test_a_borrower_has_an_open_balance_on_the_last_tape_that_had_come(store):
    tables = {
        "applications": loans(),
        "exposures": typed(
            facility_id=list("123456718"),
            firm_id=["GONE", "A", "AC-A", "REPAID", "UNDRAWN", "B", "C", "GONE", "NEW"],
            date=["2020-01-31", *["2020-02-29"] * 6, *["2020-03-31"] * 2],
            balance=[10, 100, 300, 50, 0, 70, 20, 10, 10],
            days_past_due=[0, None, 40, 0, 0, 95, 0, 0, 0],
            status=[None, None, None, "repaid", *[None] * 5],
            lgd=[None, 0.2, 0.6, *[None] * 6],
        ),
        "aliases": typed(alias_id=["AC-A"], firm_id=["A"], date=["2020-02-29"]),
        "defaults": typed(
            firm_id=["B", "C"], default_date=["2020-02-29", "2020-02-20"], date=["2020-02-29", "2020-03-01"]
        ),
    }
    found = borrowers(store(**tables), MARCH, settings())
    assert found["firm_id"].tolist() == ["A", "B", "C"]
    assert found.iloc[0][["exposure", "lgd", "days_past_due"]].tolist() == [400, 0.5, 40]
    assert found["in_default"].tolist() == [False, True, False]

    late = tables["exposures"].assign(date=tables["exposures"]["date"] + pd.Timedelta(days=5))
    lagged = store({"exposures": Timing(lag_days=5)}, **tables | {"exposures": late})
    assert borrowers(lagged, MARCH, settings())["firm_id"].tolist() == ["GONE"]


def test_a_few_rows_of_a_running_month_are_laid_over_the_last_tape(store):
    dates = [*["2020-02-29"] * 3, "2020-03-01"]
    tape = typed(facility_id=list("1231"), firm_id=list("ABCA"), date=dates, balance=[10, 20, 30, 5])
    book = store(applications=loans(default_date=None), exposures=tape)
    found = Borrowers(book, settings()).on(int(first_day(MARCH)) + 1)
    assert found["exposure"].tolist() == [5, 20, 30]


def test_a_firm_in_default_repays_nothing(store):
    defaults = typed(firm_id=["A"], default_date=["2020-02-10"], date=["2020-02-12"])
    found = borrowers(store(applications=loans(), defaults=defaults), month_number("2020-11"), settings())
    assert found.set_index("firm_id")["exposure"]["A"] == 1100


def test_without_a_tape_a_booked_loan_counts_for_its_term_and_its_default_labels_the_firm(store):
    book = store(applications=loans(default_date=[None, "2021-03-15", None, "2020-05-20", None]))
    chosen = settings(borrowers={"loan_months": 18}, target={"outcomes_through": "2021-06-30"})

    def owed(month):
        return borrowers(book, month_number(month), chosen).set_index("firm_id")

    assert owed("2020-03")["exposure"].to_dict() == {"A": 1100, "B": 500, "D": 1}
    assert owed("2020-06")["in_default"].to_dict() == {"A": True, "B": False}
    assert list(owed("2021-07").index) == ["B"]
    assert owed("2021-08").empty
    rows = Borrowers(book, chosen).book(LATER).applications.set_index("application_id")["default_date"]
    assert rows["A@2020-02"] == pd.Timestamp("2020-05-20")
    with pytest.raises(InputError, match="Did you mean `amount`"):
        borrowers(book, MARCH, settings(borrowers={"amount": "amout"}))


def test_a_flag_labels_only_the_months_after_its_loan_and_a_blank_one_labels_none(store):
    book = store(applications=loans(default=[0, None, 0, 1, 0]))
    scored = ScoredRows.of(book, settings(), LATER, 12, portfolio=True)
    outcomes = pd.Series(scored.outcomes, scored.book.applications["application_id"])
    assert outcomes[["A@2020-02", "A@2020-03", "A@2020-04"]].tolist() == [0, 0, 1]
    assert np.isnan(outcomes["B@2020-03"])


def test_a_borrower_brings_the_form_of_its_latest_loan_before_the_day(store):
    rows = typed(firm_id=["A", "C", "A", "X"], date=["2020-04-01", "2020-04-01", "2020-03-01", "2020-04-01"])
    forms = LatestLoans(store(applications=loans(default=[0] * 5))).add_to(rows)
    np.testing.assert_equal(forms["amount"].to_numpy(), [300, np.nan, 1200, np.nan])


def test_a_borrower_sees_no_statement_of_its_own_day(tmp_path):
    book = random_book(0)
    stated = typed(
        firm_id=["F1"] * 2, date=["2020-02-29", "2020-03-01"], leverage=[1, 2], sector=["farm"] * 2
    )
    source = offline_of(empty_project(tmp_path), replace(book, tables=book.tables | {"firms": stated}))
    spec = FeatureSpec([Column("leverage", "firms", "leverage")], *[[]] * 8, has_statements=False, recipe=2)
    row = typed(firm_id=["F1"], date=["2020-03-01"])
    seen = [examples_of(row, source, replace(spec, portfolio=of)).table[0, 0] for of in (False, True)]
    assert seen == [2, 1]


def test_a_large_book_keeps_every_nth_month_of_each_firm(tmp_path):
    book = stored(empty_project(tmp_path), random_book(1, firms=400, rows=900))
    whole, sample = (
        Borrowers(book, settings(borrowers={"most_rows": most})).book(date(2021, 3, 1)).applications
        for most in (10**6, 1000)
    )
    every = -(-len(whole) // 1000)
    assert every > 2
    assert len(sample) == pytest.approx(len(whole) / every, rel=0.1)
    months = sample["date"].dt.year * 12 + sample["date"].dt.month
    assert ((months % every).groupby(sample["firm_id"]).nunique() == 1).all()
