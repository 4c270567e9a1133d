import re
import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from evidently.ui.workspace import Workspace
from starlette.testclient import TestClient

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.flows.monitoring import monitor
from spillover.flows.steps import promoting, recalibrating
from spillover.monitoring import months
from spillover.monitoring.drift import evidently_report, workspace
from spillover.monitoring.drift.watched import watched as judged
from tests.data.expectations.suites import at_most, write_suite
from tests.support import AS_OF, LENDER, copy_project, spillover
from tests.support.browser import open_page
from tests.support.workbench import open_screen

QUIET = LENDER.first_day(LENDER.months - 4).item()
HOSTILE = "</script><img src=x onerror=alert(1)>![a](b)"


def edit(project, table, change):
    path = project.root / f"{table}.csv"
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)


def raised(result):
    return {(alert["kind"], alert["column"]) for alert in result["alerts"]}


@pytest.fixture(scope="module")
def watched(trained, tmp_path_factory):
    """The results of a quiet month and, twice over, of the downturn's last. The quiet one is run last."""
    project = copy_project(trained, tmp_path_factory.mktemp("watched") / "project")
    return project, [monitor(project, as_of) for as_of in (AS_OF, AS_OF, QUIET)][::-1]


def test_a_quiet_month_then_the_downturn(watched):
    quiet, downturn, _ = watched[1]
    assert (quiet["month"], quiet["alerts"], quiet["checks"]["columns"]) == ("2020-02", [], "ok")
    assert (downturn["month"], downturn["status"]) == ("2020-06", "alert")
    assert ("feature_drift", "revenue_growth") in raised(downturn)
    assert downturn["checks"]["requests"] == "insufficient_data"


def test_repeating_a_month_duplicates_nothing(watched, trained):
    project, (_, first, again) = watched
    assert first == again
    assert [month["month"] for month in months.stored(project)] == ["2020-02", "2020-06"]
    opened = Workspace.create(str(workspace.folder(project)))
    assert (len(opened.list_projects()), len(opened.list_runs(workspace.PROJECT_ID))) == (1, 4)
    assert Ledger(project).entries() == Ledger(trained).entries()


def runs(project):
    opened = Workspace.create(str(workspace.folder(project)))
    return [opened.get_run(workspace.PROJECT_ID, name) for name in opened.list_runs(workspace.PROJECT_ID)]


def panels(project):
    """By title and legend, the values that Evidently's server gives each line."""
    found, at = {}, f"/api/v2/snapshots/{workspace.PROJECT_ID}/data_series_batch"
    with TestClient(workspace.application(project)) as web:
        for panel in web.get(f"/api/v2/dashboards/{workspace.PROJECT_ID}").json()["panels"]:
            asked = [
                {key: of[key] for key in ("tags", "metadata", "metric", "metric_labels")}
                for of in panel["values"]
            ]
            found[panel["title"]] = {
                panel["values"][line["filter_index"]]["legend"]: [v for v in line["values"] if v is not None]
                for line in web.post(at, json={"series_filter": asked}).json()["series"]
            }
    return found


def test_every_alerted_column_has_a_whole_trend_though_an_earlier_month_ran_last(watched):
    project, (_, downturn, _) = watched
    alerted = [column for kind, column in raised(downturn) if kind in ("feature_drift", "network_drift")]
    records, drawn = [judged(record) for record in months.stored(project)], panels(project)
    assert set(alerted) - set(evidently_report.shown(months.stored(project)[0]))
    for column in alerted:
        assert drawn[f"PSI of {column}"] == {"Version 1": [drifts[column]["psi"] for drifts in records]}


