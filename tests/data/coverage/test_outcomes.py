"""A loan has a label only where the book covers its whole horizon."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.data.intake import review_book
from spillover.features.history.labels import mature_outcomes
from tests.data.lender import bank
from tests.support.books import store_book

EXPORTED, YEARS_LATER = pd.Timestamp("2022-12-31"), date(2026, 1, 1)


def loans(seed=0, count=2000, exported=EXPORTED):
    """Four years of loans, of which one in eight defaults, from two months on."""
    random = np.random.default_rng(seed)
    applied = pd.Timestamp("2019-01-01") + pd.to_timedelta(np.sort(random.integers(0, 1461, count)), "D")
    failed = pd.Series(applied + pd.to_timedelta(random.integers(60, 365, count), "D"))
    return pd.DataFrame(
        {
            "firm_id": [f"F{number}" for number in range(count)],
            "date": applied,
            "default_date": failed.where((random.random(count) < 0.125) & (failed <= exported)),
        }
    )


def with_flags(rows):
    return {
        "applications": rows.assign(default=rows["default_date"].notna() * 1).drop(columns="default_date")
    }


def with_register(rows, start="2000"):
    defaults = rows.loc[rows["default_date"] >= start, ["firm_id", "default_date"]]
    return {"applications": rows.drop(columns="default_date"), "defaults": defaults}


def with_column(rows, start):
    return {
        "applications": rows.assign(default_date=rows["default_date"].where(rows["default_date"] >= start))
    }


@pytest.fixture
def labelled(folder):
    """Gives the first and last months with labels, and the rules of the warnings."""

    def read(book, **settings):
        project = folder.write(book, **settings)
        review = review_book(project, as_of=YEARS_LATER)
        assert review.passed
        known = ~np.isnan(mature_outcomes(review.stored.load(), project.settings.target, YEARS_LATER))
        months = review.stored.load().applications["date"][known].dt.strftime("%Y-%m")
        return months.min(), months.max(), [finding.rule for finding in review.findings]

    return read


@pytest.mark.parametrize("form", [with_register, with_column])
@pytest.mark.parametrize("start", ["2019-10", "2021-01"])
def test_loans_from_before_defaults_were_recorded_have_no_label(labelled, form, start):
    assert labelled(form(loans(), start)) == (start, "2021-11", ["defaults_start_late"])


def test_a_few_old_defaults_do_not_hide_a_late_start(labelled):
    rows = loans()
    book = with_register(rows, "2021-01")
    book["defaults"] = pd.concat([book["defaults"], with_register(rows)["defaults"].iloc[[0, 30]]])
    assert labelled(book)[0] == "2021-01"


@pytest.mark.parametrize("seed", range(3))
def test_the_wait_for_a_new_lenders_first_default_is_no_late_start(labelled, seed):
    first, _, warnings = labelled(with_register(loans(seed, 6000)))
    assert (first, warnings) == ("2019-01", [])


@pytest.mark.parametrize(("start", "declared"), [("2021-01", "2019-01"), ("2000", "2020-06")])
def test_the_lender_may_declare_the_span_of_its_defaults(labelled, start, declared):
    lines = f"complete_from = {declared}-01\ncomplete_through = 2022-06-30"
    assert labelled(with_register(loans(), start), defaults=lines)[:2] == (declared, "2021-06")


@pytest.mark.parametrize("form", [with_register, with_column])
def test_a_mistyped_default_date_matures_no_loan(labelled, form):
    rows = loans()
    right = labelled(form(rows, "2000"))
    rows.loc[rows["default_date"].idxmax() - 1, "default_date"] = pd.Timestamp("2025-03-04")
    assert labelled(form(rows, "2000")) == right


@pytest.mark.parametrize("exported", ["2022-12-31", "2023-03-31"])
def test_the_young_loans_of_an_old_export_of_flags_have_no_label(labelled, exported):
    assert labelled(with_flags(loans(exported=exported))) == ("2019-01", "2021-12", ["young_loans"])


def test_nor_do_they_when_only_their_defaults_are_filled_in(labelled):
    rows = with_flags(loans())["applications"]
    rows["default"] = rows["default"].mask((rows["date"] >= "2022") & (rows["default"] == 0))
    assert labelled({"applications": rows})[1] == "2021-12"


@pytest.mark.parametrize("seed", range(3))
def test_flags_that_were_set_after_every_horizon_are_all_labels(labelled, seed):
    assert labelled(with_flags(loans(seed, exported="2030"))) == ("2019-01", "2022-12", [])


@pytest.mark.parametrize(
    "settings",
    [{"target": "outcomes_through = 2023-06-30"}, {"applications": "complete_through = 2023-06-30"}],
)
def test_the_lender_may_declare_the_day_of_its_flags(labelled, settings):
    assert labelled(with_flags(loans(exported="2023-06-30")), **settings) == ("2019-01", "2022-06", [])


@pytest.mark.parametrize("kept", ["default_date >= '2021-01-01'", "default_date < '2020-09-01'"])
@pytest.mark.integration
def test_a_delivery_that_lost_defaults_stops_until_it_is_accepted(folder, kept):
    book = with_register(loans())
    previous = folder.read(book)
    book["defaults"] = book["defaults"].query(kept)
    with pytest.raises(InputError, match=r"\[book_shorter\]") as stopped:
        folder.read(book, previous)
    line = re.search(r"`(accept = .*?)`", str(stopped.value))[1]
    assert folder.findings(book, previous, defaults=line)["book_shorter"] is False


@pytest.mark.integration
def test_an_earlier_export_may_be_read_as_of_its_own_day(folder):
    previous = folder.read(with_register(loans()))
    project = folder.write(with_register(loans(exported="2021-12-31").query("date < '2022-01-01'")))
    assert review_book(project, store_book(project, previous), as_of=date(2022, 1, 1)).passed


@pytest.mark.integration
def test_a_delivery_without_its_aliases_stops(folder):
    book, booked = bank(), 'booked = { column = "status", values = ["drawn"] }'
    del book["payments"]
    previous = folder.read(book, target=booked)
    del book["aliases"]
    assert folder.findings(book, previous, target=booked)["table_gone"]
