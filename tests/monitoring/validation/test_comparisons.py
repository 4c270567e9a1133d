"""Errors on a sampled book, the benchmark's verdicts, and which gain is the network's."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri

from spillover.monitoring.promotion.comparison import auc_of
from spillover.monitoring.statistics import Cohort, jeffreys
from spillover.monitoring.validation.benchmark import against_benchmark
from spillover.monitoring.validation.network_lift import network_lift


def loans(seed, count=3000):
    """With true PDs, and a poorer score in which higher is safer."""
    random = np.random.default_rng(seed)
    risk = random.normal(-3, 1.2, count)
    columns = {"pd": expit(risk), "benchmark": random.normal(-risk, 3), "purged": False}
    return pd.DataFrame({"default": (random.random(count) < expit(risk)).astype(int), **columns})


def test_the_errors_of_a_sampled_book_are_as_wide_as_its_figures_scatter():
    aucs, levels = [], []
    for seed in range(200):
        rows = loans(seed)
        rows = rows[(rows["default"] == 1) | (rows.index % 10 == 0)]
        defaults, pds, weights = rows["default"].to_numpy(), rows["pd"].to_numpy(), 10.0 - 9 * rows["default"]
        aucs.append(auc_of(rows.assign(weight=weights)))
        levels.append(ndtri(jeffreys(*Cohort.of(defaults, pds, weights.to_numpy()))))
    values, errors = np.transpose(aucs)
    assert errors.mean() == pytest.approx(values.std(), rel=0.15)
    assert (np.mean(levels), np.std(levels)) == pytest.approx((0, 1), abs=0.25)


@pytest.mark.parametrize(
    ("change", "higher_is", "verdict"),
    [
        (lambda rows: rows["benchmark"], "safer", "better"),
        (lambda rows: rows["benchmark"], "riskier", "reversed"),
        (lambda rows: rows["pd"], "riskier", "no_significant_difference"),
        (lambda rows: rows["pd"] + rows["default"] / 10, "riskier", "worse"),
        (lambda rows: rows["benchmark"].where(rows["default"] == 0), "safer", "insufficient_data"),
        (lambda rows: np.nan, "safer", "insufficient_data"),
    ],
)
def test_the_benchmarks_verdict(change, higher_is, verdict):
    found = against_benchmark(loans(0).assign(benchmark=change), "old", higher_is)
    assert json.loads(json.dumps(found, allow_nan=False))["verdict"] == verdict


def test_only_a_gain_over_the_same_learner_is_the_networks():
    rows = loans(0)
    rows = rows.assign(
        **{"pd.xgboost-graph": rows["pd"], "pd.xgboost": rows["pd"], "pd.scorecard": -rows["benchmark"]}
    )
    assert network_lift(rows, ["scorecard", "xgboost-graph"], "xgboost-graph") is None
    lift = network_lift(rows, ["scorecard", "xgboost", "xgboost-graph"], "xgboost-graph")
    assert (lift["without_network"], lift["lift"], lift["helps"]) == ("xgboost", 0, False)