def test_evidently_has_the_months_own_rows_and_nobodys_id(watched):
    project = watched[0]
    rows = pd.read_csv(project.root / "applications.csv").query("date.str.startswith('2020-06')")
    (run,) = (run for run in runs(project) if run.name == "2020-06 drift, version 1")
    figures = {result.display_name: getattr(result, "value", None) for result in run.metric_results.values()}
    assert figures["Row count in dataset"] == len(rows)
    assert figures["Mean value of 'overdraft_use'"] == pytest.approx(rows["overdraft_use"].mean())
    assert figures["Maximum value of 'overdraft_use'"] == pytest.approx(rows["overdraft_use"].max())

    kept = project.state / "monitoring"
    texts = [path.read_text() for path in kept.rglob("*.json")]
    texts += [
        pd.read_parquet(path).select_dtypes(exclude="number").to_csv() for path in kept.rglob("*.parquet")
    ]
    words = set(re.findall(r"[\w-]+", " ".join(texts)))
    assert "overdraft_use" in words and words.isdisjoint([*rows["firm_id"], *rows["application_id"]])


def test_a_month_past_the_book_is_reported_but_never_the_latest(watched, tmp_path):
    project = copy_project(watched[0], tmp_path / "project")
    result = monitor(project, date(2021, 7, 1))
    assert (result["month"], result["applications"]) == ("2021-06", 0)
    assert "The book ends on 2020-06-30" in result["lacking"]
    assert "Latest month: 2020-06" in Path(result["home"]).read_text()
    assert months.stored(project) == months.stored(watched[0])
    assert len(Workspace.create(str(workspace.folder(project))).list_runs(workspace.PROJECT_ID)) == 4


def test_a_promotion_leaves_the_earlier_champions_month_as_it_was(watched, tmp_path):
    project, before = copy_project(watched[0], tmp_path / "project"), watched[1][-1]
    pages = [
        project.reports / Path(before[name]).name for name in ("report", "evidently_report", "data_quality")
    ]
    kept = [months.latest(project), *map(Path.read_bytes, pages)]
    recalibrating.recalibrate(project, "1", 0.1, "approver-1")
    promoting.promote(project, "2", "approver-1", "A drill")
    write_suite(project, "payments", at_most("amount", 0))
    after = monitor(project, AS_OF)

    records = months.stored(project)
    assert [record["name"] for record in records] == ["2020-02", "2020-06", "2020-06-v2"]
    assert [records[1], *map(Path.read_bytes, pages)] == kept
    assert ["Stops the run" in Path(page).read_text() for page in (pages[-1], after["data_quality"])] == [
        False,
        True,
    ]
    assert Path(after["data_quality"]).name in Path(after["report"]).read_text()
    lines = panels(project)["Mean PD"]
    assert {version: len(values) for version, values in lines.items()} == {"Version 1": 2, "Version 2": 1}
    assert months.latest(project)["version"] == "2"
    promoting.rollback(project, "approver-1")
    assert months.latest(project)["version"] == "1"


@pytest.mark.system
def test_evidently_and_the_alerts_agree_on_every_column(watched):
    for result in watched[1][:2]:
        with open_page(result["evidently_report"]) as page:
            page.get_by_text("calibrated_psi").first.wait_for()
            for rows_per_page in page.locator("[role=combobox]").all():
                rows_per_page.click()
                page.get_by_role("option").last.click()
                page.get_by_role("listbox").wait_for(state="detached")
            rows = [row.split() for row in page.locator("tbody tr").all_inner_texts() if "calibrated" in row]
        drifted = {row[0].lower() for row in rows if "Not" not in row}
        assert len(rows) > 10 and {row[1] for row in rows if row[0] in ("PD", "overdraft_use")} == {"num"}
        assert drifted == {column for kind, column in raised(result) if kind.endswith("_drift")}


def drop_in_a_faulty_month(project):
    """No refresh, no payments, two columns gone (the settings name one), markup for a product, huge amounts."""

    def next_month(rows):
        new = rows[rows["date"].str.startswith("2020-06")]
        changes = {"date": "2020-07-31", "default_date": None, "product": HOSTILE, "amount": "9" * 17}
        new = new.assign(application_id="new " + new["application_id"], **changes)
        return pd.concat([rows, new]).drop(columns="overdraft_use")

    edit(project, "applications", next_month)
    edit(project, "firms", lambda rows: rows.drop(columns="region"))


