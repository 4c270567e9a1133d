"""A lender whose feeds come late, stall or fail, from its files to its scores and reports."""

from datetime import date

import pandas as pd
import pytest
from typer.testing import CliRunner

import spillover
from spillover.cli.registry import app
from spillover.core.errors import InputError
from spillover.flows import monitoring, monthly
from spillover.flows.steps import audit
from spillover.flows.steps.validating import validate
from tests.data.lender import Folder, tables
from tests.support import copy_project
from tests.support.bank import asking, read
from tests.support.scoring import applications, as_json, in_process, post, scored

APRIL = date(2021, 4, 2)


@pytest.fixture
def lender(bank, tmp_path):
    return copy_project(bank, tmp_path / "project")


def rewrite(project, table, change):
    change(read(project.root, table)).to_csv(project.root / f"{table}.csv", index=False)


def add(project, table, **row):
    rewrite(project, table, lambda rows: pd.concat([rows, pd.DataFrame([row])]))


def warnings(project, rows, folder):
    """Each row's codes, which a file and a request must agree on, as on its PD."""
    written = scored(project, pd.DataFrame(rows), folder)
    with in_process(project) as client:
        answered = post(client, rows)["scores"]
    assert [score["pd"] for score in answered] == pytest.approx(list(written["pd"]), abs=1e-5)
    codes = [[warning["code"] for warning in score["warnings"]] for score in answered]
    assert [";".join(found) for found in codes] == list(written["warnings"])
    return codes


def test_the_snapshot_waits_for_stalled_payments_while_statements_and_defaults_go_on(lender, tmp_path):
    # The last accepted book is the one of January, so the stall is new.
    whole = {name: read(lender.root, name) for name in lender.settings.tables.given}
    for name in whole:
        rewrite(lender, name, lambda rows: rows[rows["date"] < "2021-01-01"])
    monthly.refresh(lender, date(2021, 1, 1))
    for name, rows in whole.items():
        rows.to_csv(lender.root / f"{name}.csv", index=False)
    rewrite(lender, "payments", lambda rows: rows[rows["date"] <= "2021-01-15"])
    add(lender, "defaults", firm_id="SUPPLIER", default_date="2021-03-20", date="2021-03-25")
    add(lender, "firms", firm_id="RESTATED", period_end="2020-12-31", date="2021-03-25", leverage="0.77")

    with pytest.raises(InputError, match=r"\[stale_feed\]"):
        validate(lender, APRIL)
    result = monthly.refresh(lender, APRIL)
    assert (result["online_month"], result["waits_for"]) == ("2021-01", ["payments"])

    rows = [
        asking("SUPPLIER", "2021-04-02"),
        asking("RESTATED", "2021-04-02"),
        asking("RESTATED", "2021-01-20"),
    ]
    defaulted, late, covered = warnings(lender, rows, tmp_path)
    assert defaulted == ["in_default", "stale_features"]
    assert set(late) & {"stale_features", "stale_defaults"} == {"stale_features"}
    assert "stale_features" not in covered
    assert spillover.Lender(lender.root).features(pd.DataFrame(rows))["leverage"][1] == pytest.approx(0.77)

    ends = {name: feed["complete_through"] for name, feed in audit.status(lender)["coverage"].items()}
    assert ends == dict.fromkeys(whole, "2021-04-01") | {"payments": "2021-01-15"}
    shown = CliRunner().invoke(app, ["status", "--project", str(lender.root)]).output
    assert "2021-01-15" in shown and "that of 2021-01. It waits for payments." in shown


def test_scores_warn_of_old_defaults_until_a_refresh_succeeds(lender, tmp_path):
    add(lender, "defaults", firm_id="SUPPLIER", default_date="2021-01-08", date="2021-01-09")
    events = read(lender.root, "events")
    add(lender, "events", firm_id="SUPPLIER", date="not a day")
    with pytest.raises(InputError, match="not a day"):
        monthly.refresh(lender, date(2021, 1, 12))
    rows = [asking("SUPPLIER", day) for day in ("2021-01-04", "2021-01-05", "2021-01-12")]
    assert ["stale_defaults" in codes for codes in warnings(lender, rows, tmp_path)] == [False, True, True]

    rewrite(lender, "events", lambda _: events)
    monthly.refresh(lender, date(2021, 1, 12))
    _, before, after = warnings(lender, rows, tmp_path)
    assert "stale_defaults" not in before and after == ["in_default"]


@pytest.fixture(scope="module")
def stalled(shared_project):
    """A small lender whose payments ended in the middle of its training rows, and its loans a year later."""

    def build(folder):
        folder.mkdir()
        book = tables("payments", "firms")
        book["payments"] = book["payments"].query("date <= '2020-07-14'")
        del book["applications"]["region"]
        target = "horizon_months = 6\n[split]\nvalidation_from = 2020-09-01\ntest_from = 2020-11-01"
        monthly.retrain(Folder(folder).write(book, target=target), date(2021, 9, 1), ["logistic"])
        spillover.Lender(folder).promote("1", "a test", "Its loans default at random.")

    return shared_project("stalled", build)


def test_a_loan_after_the_stall_has_one_pd_in_training_in_a_file_and_in_a_request(stalled, tmp_path):
    used = spillover.Lender(stalled.root).predictions().set_index("application_id")
    rows = applications(stalled).drop(columns="default_date")
    rows = rows[rows["application_id"].isin(used.index)].iloc[::10]
    written = scored(stalled, rows, tmp_path)
    assert list(written["pd"]) == pytest.approx(list(used["logistic"][rows["application_id"]]), abs=1e-5)
    stale = ["stale_features" in codes for codes in warnings(stalled, as_json(rows), tmp_path)]
    assert stale == list(rows["date"] >= "2020-08-01") and any(stale)


def test_feeds_that_have_been_empty_for_a_year_are_still_reported(stalled, tmp_path):
    result = monitoring.monitor(copy_project(stalled, tmp_path / "project"), date(2022, 11, 1))
    assert result["checks"]["network"] == "alert"
    stopped = [alert["column"] for alert in result["alerts"] if alert["kind"] == "feed_stopped"]
    assert sorted(stopped) == ["applications", "payments"]
