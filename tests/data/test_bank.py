"""A bank's exports, as intake reads them."""

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.drafting import write_draft
from spillover.data.intake import review_book
from spillover.data.tables import STATIC_DATE, RowCounts
from tests.data.lender import FIRMS, assert_same, bank, tables
from tests.support.books import read_book, store_book

BOOKED = 'booked = { column = "Status", values = ["drawn"] }'
LOANS = "application_id,firm_id,date,amount\nA,F,2020-01-05,1\nB,G,2020-02-05,2\n"
LABELLED = "application_id,firm_id,date,default\nA,F,2020-01-05,1\nB,G,2020-02-05,0\n"


def days(cells):
    return cells.dt.strftime("%Y-%m-%d").fillna("").tolist()


def test_only_booked_rows_have_outcomes_whatever_the_others_hold(folder):
    rows = "date,Status,default_date\n2020-01-01, DRAWN ,2020-05-01\n2020-01-02,declined,n/a - declined\n"
    book = folder.read({"applications": rows + "2020-01-03,,2019-01-01\n"}, target=BOOKED)
    assert book.applications["booked"].tolist() == [1, 0, 0]
    assert days(book.applications["default_date"]) == ["2020-05-01", "", ""]
    assert (book.schema.of("applications").features, book.schema.of("applications").ignored) == (
        {},
        ["status"],
    )


def test_one_column_may_hold_the_decision_and_the_outcome(folder):
    (folder.root / "loans.csv").write_text("Status,amount\nPaid,1\nCharged off,2\nDeclined,3\n")
    assert write_draft(folder.root).needs == []
    loans = read_book(Project.open(folder.root)).applications.sort_values("amount")
    np.testing.assert_array_equal(loans[["booked", "default"]], [[1, 0], [1, 1], [0, np.nan]])


@pytest.mark.parametrize(
    ("header", "words", "settings", "asks"),
    [
        ("Status", "drawn,Declined", "", True),
        ("Status", "drawn,Declined", 'ignore = ["Status"]', True),
        ("Status", "drawn,Declined", 'accept = ["decision_status:status"]', False),
        ("loan_status", "live,not taken up", "", True),
        ("decision", "A,D", "", True),
        ("approved", "1,0", "", True),
        ("booked", "Y,N", "", True),
        ("x7", "Approved,Rejected", "", True),
        ("Entscheidung", "1,2", "", True),
        ("x7", "formalizada,denegada", "", True),
        ("Décision crédit", "A,R", 'ignore = ["Décision crédit"]', True),
        ("status", "1,2", "", True),
        ("APPL_STS_CD", "DRW,DCL", 'ignore = ["APPL_STS_CD"]', True),
        ("Estado de la solicitud", "F,D", "", True),
        ("status", "current,fully paid", "", False),
        ("state", "CA,NY", "", False),
        ("checking_status", "A11,A12", "", False),
        ("marital_status", "single,married", "", False),
        ("licence_status", "valid,expired", "", False),
        ("previous_decision", "approved,declined", "", False),
        ("approved", "5000,7000", "", False),
    ],
)
def test_a_decision_is_asked_about_and_other_statuses_are_not(folder, header, words, settings, asks):
    rows = f"{header},default\n" + "".join(f"{word},0\n" for word in words.split(","))
    found = folder.findings({"applications": rows}, applications=settings)
    assert found.get("decision_status", False) == asks


@pytest.mark.parametrize(
    ("statuses", "asks"), [("1,2,1,2", False), ("1,1,2,2", False), ("1,2,1,1", True), ("1,3,2,2", True)]
)
def test_a_coded_status_passes_if_it_is_the_outcome_or_each_code_has_both(folder, statuses, asks):
    loans = pd.DataFrame({"status": statuses.split(","), "default": [0, 0, 1, 1]})
    found = folder.findings({"applications": loans}, applications='ignore = "status"')
    assert found.get("decision_status", False) == asks


