import base64
import re

import great_expectations as gx
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.data.intake import review_book
from tests.data.lender import tables
from tests.support.books import read_book

ALL = ("firms", "payments", "links", "events")


def test_a_sound_book_passes_and_only_its_results_are_written(folder):
    folder.write(tables(*ALL))
    before = set(folder.root.iterdir())
    assert folder.findings(tables(*ALL)) == {}
    book = folder.read(tables(*ALL))
    assert {name: len(rows) for name, rows in book.tables.items()} == {
        name: len(rows) for name, rows in tables(*ALL).items()
    }
    assert {path.name for path in set(folder.root.iterdir()) - before} == {"reports", "gx", ".spillover"}
    assert not [*folder.root.glob(".spillover/book"), *folder.root.glob(".spillover/scratch/*/")]


@pytest.mark.parametrize(
    ("table", "column", "value", "rule"),
    [
        ("applications", "application_id", "A0000", "duplicate_key"),
        ("applications", "firm_id", None, "blank"),
        ("applications", "firm_id", "1.23E+11", "rounded_id"),
        ("applications", "date", "2021-02-30", "not_a_date"),
        ("applications", "date", "1921-02-03", "date_range"),
        ("applications", "default_date", "2019-01-01", "default_before_application"),
        ("applications", "amount", "inf", "not_a_number"),
        ("firms", "firm_id", "0001", "duplicate_key"),
        ("payments", "amount", -5, "negative"),
        ("payments", "amount", None, "blank"),
        ("links", "weight", -1, "negative"),
        ("links", "end_date", "2018-01-01", "ends_before_start"),
        ("events", "date", None, "blank"),
    ],
)
def test_a_fault_names_file_column_rule_count_and_row(folder, table, column, value, rule):
    book = tables(table)
    book[table] = book[table].astype({column: object})
    book[table].loc[3, column] = value
    with pytest.raises(
        InputError,
        match=rf"(?s)^{table}.csv, column `{column}`: [^\n]* in [12] rows?\. \[{rule}\].*{table}.csv row 5:",
    ):
        folder.read(book)
    assert rule in (folder.root / "reports/data-quality.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("table", ["applications", *ALL])
def test_a_header_without_rows_stops_the_run(folder, table):
    book = tables(table)
    assert folder.findings({**book, table: book[table][:0]}) == {"empty_table": True}


def test_every_offending_row_is_cited_though_the_library_lists_only_some(folder):
    rows = tables()["applications"]
    project = folder.write({"applications": pd.concat([rows, rows])})
    (twice,) = review_book(project).findings
    assert (twice.rule, len(twice.rows)) == ("duplicate_key", 2 * len(rows))


@pytest.mark.filterwarnings("error")
def test_an_early_date_is_caught_among_static_rows(folder):
    book = tables("links")
    book["links"].loc[2, ["date", "application_id"]] = pd.Timestamp("1921-01-01"), "A0001"
    (early,) = review_book(folder.write(book, links="static = true")).findings
    assert (early.rule, early.rows["row"].tolist()) == ("date_range", [4])


class Year(int):
    year = 1950


def test_a_check_that_errors_is_a_failure(folder, monkeypatch):
    # A numeric bound on dates makes the real expectation fail without naming any row.
    monkeypatch.setattr("spillover.data.expectations.contract.EARLIEST", Year(1950))
    assert folder.findings(tables()) == {"check_failed": True}


def test_a_check_with_no_verdict_is_a_failure(folder, monkeypatch):
    silent = gx.core.ExpectationValidationResult()
    monkeypatch.setattr(gx.validator.validator.Validator, "graph_validate", lambda *_: [silent])
    assert folder.findings(tables()) == {"check_failed": True}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("size\n1\n", "", "no outcome column"),
        ("size,default_date\n1,\n", "", "no `date`"),
        ("date,default,default_date\n2020-01-01,1,\n", "", r'ignore = \["default_date"\]'),
        ("Size,size ,default\n1,2,1\n", "", "both named `size`"),
        ("Approved,default\n2020-01-01,1\n", 'columns = { date = "Aproved" }', 'date = "Approved"'),
        ("size,default\n1,1\n", 'columns = { dat = "x" }', "Did you mean `date`"),
        ("owner_sex,default\nf,1\n", 'protected = ["ownersex"]', "Did you mean `owner_sex`"),
        ("term,default\n1,1\n", 'ignore = ["terms"]', "Did you mean `term`"),
        ("size,default\n1,1\n", 'encoding = "ansi-x"', "unknown encoding"),
        ("size,default\n1,1\n", 'date_format = "DD/MM/YYYY"', "Write DD/MM/YYYY as"),
        ("size,default\n1,1\n", 'separator = "tab"', "for a tab"),
        ("size,default\n1,1\n1,200,0\n", "", "row 3 has 3 cells"),
        ("", "", "it is empty"),
    ],
)
def test_a_wrong_layout_or_setting_names_the_next_step(folder, text, settings, message):
    with pytest.raises(InputError, match=message):
        folder.read({"applications": text}, applications=settings)


