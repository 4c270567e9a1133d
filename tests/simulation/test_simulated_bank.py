from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from spillover.core.project import Project
from spillover.data.drafting import write_draft
from spillover.data.intake import review_book
from spillover.data.tables import Book
from spillover.simulation import Scenario, simulate, write_project
from tests.support.books import store_book

pytestmark = pytest.mark.integration

BANK = Scenario(firms=12_000, months=36, seed=3, bank=True, downturn_month=None)


@pytest.fixture(scope="module")
def bank():
    return simulate(BANK)


@pytest.fixture(scope="module")
def loans(bank):
    """The applications whose year is over, by firms that were not in default."""
    loans = bank.book.applications.assign(true_pd=bank.truth["true_pd"])
    defaults = bank.book.tables["defaults"][["firm_id", "default_date"]].sort_values("default_date")
    loans = pd.merge_asof(
        loans, defaults, left_on="date", right_on="default_date", by="firm_id", direction="forward"
    )
    loans["bad"] = loans["default_date"] <= loans["date"] + pd.DateOffset(months=12)
    return loans[(loans["date"] < BANK.first_day(22)) & (loans["true_pd"] < 1)]


def test_a_bank_has_each_awkward_case(bank):
    applications, firms, payments, defaults, aliases = (
        bank.book.tables[name] for name in ("applications", "firms", "payments", "defaults", "aliases")
    )
    assert set(bank.exports["applications"]["status"]) == {"drawn", "declined", "withdrawn"}
    assert not defaults["firm_id"].isin(applications["firm_id"]).all()
    assert (defaults["date"] > defaults["default_date"]).mean() > 0.8
    during = applications.merge(defaults.dropna(subset="cure_date"), on="firm_id", suffixes=("", "_learned"))
    during = during[(during["default_date"] < during["date"]) & (during["date"] < during["cure_date"])]
    assert len(during) > 20 and not during["booked"].any()
    assert (bank.truth.merge(during)["true_pd"] == 1).all()
    assert (firms["period_end"] < firms.groupby("firm_id")["period_end"].cummax()).mean() > 0.02
    holder = aliases.set_index("alias_id")["firm_id"]
    assert (payments["payer_id"].map(holder) == payments["payee_id"].map(holder)).sum() > len(payments) / 50
    assert payments["date"].min() == BANK.first_day(6)


def test_the_true_pd_is_calibrated_and_knows_a_second_start(bank, loans):
    assert loans["bad"].mean() == pytest.approx(loans["true_pd"].mean(), rel=0.15)
    links = bank.book.tables["links"]
    failed = links.merge(
        bank.book.tables["defaults"], left_on="target_id", right_on="firm_id", suffixes=("_", "")
    )
    declared = links.dropna(subset="application_id")
    again = declared["source_id"].map(failed.groupby("source_id")["date"].min()) < declared["date"]
    new = loans[loans["application_id"].isin(declared["application_id"])]
    second = new["application_id"].isin(declared["application_id"][again & (declared["weight"] > 0.01)])
    for measure in ("bad", "true_pd"):
        assert new[measure][second].mean() > 1.5 * new[measure][~second].mean()


@pytest.mark.parametrize("undated", [False, True])
def test_its_files_pass_every_check_and_read_as_its_book(tmp_path, undated):
    book = write_project(replace(BANK, firms=300, months=20, undated_links=undated), tmp_path).book
    review = review_book(Project.open(tmp_path))
    assert review.findings == []
    assert review.stored.load().schema == book.schema
    for name, rows in review.stored.load().tables.items():
        ours, theirs = (
            table[list(rows)].sort_values(list(rows), ignore_index=True)
            for table in (book.tables[name], rows)
        )
        pd.testing.assert_frame_equal(ours, theirs)


def test_its_deliveries_pass_one_after_another(tmp_path):
    simulated = write_project(replace(BANK, firms=300, months=20), tmp_path)
    project, previous = Project.open(tmp_path), None
    for day in (date(2019, 2, 1), date(2019, 9, 1)):
        for name, rows in Book(simulated.exports, simulated.book.schema).before(day).tables.items():
            rows.to_csv(tmp_path / f"{name}.csv", index=False)
        review = review_book(project, previous)
        assert review.findings == []
        previous = store_book(project, review.stored.load())
    # Before any payment or default.
    assert review_book(project, previous, as_of=date(2018, 1, 2)).passed


def test_init_drafts_its_settings(tmp_path):
    write_project(replace(BANK, firms=300, months=20), tmp_path)
    given = Project.open(tmp_path).settings
    (tmp_path / "spillover.toml").unlink()
    assert write_draft(tmp_path).needs == []
    drafted = Project.open(tmp_path).settings
    assert drafted.target == given.target
    assert [(t.path, t.columns) for t in drafted.tables.given.values()] == [
        (t.path, t.columns) for t in given.tables.given.values()
    ]