@pytest.mark.parametrize(
    ("book", "settings", "cause"),
    [
        ({"applications": "Status,default\nDrwan,0\n"}, {"target": BOOKED}, "lists 'drawn'"),
        ({"applications": "Stats,default\ndrawn,0\n"}, {"target": BOOKED}, 'column = "Stats"'),
        ({"defaults": "firm_id,default_date\nF,2020-03-01\n"}, {}, "gives outcomes too"),
        (
            {"applications": "date\n2020-01-01\n", "defaults": "firm_id,default_date\nF,2020-03-01\n"},
            {},
            "no `firm_id`",
        ),
        (
            {"applications": LOANS, "defaults": "firm_id,default_date,cure_date\nF,2020-03-01,2020-02-01\n"},
            {},
            "cure before",
        ),
        ({"aliases": "alias_id,firm_id,date\n1,2,2020-01-01\n2,F,2020-01-01\n"}, {}, "alias_chain"),
        (
            {"aliases": "alias_id,firm_id,date\n1,G,2020-01-01\n1,F,2020-01-01\n"},
            {},
            "only one firm on a day",
        ),
        ({"links": "source_id,target_id,relation\nP,F,owner\n"}, {}, "static = true"),
        ({"firms": "firm_id,period_end,x\nF,2019-12-31,1\n"}, {}, "lag_days"),
        ({"firms": "firm_id,date,period_end\nF,2019-06-01,2019-12-31\n"}, {}, "period_unfinished"),
        ({"firms": "firm_id,x\nF,1\n"}, {"firms": "static = true\nlag_days = 9"}, "Keep one"),
    ],
)
def test_a_book_that_cannot_be_right_is_refused_with_its_cause(folder, book, settings, cause):
    with pytest.raises(InputError, match=cause):
        folder.read({"applications": LABELLED} | book, **settings)


def test_a_default_is_never_learned_before_it_happened(folder):
    defaults = (
        "firm_id,default_date,date,cure_date\nF,2020-03-01,,9999-12-31\nF,2020-03-01,2020-09-09,2020-09-01\n"
        "G,2020-04-01,2020-01-01,\nF,2020-03-01,,\n"
    )
    book = folder.read({"applications": LOANS, "defaults": defaults}, defaults="lag_days = 1")
    assert days(book.tables["defaults"]["date"]) == ["2020-03-02", "2020-04-02", "2020-09-10"]
    assert book.counts == {"defaults": RowCounts(4, {"repeats another row": 1})}


@pytest.mark.parametrize(
    ("dates", "settings", "asks"),
    [
        (pd.date_range("2017", periods=3, freq="YE"), "", True),
        (pd.date_range("2017", periods=3, freq="YE-MAR"), "", True),
        (pd.date_range("2017", periods=3, freq="YE"), "lag_days = 0", False),
        (pd.date_range("2019", periods=1, freq="YE"), "", False),
        (pd.date_range("2017", periods=12, freq="QE"), "", False),
        (pd.date_range("2017", periods=36, freq="ME"), "", False),
    ],
)
def test_year_ends_for_dates_are_asked_about(folder, dates, settings, asks):
    firms = pd.DataFrame({"firm_id": np.repeat(["F", "G"], len(dates)), "date": np.tile(dates, 2)})
    assert (
        "year_ends" in folder.findings({"applications": LABELLED, "firms": firms}, firms=settings)
    ) == asks


@pytest.mark.parametrize(
    ("setting", "stored"), [("lag_days = 10", "2020-01-11"), ("static = true", "1900-01-01")]
)
def test_a_lag_or_an_extract_leaves_a_declared_link_its_own_date(folder, setting, stored):
    links = (
        "source_id,target_id,relation,date,application_id\nP,F,owner,2020-01-01,\nP,G,owner,2020-02-05,B\n"
    )
    book = folder.read({"applications": LABELLED, "links": links}, links=setting)
    assert days(book.tables["links"]["date"]) == [stored, "2020-02-05"]


def test_a_static_extract_may_change_with_each_delivery(folder):
    book = {"applications": LABELLED, "firms": "firm_id,staff\nF,1\nG,2\n"}
    first = folder.read(book, firms="static = true")
    assert first.schema.of("firms").static and (first.tables["firms"]["date"] == STATIC_DATE).all()
    assert folder.findings(book | {"firms": "firm_id,staff\nF,3\n"}, first, firms="static = true") == {}


def test_a_period_may_be_restated_and_two_may_arrive_on_one_day(folder):
    firms = (
        "firm_id,date,period_end\nF,2020-05-01,2018-12-31\nF,2020-05-01,2019-12-31\nF,2020-08-01,2018-12-31\n"
    )
    assert folder.findings({"applications": LABELLED, "firms": firms}) == {}


@pytest.mark.parametrize(
    ("link", "rules"),
    [
        ("account,2020-01-05,A", {}),
        ("F,2020-01-05,Z", {"unknown_application": True}),
        ("G,2020-01-05,A", {"link_apart": True}),
        ("F,2020-01-06,A", {"link_after_application": True}),
    ],
)
def test_a_declared_link_must_fit_its_application(folder, link, rules):
    links = f"source_id,relation,target_id,date,application_id\nP,owner,{link}\n"
    aliases = "alias_id,firm_id,date\naccount,F,2019-01-01\n"
    assert folder.findings({"applications": LABELLED, "links": links, "aliases": aliases}) == rules


