import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from spillover.cli.intake import app
from spillover.core.errors import InputError
from spillover.core.ledger import Entry, Ledger, State
from spillover.core.project import Project
from spillover.data.intake import review_book
from tests.data.lender import assert_same, bank, tables
from tests.support.books import read_book, store_book

REAL = ["german", "hat", "sba", "sba-spreadsheet", "smesd", "taiwan"]


@pytest.fixture(autouse=True)
def keep_this_process_as_it_is(monkeypatch):
    monkeypatch.setattr("spillover.flows.runtime.environment.prepare", lambda project: None)


def run(*arguments):
    return json.loads(
        CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False).stdout
    )


def copy(real_books, name, root):
    for path in (real_books / name).glob("*.*"):
        shutil.copyfile(path, root / path.name)
    return Project.open(root)


def test_validate_compares_with_the_current_book_and_exports_the_rows(folder):
    book = tables()
    project = folder.write(book)
    assert run("validate", "--project", folder.root)["rows"] == {"applications": 800}
    Ledger(project).append(Entry("refresh", "test", State(book=store_book(project, read_book(project)))))
    book["applications"].loc[[4, 5], "margin"] = -9
    folder.write(book)
    for _ in range(2):
        with pytest.raises(InputError, match="past_rows_changed"):
            run("validate", "--project", folder.root, "--export", folder.root / "rows.csv")
    assert pd.read_csv(folder.root / "rows.csv")[["row", "margin"]].values.tolist() == [[6, -9], [7, -9]]


def test_an_export_never_replaces_another_file(folder):
    folder.write(tables())
    with pytest.raises(InputError, match="not an earlier export"):
        run("validate", "--project", folder.root, "--export", folder.root / "applications.csv")


def test_init_finds_tables_by_the_lenders_words(folder, tmp_path_factory):
    book = tables("firms", "payments", "links", "events")
    clean = type(folder)(tmp_path_factory.mktemp("clean")).read(book, applications='groups = ["region"]')
    headers = {"application_id": "Loan No", "firm_id": "Customer ID", "default_date": "Charge-off date"}
    loans = book["applications"].rename(columns={**headers, "date": "Approved"})
    loans["Status"] = loans["Charge-off date"].isna().map({True: "Repaid", False: "Lost"})
    loans.to_csv(folder.root / "export.csv", index=False, sep=";", decimal=",")
    book["firms"].rename(columns={**headers, "date": "Received"}).to_parquet(
        folder.root / "statements.parquet"
    )
    book["links"].rename(columns={"source_id": "Owner", "target_id": "Company", "relation": "Role"}).to_excel(
        folder.root / "owners.xlsx", index=False
    )
    book["events"].rename(columns=headers).to_csv(folder.root / "lawsuits.csv", index=False)
    (folder.root / "bank").mkdir()
    for year, rows in book["payments"].groupby(book["payments"]["date"].dt.year):
        rows.rename(columns={"payer_id": "From", "payee_id": "To"}).to_csv(
            folder.root / f"bank/{year}.csv", index=False
        )
    (folder.root / "notes.txt").write_text("Exported on Monday\n")

    drafted = run("init", folder.root)
    assert drafted["needs"] == [] and len(drafted["unused"]) == 1
    project = Project.open(folder.root)
    assert project.settings.tables.payments.path == "bank/*.csv"
    assert project.settings.tables.applications.ignore == ("Status",)
    for name, rows in read_book(project).tables.items():
        pd.testing.assert_frame_equal(rows, clean.tables[name])


def test_init_reads_a_core_systems_abbreviations_and_keeps_its_forms(folder):
    book = bank()
    loans = book["applications"].rename(columns={"application_id": "APPL_REF", "Status": "APPL_STS_CD"})
    loans["APPL_STS_CD"] = loans["APPL_STS_CD"].map({"Drawn": "DRW", "Declined": "DCL"})
    failed = book["defaults"].assign(REPORTED_DT=book["defaults"]["default_date"] + pd.Timedelta(days=9))
    owners = tables("links")["links"].assign(end_date=pd.Timestamp("2021-01-13"), NOTE="x")
    exports = {
        "LOS": loans,
        "TXN": book["payments"].rename(columns={"payer_id": "DR_ACCT", "payee_id": "CR_ACCT"}),
        "NPL": failed.rename(columns={"default_date": "DFLT_DT"}),
        "OWNERS": owners.rename(columns={"target_id": "CUST_NO", "date": "From", "end_date": "To"}),
    }
    for name, rows in exports.items():
        rows.rename(columns={"firm_id": "CUST_NO"}).to_csv(
            folder.root / f"{name}.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y"
        )
    drafted = run("init", folder.root)
    assert any("(DCL, DRW)" in need for need in drafted["needs"])
    assert any("not read: NOTE" in guess for guess in drafted["guesses"])
    given = Project.open(folder.root).settings.tables
    assert (given.applications.path, given.payments.path) == ("LOS.csv", "TXN.csv")
    assert (given.applications.date_format, given.applications.decimal) == ("%d/%m/%Y", ",")
    assert given.defaults.columns["date"] == "REPORTED_DT"
    assert given.links.columns == {"target_id": "CUST_NO", "date": "From", "end_date": "To"}


def test_init_drafts_nothing_until_every_file_is_text(folder):
    (folder.root / "Anträge.csv").write_bytes("Kundennr.;Größe;Ausfall\nK1;5;1\nK2;6;0\n".encode("cp1252"))
    (folder.root / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="--encoding cp1252"):
        run("init", folder.root)
    assert run("init", folder.root, "--encoding", "cp1252")["needs"] == []
    columns = Project.open(folder.root).settings.tables.applications.columns
    assert columns == {"firm_id": "Kundennr.", "default": "Ausfall"}


def test_init_says_what_it_needs_and_never_overwrites(folder):
    with pytest.raises(InputError, match="no CSV"):
        run("init", folder.root)
    (folder.root / "loans.csv").write_text(
        'Approved,Status,"a""\nb"\n03/04/2021,Open,1\n05/06/2021,Paid in full,2\n'
    )
    needs = " ".join(run("init", folder.root)["needs"])
    assert "date_format" in needs and "'Open'" in needs
    assert Project.open(folder.root).settings.target.good == ("Paid in full",)
    with pytest.raises(InputError, match="exists already"):
        run("init", folder.root)


@pytest.mark.parametrize("name", REAL)
def test_a_real_book_validates_and_init_drafts_its_like(real_books, tmp_path, name):
    given = read_book(copy(real_books, name, tmp_path))
    project = Project.open(tmp_path)
    assert_same(read_book(project, store_book(project, given)), given)
    (tmp_path / "spillover.toml").unlink()
    assert run("init", tmp_path)["needs"] == []
    drafted = read_book(Project.open(tmp_path))
    assert {name: len(rows) for name, rows in drafted.tables.items()} == {
        name: len(rows) for name, rows in given.tables.items()
    }
    assert drafted.dated == given.dated
    assert not {"mis_status", "chg_off_prin_gr", "chgoffpringr", "term"} & set(drafted.applications)


def test_the_sba_book_without_its_ignore_list_stops_on_both_leaks(real_books, tmp_path):
    copy(real_books, "sba", tmp_path)
    settings = tmp_path / "spillover.toml"
    settings.write_text(settings.read_text().replace("\nignore", "\n# ignore"))
    findings = review_book(Project.open(tmp_path)).findings
    assert {finding.column for finding in findings if finding.stops} == {"mis_status", "chg_off_prin_gr"}
