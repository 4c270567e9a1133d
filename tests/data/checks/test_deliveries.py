"""What is caught between months and between deliveries, and what must not be."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data.intake import review_book
from spillover.simulation.project import write_project
from spillover.simulation.scenario import Scenario
from tests.data.lender import Folder, cut, in_month, tables
from tests.support.books import read_book, store_book

# Most of these tests check one whole book after another.
pytestmark = pytest.mark.integration

ALL = ("firms", "payments", "links", "events")


@pytest.fixture(scope="module")
def previous(tmp_path_factory):
    """The book as it was accepted at the start of June 2021, three months before its end."""
    return Folder(tmp_path_factory.mktemp("previous")).read(cut(tables(*ALL), "2021-06-01"))


def spoil(table, change):
    def apply(book):
        book[table] = change(book[table])

    return apply


def lately(column, change):
    return lambda rows: rows.assign(
        **{column: rows[column].mask(rows["date"] >= "2021-07", change(rows[column]))}
    )


def twice(rows):
    return pd.concat([rows, rows[in_month(rows, "2021-07")]])


def twice_with_new_ids(rows):
    rows = twice(rows)
    return rows.assign(application_id=rows["application_id"] + np.where(rows.duplicated(), "b", ""))


def restated(rows):
    return rows.assign(leverage=rows["leverage"].mask(rows.index == 7, 9.0))


# The rule, and whether it stops a first delivery too (None: it cannot be seen in one).
FAULTS = {
    "payments twice": (spoil("payments", twice), "month_repeated", True),
    "applications twice": (spoil("applications", twice_with_new_ids), "month_repeated", True),
    "a gap": (spoil("payments", lambda rows: rows[~in_month(rows, "2021-07")]), "month_missing", False),
    "a stale feed": (spoil("payments", lambda rows: rows[rows["date"] < "2021-06"]), "stale_feed", False),
    "an emptied column": (spoil("applications", lately("amount", lambda _: np.nan)), "column_empty", False),
    "thousands": (spoil("applications", lately("amount", lambda cells: cells / 1000)), "units_changed", True),
    "percent": (spoil("applications", lately("margin", lambda cells: cells * 100)), "units_changed", True),
    "cents": (spoil("payments", lately("amount", lambda cells: cells * 100)), "units_changed", True),
    "lost zeros": (
        spoil("applications", lately("firm_id", lambda ids: ids.str.lstrip("0"))),
        "ids_respelt",
        True,
    ),
    "account numbers": (spoil("payments", lately("payer_id", lambda ids: "AC" + ids)), "ids_unmatched", True),
    "a restatement in place": (spoil("firms", restated), "past_rows_changed", None),
    "lost rows": (spoil("payments", lambda rows: rows.drop([300, 301])), "past_rows_changed", None),
    "a forgotten default": (
        spoil(
            "applications", lambda rows: rows.assign(default_date=rows["default_date"].mask(rows.index < 40))
        ),
        "past_rows_changed",
        None,
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_a_later_delivery_until_it_is_accepted(folder, previous, fault):
    change, rule, stops_first = FAULTS[fault]
    change(book := tables(*ALL))
    with pytest.raises(InputError, match=rf"\[{rule}\]") as stopped:
        folder.read(book, previous)
    line, table = re.search(r"`(accept = .*?)` under \[tables\.(\w+)\]", str(stopped.value)).groups()
    assert folder.findings(book, previous, **{table: line}) == {rule: False}
    assert folder.findings(book) == ({} if stops_first is None else {rule: stops_first})


@pytest.mark.parametrize("fault", ["a gap", "a stale feed", "an emptied column"])
def test_a_gap_that_the_first_delivery_had_goes_on_warning(folder, fault):
    change, rule, _ = FAULTS[fault]
    change(book := tables("payments"))
    assert folder.findings(book, folder.read(book)) == {rule: False}


def test_accepting_one_change_does_not_accept_the_next(folder, previous):
    book = tables(*ALL)
    book["firms"] = restated(book["firms"])
    with pytest.raises(InputError, match=r"row 9: leverage = '9(\.0)?', leverage before = '0\.") as stopped:
        folder.read(book, previous)
    book["firms"].loc[8, "leverage"] = 3
    line = re.search(r"`(accept = .*?)`", str(stopped.value))[1]
    assert folder.findings(book, previous, firms=line) == {"past_rows_changed": True}


def test_a_file_cut_at_the_end_of_a_row_is_seen_by_its_lost_rows(folder, previous):
    book = tables(*ALL)
    payments = book["payments"]
    book["payments"] = payments[: payments.index[payments["date"].duplicated()][1200]]
    assert folder.findings(book, previous)["past_rows_changed"]


def test_a_column_that_vanished_stops_until_it_is_ignored(folder, previous):
    book = tables(*ALL)
    del book["applications"]["margin"]
    assert folder.findings(book, previous) == {"column_gone": True}
    assert not any(folder.findings(book, previous, applications='ignore = ["margin"]').values())


@pytest.mark.parametrize("name", ["firm_id", "application_id"])
def test_a_renamed_optional_column_is_not_quietly_lost(folder, name):
    book = tables()
    previous = folder.read(book)
    book["applications"] = book["applications"].rename(columns={name: "Ref"})
    assert folder.findings(book, previous)["column_gone"]
    assert folder.findings(book, previous, applications=f'columns = {{ {name} = "Ref" }}') == {}


def test_tables_with_no_id_in_common_stop_a_first_delivery(folder):
    book = tables("firms")
    book["firms"]["firm_id"] = "REG" + book["firms"]["firm_id"]
    assert folder.findings(book) == {"ids_unmatched": True}


def test_a_fault_from_the_as_of_date_on_does_not_stop_an_earlier_run(folder):
    FAULTS["thousands"][0](book := tables())
    assert len(read_book(folder.write(book), as_of=date(2021, 7, 1)).applications) == len(
        book["applications"]
    )


def test_a_run_for_an_old_month_is_not_judged_by_later_months(folder):
    book = tables("payments")
    rows = book["applications"]
    rows["margin"] = rows["margin"].where(rows["date"] >= "2021")
    book["payments"] = book["payments"].query("date < '2020-06-01' or date >= '2020-10-01'")
    project = folder.write(book)
    assert review_book(project, store_book(project, read_book(project)), as_of=date(2020, 10, 1)).passed


def one_stray_late_row(rows):
    return pd.concat(
        [rows, rows[:1].assign(application_id="Z", date=pd.Timestamp("2023-01-01"), default_date=pd.NaT)]
    )


ORDINARY = {
    "three more months, with their defaults": lambda book: None,
    "a large shift": spoil("applications", lately("amount", lambda cells: cells * 10)),
    "a shift of five deviations": spoil("applications", lately("margin", lambda cells: cells + 1)),
    "more blanks": spoil("applications", lately("amount", lambda cells: cells.where(cells.index % 2 == 0))),
    "a new code": spoil("applications", lately("region", lambda _: "East")),
    "a new column": spoil("applications", lambda rows: rows.assign(extra=rows.index % 7)),
    "links that ended": spoil("links", lambda rows: rows.assign(end_date="2021-07-01")),
    "one stray late row": spoil("applications", one_stray_late_row),
    "another row order": spoil("payments", lambda rows: rows[::-1]),
}


@pytest.mark.parametrize("change", ORDINARY)
def test_an_ordinary_delivery_raises_nothing(folder, previous, change):
    ORDINARY[change](book := tables(*ALL))
    assert folder.findings(book, previous) == {}


def test_payments_a_month_behind_only_warn(folder, previous):
    book = tables(*ALL)
    book["payments"] = book["payments"].query("date < '2021-08-01'")
    assert folder.findings(book, previous) == {"stale_feed": False}


@pytest.mark.parametrize("day", ["2021-05-01", "2021-03-17"])
def test_a_book_cut_short_only_warns(folder, previous, day):
    assert folder.findings(cut(tables(*ALL), day), previous) == {"book_shorter": False}


def test_dropping_the_oldest_months_only_warns(folder, previous):
    book = tables(*ALL)
    book["payments"] = book["payments"].query("date >= '2020-04'")
    assert folder.findings(book, previous) == {"book_shorter": False}


def test_a_late_row_for_a_closed_month_only_warns(folder, previous):
    book = tables(*ALL)
    book["payments"] = pd.concat([book["payments"], book["payments"][:1]])
    assert folder.findings(book, previous) == {"past_rows_added": False}


def test_flags_may_be_filled_in_and_change_until_they_are_mature(folder):
    rows = tables()["applications"].drop(columns="application_id")
    rows["default"] = rows.pop("default_date").notna().astype(float)
    early = rows.assign(default=rows["default"].mask(rows.index < 30).mask(rows["date"] >= "2021", 0))
    previous, exported = folder.read({"applications": early}), "outcomes_through = 2021-08-31"
    assert folder.findings({"applications": rows[::-1]}, previous, target=exported) == {}
    rows.loc[35, "default"] = 1 - rows.loc[35, "default"]
    assert folder.findings({"applications": rows}, previous, target=exported) == {"past_rows_changed": True}


def test_yearly_cohorts_are_no_gaps(folder):
    book = tables("firms")
    book["applications"]["date"] = pd.to_datetime(
        ["2016-01-01", "2017-01-01", "2019-01-01", "2020-01-01"]
    ).repeat(200)
    book["applications"]["default_date"] = pd.NaT
    assert folder.findings(book, folder.read({**book, "applications": book["applications"][:400]})) == {}


@pytest.mark.parametrize(("firms", "seed"), [(60, 0), (300, 1), (1500, 2)])
def test_a_simulated_lender_passes_month_after_month(tmp_path, folder, firms, seed):
    book = write_project(Scenario(firms=firms, months=30, seed=seed), tmp_path / "lender").book
    previous = None
    for day in [date(2018, 2, 1), date(2019, 6, 1), date(2020, 6, 1)]:
        rows = {name: table for name, table in book.before(day).tables.items() if len(table)}
        previous = folder.read(rows, previous)
    project = Project.open(tmp_path / "lender")
    assert review_book(project, store_book(project, previous)).passed


def with_column(make):
    book = tables()
    rows = book["applications"]
    rows["extra"] = make(rows["default_date"].notna().to_numpy(), np.random.default_rng(1))
    return book


LEAKS = {
    "a status": lambda bad, random: np.where(bad, "written off", "repaid"),
    "a status with rows astray": lambda bad, random: np.where(
        bad & (np.arange(800) % 16 > 0), "lost", "repaid"
    ),
    "a loss": lambda bad, random: bad * random.lognormal(8, 1, len(bad)),
    "blank unless bad": lambda bad, random: np.where(bad, random.random(len(bad)), np.nan),
    "many codes": lambda bad, random: [f"C{code}" for code in random.integers(0, 8, len(bad)) * 2 + bad],
}
HONEST = {
    "strong": lambda bad, random: random.normal(2.2 * bad),
    "rarely missing and then bad": lambda bad, random: np.where(
        bad & (random.random(800) < 0.4), np.nan, random.random(800)
    ),
    "many small codes": lambda bad, random: [f"C{code}" for code in random.integers(0, 70, len(bad))],
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_that_gives_the_outcome_away_stops_until_ignored_or_allowed(folder, leak):
    book = with_column(LEAKS[leak])
    assert folder.findings(book) == {"gives_outcome_away": True}
    assert folder.findings(book, applications='ignore = ["extra"]') == {}
    assert folder.findings(book, applications='allow = ["extra"]') == {}


@pytest.mark.parametrize("honest", HONEST)
def test_an_honest_column_does_not_stop(folder, honest):
    assert not any(folder.findings(with_column(HONEST[honest])).values())


def test_a_firms_column_can_give_the_outcome_away_too(folder):
    book = tables("firms")
    rows, firms = book["applications"], book["firms"]
    rows["default_date"] = (rows["date"] + pd.Timedelta(days=90)).where(rows["firm_id"] < "0030")
    firms["status_today"] = np.where(firms["firm_id"] < "0030", "dissolved", "active")
    with pytest.raises(InputError, match=r"firms\.csv, column `status_today`"):
        folder.read(book)