@pytest.mark.parametrize("path", [".", "**.csv", "loans/*.csv"])
def test_a_path_that_matches_nothing_says_so(folder, path):
    with pytest.raises(InputError, match="No file matches"):
        read_book(folder.settle({"applications": path}))


def test_a_month_without_the_outcome_column_is_not_all_good_loans(folder):
    rows = tables()["applications"]
    rows[:400].to_csv(folder.root / "a1.csv", index=False)
    rows[400:].drop(columns="default_date").to_csv(folder.root / "a2.csv", index=False)
    with pytest.raises(InputError, match=r"a2\.csv has no column `default_date`"):
        read_book(folder.settle({"applications": "a*.csv"}))


@pytest.mark.parametrize(("choice", "kept"), [("drop", []), ("reverse", [["0002", "0001", 7.0]])])
def test_zero_and_negative_payments(folder, choice, kept):
    payments = pd.DataFrame(
        {"payer_id": "0001", "payee_id": "0002", "date": "2020-01-01", "amount": [5, 0, -7]}
    )
    book = folder.read({**tables(), "payments": payments}, payments=f'negative_amounts = "{choice}"')
    assert book.tables["payments"].drop(columns="date").values.tolist() == [["0001", "0002", 5.0], *kept]


def test_names_ids_and_dates_are_left_out_with_a_warning(folder):
    rows = tables()["applications"]
    rows = rows.assign(
        company=rows["firm_id"] + " Ltd",
        customer_no=rows["firm_id"].astype(int) * 977,
        line=range(len(rows)),
        signed=rows["date"].dt.strftime("%d %b %Y"),
        approval_fy=rows["date"].dt.year,
        nace=["0111", "4711"] * 400,
    )
    assert folder.findings({"applications": rows}) == {"not_a_feature": False}
    columns = folder.read({"applications": rows}, applications='allow = ["approval_fy"]').schema.of(
        "applications"
    )
    assert columns.ignored == ["company", "customer_no", "line", "signed"]
    assert (columns.features["approval_fy"], columns.features["nace"]) == ("number", "category")


def test_a_column_keeps_its_kind_unless_it_was_empty(folder):
    previous = folder.read({"applications": "code,note,default\nA,,1\n1,,0\nB,,0\n"})
    book = folder.read({"applications": "code,note,default\n1,x,1\n2,y,0\n3,x,0\n"}, previous)
    assert book.schema.of("applications").features == {"code": "category", "note": "category"}


def test_a_column_protected_in_one_table_is_protected_in_all(folder):
    book = {name: rows.assign(sex="f") for name, rows in tables("firms").items()}
    assert folder.read(book, applications='protected = ["sex"]').schema.of("firms").features == {
        "leverage": "number"
    }


def test_the_page_keeps_text_as_text_and_offers_the_rows(folder):
    with pytest.raises(InputError):
        folder.read({"applications": "<img src=x>,default\n1,1\n2,0\n3,0\n=1+1,0\n<script>,1\n"})
    page = (folder.root / "reports/data-quality.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<img" not in page and "http" not in page.replace("http-equiv", "")
    download = base64.b64decode(re.search(r'base64,([^"]+)', page)[1]).decode("utf-8-sig")
    assert [line.split(",")[-2:] for line in download.splitlines()] == [
        ["row", "value"],
        ["5", "'=1+1"],
        ["6", "<script>"],
    ]


def test_rows_are_numbered_in_file_order_when_there_are_no_ids(folder):
    book = folder.read({"applications": pd.DataFrame({"size": [30, 10, 20], "default": 0})})
    assert not book.schema.has_application_ids
    assert book.applications[["application_id", "size"]].values.tolist() == [["2", 10], ["3", 20], ["1", 30]]