def test_an_account_that_changed_hands_belongs_to_its_holder_on_the_day(folder):
    aliases = "alias_id,firm_id,date\nx,F,2020-01-10\nx,G,2020-02-01\n"
    payments = "payer_id,payee_id,date,amount\nx,F,2020-01-01,1\nx,F,2020-01-31,1\n"
    payments += "x,F,2020-02-01,1\nx,out,2020-02-02,1\n"
    review = review_book(folder.write({"applications": LABELLED, "payments": payments, "aliases": aliases}))
    assert review.within_one_firm == 2
    assert review.match_rates["payments"] == {"payer_id": 1, "payee_id": 0.75}


@pytest.mark.integration
def test_a_version_keeps_what_became_of_every_row_in_any_order(folder):
    book = bank()
    paid = book["payments"]
    paid.loc[:2, "amount"] = 0
    sweeps = (paid["payer_id"].str[2:] == paid["payee_id"].str[2:])[3:].sum()
    project = folder.write(book, target=BOOKED)
    read = read_book(project)
    version = store_book(project, read)
    assert_same(versions.load(project, version), read)
    counts = versions.row_counts(project, version)
    assert counts["payments"] == RowCounts(len(paid), {"amount of zero": 3, "within one firm": sweeps})
    assert {name: counts[name].read for name in counts} == {name: len(rows) for name, rows in book.items()}
    page = (project.reports / "data-quality.html").read_text()
    assert f"{sweeps} (within one firm)" in page and "through the aliases" in page
    shuffled = {name: rows.sample(frac=1, random_state=0) for name, rows in book.items()}
    assert store_book(project, folder.read(shuffled, target=BOOKED)) == version


@pytest.mark.integration
def test_cures_late_news_and_drawdowns_are_no_change_to_the_past(folder):
    book = bank()
    first = folder.read(book, target=BOOKED)
    book["defaults"].loc[0, "cure_date"] = pd.Timestamp("2021-08-01")
    late = book["defaults"].head(1).assign(firm_id=FIRMS[-1], default_date=pd.Timestamp("2020-09-09"))
    book["defaults"] = pd.concat([book["defaults"], late])
    book["applications"].loc[0, "Status"] = "Drawn"
    assert folder.findings(book, first, target=BOOKED) == {}
    book["applications"].loc[1, "Status"] = "Repaid"
    with pytest.raises(InputError, match=r"`booked`: 1 row .*past_rows_changed"):
        folder.read(book, first, target=BOOKED)


@pytest.mark.integration
def test_leaks_and_strangers_are_found_through_defaults_and_aliases(folder):
    book = bank()
    loans, defaults = book["applications"], book["defaults"]
    loans["watched"] = loans["firm_id"].map(defaults.set_index("firm_id")["default_date"]) >= loans["date"]
    defaults["firm_id"] = "a-" + defaults["firm_id"]
    assert folder.findings(book, target=BOOKED) == {"gives_outcome_away": True}
    del book["aliases"]
    assert folder.findings(book, target=BOOKED) == {"ids_unmatched": True}


def test_account_numbers_that_lost_their_zeros_are_found(folder):
    book = bank()
    book["aliases"]["alias_id"] = "0" + book["aliases"]["alias_id"]
    book["payments"]["payer_id"] = "0" + book["payments"]["payer_id"]
    assert folder.findings(book, target=BOOKED) == {"ids_respelt": True}


@pytest.mark.integration
def test_init_drafts_a_banks_book_and_asks_for_the_lag(folder):
    book = bank() | {"links": tables("links")["links"].drop(columns=["date", "end_date"])}
    book["firms"]["date"] += pd.offsets.YearEnd()
    names = {"applications": "export", "defaults": "npl", "aliases": "accounts", "links": "owners"}
    headers = {"firm_id": "Customer No", "alias_id": "IBAN", "cure_date": "Cured on"}
    for name, rows in book.items():
        rows = rows.rename(columns=headers | ({"date": "Year end"} if name == "firms" else {}))
        rows.to_csv(folder.root / f"{names.get(name, name)}.csv", index=False)
    (need,) = write_draft(folder.root).needs
    assert "lag_days" in need
    settings = Project.open(folder.root).settings
    assert {name: table.path for name, table in settings.tables.given.items()} == {
        name: f"{names.get(name, name)}.csv" for name in book
    }
    assert settings.tables.links.static
    assert (settings.target.booked.column, settings.target.booked.values) == ("Status", ("Drawn",))
