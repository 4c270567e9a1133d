"""A sampled book with a benchmark and an excluded column, trained with the manual's own model."""

import json
import re
import runpy
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from spillover import InputError, Lender
from spillover.core.project import Project
from spillover.data import versions
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows import monthly
from spillover.models.own.importing import TRAINED_HERE
from spillover.models.registry.signature import inputs_of
from spillover.models.registry.versions import Registry
from spillover.monitoring import months
from spillover.monitoring.context import MonthContext
from spillover.monitoring.cutoff.analysis import analyse
from spillover.monitoring.reference import Reference
from tests.support import copy_project
from tests.support.pages import page_rows, page_text
from tests.test_docs import ROOT, blocks

NAME, MODULE, AS_OF = "house_models:Medians", "house_models", date(2024, 1, 1)
(EXAMPLE,) = blocks(ROOT / "docs" / "models" / "own-models.md", "python")
SETTINGS = """
[tables.applications]
path = "loans.csv"
[target]
weight = "Stands for"
[benchmark]
column = "old_score"
higher_is = "safer"
[features]
exclude = ["hunch"]
"""


def sampled_loans():
    """Every default and one good loan in five, until the last year's loans, which are all there."""
    random, count = np.random.default_rng(0), 20_000
    days = pd.Timestamp("2019-01-01") + pd.to_timedelta(np.sort(random.integers(0, 1826, count)), "D")
    risk = random.normal(size=count)
    failed = pd.Series(days + pd.to_timedelta(random.integers(30, 360, count), "D"))
    failed = failed.where((random.random(count) < expit(1.5 * risk - 3)) & (failed < "2024"))
    whole = failed.notna() | (days >= "2023")
    columns = {
        "application_id": [f"A{number}" for number in range(count)],
        "date": days,
        "default_date": failed,
        "leverage": risk.round(3),
        "hunch": (risk + random.normal(size=count)).round(3),
        "old_score": np.where(random.random(count) < 0.1, np.nan, random.normal(-risk, 4).round(3)),
        "Stands for": np.where(whole, 1, 5),
    }
    return pd.DataFrame(columns)[whole | (random.random(count) < 0.2)]


@pytest.fixture(scope="module")
def sampled(shared_project):
    def build(folder):
        folder.mkdir()
        sampled_loans().to_csv(folder / "loans.csv", index=False)
        (folder / "spillover.toml").write_text(SETTINGS)
        (folder / f"{MODULE}.py").write_text(EXAMPLE)
        result = monthly.retrain(Project.open(folder), AS_OF, [NAME])
        (folder / "result.json").write_text(json.dumps(result))

    return shared_project("sampled", build)


@pytest.fixture(scope="module")
def result(sampled):
    return json.loads((sampled.root / "result.json").read_text())


@pytest.fixture(scope="module")
def test_rows(result):
    rows = pd.read_parquet(result["predictions"]).query("split == 'test'")
    return rows.merge(sampled_loans().rename(columns={"Stands for": "weight"}), on="application_id")


def test_pds_and_figures_are_the_populations(result, test_rows):
    rate = np.average(test_rows["default"], weights=test_rows["weight"])
    assert test_rows["default"].mean() > 3 * rate
    assert np.average(test_rows[NAME], weights=test_rows["weight"]) == pytest.approx(rate, rel=0.25)
    assert result["gate_passed"] and result["gate"]["level"]["default_rate"] == pytest.approx(rate)
    assert f"against a default rate of {rate:.2%}" in page_text(result["report"])
    assert page_rows(result["report"])["All"][-1] == "consistent"


def test_whole_months_after_a_sampled_history_raise_no_alarm(sampled):
    version = (registry := Registry(sampled)).get()
    book, features = (
        versions.open_book(sampled, version.book),
        FeatureVersion.open(sampled, version.generation),
    )
    champion = version.version, registry.load(version), Reference.load(registry.evidence(version))
    december = months.choose_month(book, AS_OF, given=True)
    month = months.measure(MonthContext(sampled, book, features, *champion, december, AS_OF))
    assert (month["alerts"], month["warnings"]) == ([], [])
    assert month["checks"]["scores"]["drift"]["psi"] < 0.02
    cohort = month["checks"]["cohorts"]["portfolio"]
    assert cohort["default_rate"] < cohort["defaults"] / cohort["loans"] / 3
    mature = pd.json_normalize(month["estimates"]).dropna(subset="defaults")
    for found in (
        *mature[["default_rate.expected", "default_rate.observed"]].mean(),
        month["vintages"][0]["rates"][12],
    ):
        assert found == pytest.approx(cohort["default_rate"], rel=0.3)


