from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.models.registry.versions import Registry
from spillover.monitoring.validation import performance
from spillover.monitoring.validation.rows import export
from tests.support import AS_OF, copy_project, spillover
from tests.support.browser import assert_it_draws_its_charts_and_prints_on_a4
from tests.support.pages import page_rows, page_text

MARKUP = "<b>R&D</b>"


def read(path):
    """The page's text, and the cells of its table rows by their first cell."""
    return page_text(path), page_rows(path)


@pytest.fixture(scope="module")
def reported(trained, tmp_path_factory):
    project = copy_project(trained, tmp_path_factory.mktemp("reported") / "project")
    result = monthly.retrain(project, AS_OF, ["scorecard", "xgboost", "xgboost-graph"])
    files = spillover("export-rows", "2", "--json", "--project", project.root)
    return project, result, {name: pd.read_csv(path) for name, path in files.items()}, *read(result["report"])


def test_the_rows_reconcile_to_the_lenders_file(reported):
    project, _, files, _, table = reported
    given = pd.read_csv(project.root / "applications.csv")["application_id"]
    assert sorted([*files["rows"]["application_id"], *files["excluded"]["application_id"]]) == sorted(given)
    assert table["All applications in the book"][0] == f"{len(given):,}"


def test_a_validator_can_redo_the_figures_from_the_export(reported):
    _, result, files, _, table = reported
    test = files["rows"].query("split == 'test'")
    for name, rows in (("Whole", test), ("Firms never seen in training", test[test["new_firm"]])):
        assert table[name][2].startswith(f"{roc_auc_score(rows['default'], rows['pd']):.3f} (")
        assert table[name][5] == f"{average_precision_score(rows['default'], rows['pd']):.3f}"
    graph, plain = (
        roc_auc_score(test["default"], test[f"pd.{name}"]) for name in ("xgboost-graph", "xgboost")
    )
    assert table["xgboost-graph over xgboost"][0].startswith(f"{graph - plain:+.3f} (")
    met = test.dropna(subset="champion_pd")
    assert test["purged"].any() and met.index.equals(test.index[~test["purged"]])
    for name, column in (("champion", "champion_pd"), ("challenger", "pd")):
        assert result["gate"]["auc"][name] == pytest.approx(roc_auc_score(met["default"], met[column]))
    once = test[test["in_backtest"].astype(bool)]
    bad = once["default"].sum()
    assert once["firm_id"].is_unique
    assert table["All"][5] == f"{stats.beta.cdf(once['pd'].mean(), bad + 0.5, len(once) - bad + 0.5):.3f}"
    largest = files["attributions"].drop(columns="application_id").abs().mean().nlargest(1)
    shown = next(cells for name, cells in table.items() if name.endswith(f" {largest.index[0]}"))
    assert shown[0] == f"{largest.iloc[0]:.3f}"


def test_the_champions_pds_in_the_gate_are_those_that_it_gave_in_training(reported):
    project, _, files, _, _ = reported
    registry = Registry(project)
    own = pd.read_parquet(registry.evidence(registry.get("1")) / "predictions.parquet")
    both = files["rows"].dropna(subset="champion_pd").merge(own, on="application_id")
    assert set(both["split_x"]) == set(both["split_y"]) == {"test"}
    assert both["champion_pd"].to_numpy() == pytest.approx(both["blend"].to_numpy(), abs=1e-5)


def test_the_page_covers_segments_fairness_contagion_and_points(reported):
    _, result, _, text, table = reported
    assert {
        "size (annual sales)",
        "sector (line of business)",
        "network",
        "firm",
        "owner_sex",
    } <= table.keys()
    assert "a defaulted payer" in table
    for words in (
        "Simulated data",
        "Horizons overlap",
        "scorecard's points",
        result["windows"]["test"]["last"],
    ):
        assert words in text


@pytest.mark.system
def test_the_page_works_in_a_browser(reported):
    assert_it_draws_its_charts_and_prints_on_a4(reported[1]["report"], charts=4)


def test_overlap_is_measured_against_the_start_of_the_test_window():
    dates = pd.to_datetime(["2019-01-01", "2019-04-01", "2019-07-01", "2020-01-02"])
    rows = pd.DataFrame({"date": dates, "split": ["train", "train", "validation", "test"]})
    train, validation = performance.overlaps(rows, 12)
    assert (train["share"], round(train["months"]), round(validation["months"])) == (0.5, 3, 6)
    assert [found["share"] for found in performance.overlaps(rows, 6)] == [0, 0]


def write_undated_book(folder):
    """Writes 1,200 loans and their settings, and gives those loans with 400 more."""
    rng = np.random.default_rng(0)
    group = rng.choice(["=1+1", "other"], 1600)
    risk = rng.normal(size=1600) + 2 * (group == "=1+1")
    book = pd.DataFrame(
        {"risk": risk.round(4), "sector": rng.choice([MARKUP, "retail"], 1600), "origin": group}
    )
    book["default"] = (risk + rng.logistic(size=1600) > 2.5).astype(int)
    book[:1200].to_csv(folder / "loans.csv", index=False)
    settings = (
        '[tables.applications]\npath = "loans.csv"\nprotected = ["origin"]\n[promotion]\ncutoff = 0.3\n'
        "fewest_defaults = 15\n"
    )
    (folder / "spillover.toml").write_text(settings)
    return book


@pytest.mark.system
def test_the_page_of_an_undated_book_works_in_a_browser(tmp_path):
    write_undated_book(tmp_path)
    result = monthly.retrain(Project.open(tmp_path), date(2024, 1, 1), ["logistic"])
    # Without dates there are no PD curves.
    assert_it_draws_its_charts_and_prints_on_a4(result["report"], charts=3)


@pytest.mark.integration
def test_a_book_with_no_dates_ids_or_network(tmp_path):
    book = write_undated_book(tmp_path)
    settings = (tmp_path / "spillover.toml").read_text()
    (tmp_path / "spillover.toml").write_text(f'{settings}[segments]\nsector = "sectr"')
    with pytest.raises(InputError, match="Did you mean `sector`"):
        monthly.retrain(Project.open(tmp_path), date(2024, 1, 1), ["logistic"])
    (tmp_path / "spillover.toml").write_text(settings)
    project = Project.open(tmp_path)
    text, _ = read(monthly.retrain(project, date(2024, 1, 1), ["logistic"])["report"])
    for words in ("not out of time", "no network", "no firm ids", MARKUP, "best group's rate: origin: =1+1"):
        assert words in text
    exported = pd.read_csv(export(project, Registry(project).get(), tmp_path / "out")["rows"])
    assert set(exported["protected.origin"].dropna()) == {"'=1+1", "other"}

    # New rows renumber the old ones and move some of them into the test window.
    pd.concat([book[1200:][lambda rows: rows["default"] == 0], book[:1200]]).to_csv(
        tmp_path / "loans.csv", index=False
    )
    verdict = monthly.retrain(project, date(2024, 2, 1), ["logistic"])["gate"]
    assert verdict["rows"] > 100
    assert verdict["rows"] + verdict["left_out"] == Registry(project).get("2").results["rows"]["test"]
