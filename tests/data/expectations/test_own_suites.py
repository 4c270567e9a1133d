import json

import pytest

from spillover.core.errors import InputError
from spillover.data.intake import review_book
from tests.data.expectations.suites import at_most, write_suite
from tests.data.lender import tables
from tests.support.books import read_book


def loans():
    rows = tables()["applications"].rename(columns={"margin": "Net Margin"})
    rows.loc[[3, 700], "Net Margin"] = 9
    return {"applications": rows}


@pytest.mark.parametrize(("severity", "stops"), [("critical", [True]), ("warning", [False]), ("info", [])])
def test_severity_says_whether_the_run_stops_and_rows_are_cited(folder, severity, stops):
    project = folder.write(loans())
    write_suite(project, "applications_limits", at_most("Net Margin", 5) | {"severity": severity})
    found = review_book(project).findings
    assert [finding.stops for finding in found] == stops
    for finding in found:
        assert (finding.rule, finding.column) == ("expectation", "net_margin")
        assert finding.rows[["file", "row", "application_id"]].values.tolist() == [
            ["applications.csv", 5, "A0003"],
            ["applications.csv", 702, "A0700"],
        ]


def test_a_verdict_is_reused_until_the_suite_or_the_table_changes(folder):
    book, warn = loans(), {"severity": "warning"}
    project = folder.write(book)
    write_suite(project, "applications", at_most("net_margin", 5) | warn)

    def cited():
        review = review_book(project)
        review.write_page()
        runs = list(project.root.glob("gx/uncommitted/validations/applications/spillover/*"))
        return sorted(review.findings[0].rows["row"]), len(runs)

    assert cited() == ([5, 702], 1)
    # The same content in another order has other row numbers.
    folder.write({"applications": book["applications"][::-1]})
    assert cited() == ([101, 798], 1)
    book["applications"].loc[3, "Net Margin"] = 0
    folder.write(book)
    assert cited() == ([702], 2)
    write_suite(project, "applications", at_most("net_margin", 6) | warn)
    assert cited() == ([702], 3)


def test_dates_conditions_and_whole_table_expectations(folder):
    book = loans()
    rows, project = book["applications"], folder.write(book)
    secured = {"row_condition": "secured == 1", "condition_parser": "pandas"}
    write_suite(
        project,
        "applications.more",
        at_most("date", "2021-08-20"),
        at_most("amount", 1e5, **secured),
        {"type": "expect_table_row_count_to_equal", "kwargs": {"value": 5}},
        {"type": "expect_column_to_exist", "kwargs": {"column": "Net Margin"}},
        at_most("amunt", 5) | {"severity": "warning"},
    )
    late, large, short, misspelt = review_book(project).findings
    assert len(late.rows) == (rows["date"] > "2021-08-20").sum()
    assert len(large.rows) == len(rows.query("secured == 1 and amount > 1e5"))
    assert "it found 800" in short.problem
    assert "Did you mean `amount`" in misspelt.remedy and not misspelt.stops


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("applications", "{", "it is not JSON"),
        ("applications", "[]", "no list of `expectations`"),
        (
            "applications",
            json.dumps({"expectations": [{"type": "expect_luck", "kwargs": {}}]}),
            "expect_luck",
        ),
        ("applications", json.dumps({"expectations": [at_most("amount", None)]}), "cannot both be None"),
        ("spillover/applications", json.dumps({"expectations": [at_most("amount", 1e9)]}), "was edited"),
    ],
)
def test_a_broken_suite_stops_the_run_and_is_left_as_it_is(folder, name, text, message):
    project = folder.write(tables())
    path = folder.root / f"gx/expectations/{name}.json"
    path.parent.mkdir(parents=True)
    path.write_text(text)
    with pytest.raises(InputError, match=f"gx/expectations/{name}.json .*{message}"):
        read_book(project)
    assert path.read_text() == text


def test_a_suite_of_no_table_is_a_warning(folder):
    project = folder.write(tables())
    write_suite(project, "aplications", at_most("amount", 0))
    (finding,) = review_book(project).findings
    assert (finding.rule, finding.stops) == ("unused_suite", False) and "`aplications`" in finding.problem
