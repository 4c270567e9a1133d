import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.flows import monthly, studies
from spillover.models.registry.tracking import Tracking
from spillover.models.registry.versions import Registry
from spillover.models.training import comparison
from spillover.models.training.intervals import best_cutoff, interval, resampled
from tests.support import AS_OF
from tests.support.browser import assert_it_draws_its_charts_and_prints_on_a4
from tests.support.pages import page_text


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    pds = rng.beta(1, 4, 400).round(2)
    return (rng.random(400) < pds) * 1.0, pds


def test_the_metrics_equal_scikit_learns(scored):
    defaults, pds = scored
    called = pds >= 0.3
    false_alarms, recall, _ = metrics.roc_curve(defaults, pds)
    expected = {
        "auc": metrics.roc_auc_score(defaults, pds),
        "aucpr": metrics.average_precision_score(defaults, pds),
        "ks": max(recall - false_alarms),
        "brier": metrics.brier_score_loss(defaults, pds),
        "g_mean": metrics.recall_score(defaults, called, average=None).prod() ** 0.5,
        "precision": metrics.precision_score(defaults, called),
        "recall": metrics.recall_score(defaults, called),
        "f1": metrics.f1_score(defaults, called),
    }
    assert resampled(defaults, pds, np.arange(400), 0.3).iloc[0].to_dict() == pytest.approx(expected)
    best = max(metrics.f1_score(defaults, pds >= level) for level in np.unique(pds))
    assert metrics.f1_score(defaults, pds >= best_cutoff(defaults, pds)) == pytest.approx(best)


def test_more_loans_of_the_same_firms_do_not_narrow_an_interval(scored):
    rows = (*scored, np.arange(400))
    once, fivefold = (interval(resampled(*(np.tile(part, n) for part in rows), 0.3)["auc"]) for n in (1, 5))
    assert once == pytest.approx(fivefold)
    assert once[1] < once[0] < once[2]


@pytest.mark.system
def test_compare_resumes_registers_nothing_and_loses_its_lift_when_shuffled(project, monkeypatch):
    before, fitted, fit = Ledger(project).entries(), [], comparison.fit_bundle

    def interrupted(*given):
        fitted.append(given[2])
        if len(fitted) == 3:
            raise KeyboardInterrupt
        return fit(*given)

    monkeypatch.setattr(comparison, "fit_bundle", interrupted)
    with pytest.raises(KeyboardInterrupt):
        studies.compare(project, AS_OF, ["xgboost-graph", "mixr"], ["graph", "control"])
    result = studies.compare(project, AS_OF, ["xgboost-graph", "mixr"], ["graph", "control"])
    assert fitted == ["xgboost", "xgboost-graph", "mixr", "mixr", "xgboost-graph"]
    assert Ledger(project).entries() == before
    table = pd.read_csv(result["csv"], index_col="model")
    assert table.loc["xgboost", "auc_difference_high"] == 0
    # The control keeps its groups' figures, and a window has only 30 defaults, so both windows are judged together.
    aucs = table[["validation_auc", "auc"]].mean(axis=1)
    lift = aucs - aucs["xgboost"]
    assert lift["xgboost-graph (shuffled)"] < lift["xgboost-graph"] / 2
    assert "Attention by relation" in page_text(result["report"])


@pytest.mark.system
def test_the_comparison_page_says_whether_the_network_helps_as_a_retrain_does_and_fits_a4(project):
    compared = studies.compare(project, AS_OF, ["xgboost-graph"], ["graph"])
    retrained = monthly.retrain(project, AS_OF, ["xgboost", "xgboost-graph"])
    assert compared["network"] == [pytest.approx(retrained["network"])]
    page = compared["report"]
    assert re.search(r"Does the network help\? (Yes|No|Not shown) The network", page_text(page))
    assert_it_draws_its_charts_and_prints_on_a4(page, charts=1)


@pytest.mark.system
def test_tune_logs_its_trials_and_retrain_takes_its_settings(project):
    result = studies.tune(project, AS_OF, ["xgboost", "blend"], trials=3)
    client = Tracking(project).client
    assert len(client.search_runs([client.get_experiment_by_name("tune").experiment_id])) == 6
    assert len(Registry(project).versions()) == 1
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write((project.reports / "tuned.toml").read_text())
    retrained = monthly.retrain(Project.open(project.root), AS_OF, ["xgboost", "blend"])
    for name, found in result["models"].items():
        assert found["validation_auc"] >= found["validation_auc_before"]
        assert retrained["models"][name]["validation_auc"] == pytest.approx(
            found["validation_auc"], abs=0.002
        )