def test_the_benchmark_meets_the_model_on_the_rows_that_have_a_score(result, test_rows):
    found, scored = result["benchmark"], test_rows.dropna(subset="old_score")
    for key, scores in {"auc": -scored["old_score"], "model_auc": scored[NAME]}.items():
        assert found[key] == pytest.approx(
            roc_auc_score(scored["default"], scores, sample_weight=scored["weight"])
        )
    assert (found["rows"], found["blank"]["rows"]) == (len(scored), len(test_rows) - len(scored))
    assert found["verdict"] == "better" and found["summary"].replace("`", "") in page_text(result["report"])


def test_a_cutoff_counts_by_weight_and_swaps_against_the_benchmark(sampled, test_rows):
    found, approved = analyse(sampled, cutoff=0.1), test_rows[test_rows[NAME] < 0.1]
    at, swaps = found["at"], found["at"]["swaps"]["benchmark"]
    assert at["approval_rate"] == pytest.approx(approved["weight"].sum() / test_rows["weight"].sum())
    assert at["observed"]["bad_rate"] == pytest.approx(
        np.average(approved["default"], weights=approved["weight"])
    )
    scored = test_rows.dropna(subset="old_score").sort_values("old_score", ascending=False)
    theirs = scored[scored["weight"].cumsum() <= approved["weight"][approved["old_score"].notna()].sum()]
    assert swaps["swap_out"]["defaults"] == pytest.approx(theirs["default"][theirs[NAME] >= 0.1].sum(), abs=1)
    assert found["against"]["benchmark"]["left_out"] == test_rows["weight"].sum() - scored["weight"].sum()


def test_scoring_needs_no_weight_benchmark_or_excluded_column(sampled, test_rows):
    lender, bare = Lender(sampled.root), test_rows[["application_id", "date", "leverage"]]
    np.testing.assert_allclose(lender.score(bare)["pd"], test_rows[NAME], atol=1e-6)
    assert list(lender.features(bare)) == ["leverage"]
    bundle = Registry(sampled).load(Registry(sampled).get())
    assert [name for _, name, required in inputs_of(bundle) if required] == ["leverage"]


def test_a_version_imports_only_a_named_model_that_still_scores_alike(
    sampled, test_rows, tmp_path, monkeypatch
):
    project, rows = copy_project(sampled, tmp_path / "copy"), test_rows.head(3)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path != str(sampled.root)])
    monkeypatch.delitem(sys.modules, MODULE, raising=False)
    (project.state / TRAINED_HERE).unlink()
    with pytest.raises(InputError, match=re.escape(f'[models."{NAME}"]')):
        Lender(project.root).score(rows)
    assert MODULE not in sys.modules

    (project.root / "spillover.toml").write_text(f'{SETTINGS}[models."{NAME}"]\n')
    (project.root / f"{MODULE}.py").unlink()
    with pytest.raises(InputError, match="No module named 'house_models'"):
        Lender(project.root).score(rows)
    (project.root / f"{MODULE}.py").write_text(EXAMPLE.replace(".sum(axis=1)", ".sum(axis=1) + 1"))
    with pytest.raises(InputError, match="does not score as it did"):
        Lender(project.root).score(rows)
    del sys.modules[MODULE]


@pytest.mark.parametrize(
    ("right", "wrong", "check"),
    [
        (", train.weights)", ")", "it_honours_sample_weights"),
        ("- self.medians)", "- np.median(examples.table, axis=0))", "a_row_scores_the_same_alone"),
        (
            "def save(self, folder):",
            "def save(self, folder):\n        __import__('joblib').dump(self.slopes, folder / 'x')",
            "it_reloads_from_plain_files",
        ),
    ],
)
def test_the_manuals_model_passes_the_checks_until_it_is_spoilt(tmp_path, right, wrong, check):
    (path := tmp_path / "model.py").write_text(EXAMPLE)
    runpy.run_path(path, run_name="__main__")
    path.write_text(EXAMPLE.replace(right, wrong))
    with pytest.raises(AssertionError, match=check):
        runpy.run_path(path, run_name="__main__")