def test_a_dropped_in_month_is_judged_whatever_is_wrong_with_it(project):
    drop_in_a_faulty_month(project)
    write_suite(project, "payments", at_most("amount", 0))
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write('\n[segments]\nothers = ["for_the_next_version"]\n')
    project = Project.open(project.root)
    before = Ledger(project).entries()
    result = monitor(project)
    assert (result["month"], result["status"]) == ("2020-07", "alert")
    assert raised(result) >= {
        *(
            (kind, column)
            for kind in ("column_gone", "missing_values")
            for column in ("overdraft_use", "region")
        ),
        ("feed_stopped", "payments"),
        ("new_category", "product"),
        ("data_quality", "amount"),
    }
    assert Ledger(project).entries() == before


@pytest.mark.system
def test_markup_in_a_months_files_stays_text_on_every_page(project):
    drop_in_a_faulty_month(project)
    result = monitor(project)
    for name in ("report", "home", "evidently_report"):
        with open_page(result[name]) as page:
            page.get_by_text("2020-07").first.wait_for()
            assert page.locator("img[src=x]").count() == 0
            assert name != "report" or HOSTILE[:30] in page.content().replace("&lt;", "<").replace(
                "&gt;", ">"
            )
    with open_screen(project, "/drift/column?record=2020-07&name=product") as page:
        assert HOSTILE[:40] in page.inner_text("main") and page.locator("img[src=x]").count() == 0


def test_evidently_gets_no_markup():
    assert not set(evidently_report.plain(HOSTILE + "\"'`\\&")) & set("<>[]!\"'`\\&")
    assert evidently_report.plain("负债率 (%)") == "负债率 (%)"


def test_unreadable_rows_are_refused(project):
    edit(project, "applications", lambda rows: rows.assign(date=rows["date"].mask(rows.index == 5, "soon")))
    with pytest.raises(InputError, match="soon"):
        monitor(project)
    assert months.stored(project) == []


@pytest.mark.parametrize("column", ["application_id", "firm_id", "date"])
def test_files_that_lost_their_ids_or_dates_are_refused(project, column):
    edit(project, "applications", lambda rows: rows.drop(columns=column))
    with pytest.raises(InputError, match=f"`{column}`"):
        monitor(project)
    assert months.stored(project) == []


def undated_project(tmp_path):
    rows = pd.DataFrame({"x": range(600)})
    rows.assign(default=((rows["x"] > 250) ^ (rows["x"] % 5 == 0)).astype(int)).to_csv(
        tmp_path / "a.csv", index=False
    )
    (tmp_path / "spillover.toml").write_text('[tables.applications]\npath = "a.csv"\nallow = ["x"]')
    return Project.open(tmp_path)


@pytest.mark.integration
def test_a_book_without_dates_has_a_clear_status(tmp_path):
    project = undated_project(tmp_path)
    with pytest.raises(InputError, match="retrain"):
        monitor(project)
    monthly.retrain(project, date.today(), ["logistic"])
    result = spillover("monitor", "--project", tmp_path, "--json")
    assert (result["month"], result["status"], result["alerts"]) == (None, "insufficient_data", [])


@pytest.mark.system
def test_the_page_of_a_book_without_dates_says_so(tmp_path):
    project = undated_project(tmp_path)
    monthly.retrain(project, date.today(), ["logistic"])
    with open_page(monitor(project)["report"]) as page:
        assert "no month to compare" in page.inner_text("body")


@pytest.mark.parametrize(
    ("name", "trained_on", "as_of", "month", "status"),
    [
        ("smesd", date(2024, 1, 1), None, "2022-01", None),
        ("sba", date(2004, 1, 1), date(2007, 7, 1), "2007-06", "alert"),
    ],
)
def test_real_books(real_books, tmp_path, name, trained_on, as_of, month, status):
    for file in filter(Path.is_file, (real_books / name).iterdir()):
        shutil.copyfile(file, tmp_path / file.name)
    project = Project.open(tmp_path)
    monthly.retrain(project, trained_on, ["xgboost"])
    result = monitor(project, as_of)
    assert (result["month"], result["status"]) == (month, status or result["status"])
    assert result["checks"]["columns"] != "insufficient_data"
    assert Path(result["evidently_report"]).exists()
