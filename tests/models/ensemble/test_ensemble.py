"""The default model's folds, weights and refit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from spillover.features.keys import NO_KEY
from spillover.models.base import Labelled
from spillover.models.catalogue import make_model
from spillover.models.ensemble import stacking
from spillover.models.ensemble.additive import Additive
from spillover.models.ensemble.folds import folds, recency
from spillover.models.ensemble.merging import merged
from spillover.models.ensemble.model import NetworkOptions
from spillover.models.neural.architectures.pooling import Pooling
from spillover.models.own.invented import tabular

QUICK = {"trees": 40, "folds": 2, "network": {"epochs": 3}}


def book(count, monotone=None):
    """Risk rises with `x`, and falls on either side of `hump`'s zero."""
    rng = np.random.default_rng(0)
    x, hump = rng.normal(size=(2, count))
    examples = tabular(pd.DataFrame({"x": x, "hump": hump, "code": rng.integers(25, size=count).astype(str)}))
    examples = replace(examples, spec=replace(examples.spec, monotone=monotone or {}))
    return Labelled(examples, (rng.random(count) < expit(x - hump**2 - 0.5)).astype(float))


def fit(name, rows, **options):
    model, split = make_model(name, rows.examples.spec, options), len(rows) * 3 // 4
    model.fit(rows.take(np.arange(split)), rows.take(np.arange(split, len(rows))), 0)
    return model


def test_folds_predict_each_row_once_and_keep_a_firm_together():
    firms = np.random.default_rng(0).integers(1, 150, size=400).astype(np.uint64)
    firms[::10] = NO_KEY
    (past, newest), *blocks = folds(replace(book(400), firms=firms), 300, 3)
    assert (past.tolist(), newest.tolist()) == (list(range(300)), list(range(300, 400)))
    assert sorted(np.concatenate([held_out for _, held_out in blocks])) == list(range(300))
    assert (np.diff([held_out.min() for _, held_out in blocks]) > 0).all()
    for fitted, held_out in blocks:
        assert set(firms[fitted]) & set(firms[held_out]) == {NO_KEY}
        assert len(held_out) == pytest.approx(100, abs=8)


def test_rows_of_one_day_count_alike_and_older_ones_less():
    weights = recency(replace(book(4), days=np.array([1, 1, 9, 9])), half_life=0.5)
    assert weights == pytest.approx([2 / 3, 2 / 3, 4 / 3, 4 / 3])


def test_weights_find_the_slope_and_drop_a_useless_member_whatever_each_folds_level():
    rng = np.random.default_rng(0)
    risk, noise, fold = *rng.normal(size=(2, 20_000)), np.arange(20_000) % 2
    defaults = rng.random(20_000) < expit(risk + 2 * fold - 2)
    logits = np.column_stack([2 * risk - 3 * fold, noise])
    found = stacking.member_weights(logits, defaults, np.ones(20_000), fold, np.ones(2))
    assert found == pytest.approx([0.5, 0], abs=0.03)


def test_merged_trees_give_the_weighted_sum_with_attributions_that_add_up():
    rows = book(600)
    weighted = replace(rows, weights=1 + 3 * rows.defaults)
    members = [fit("xgboost", of, depths=[depth], trees=20) for of, depth in ((rows, 2), (weighted, 4))]
    together = merged(members, [0.3, 0.9])
    logits = together.logits(rows.examples)
    expected = 0.3 * members[0].logits(rows.examples) + 0.9 * members[1].logits(rows.examples)
    np.testing.assert_allclose(logits, expected, atol=1e-5)
    assert np.ptp(logits - together.attributions(rows.examples).sum(axis=1)) < 1e-4


@pytest.mark.integration
def test_only_the_refit_learns_what_the_validation_window_alone_shows():
    rows = book(1200)
    newest = (np.arange(1200) >= 900) & (rows.examples.column("hump") > 0.5)
    rows.examples.categories[newest], rows.defaults[newest] = "new", 1
    model, those = fit("ensemble", rows, **QUICK), rows.examples.take(np.flatnonzero(newest))
    assert expit(model.before_refit.logits(those)).mean() < 0.3 < 0.5 < expit(model.logits(those)).mean()


@pytest.mark.integration
def test_weights_restore_the_level_of_a_sampled_book():
    rows = book(4000)
    kept = rows.take(np.flatnonzero((rows.defaults == 1) | (np.arange(4000) % 5 == 0)))
    model = fit("ensemble", replace(kept, weights=5 - 4 * kept.defaults), **QUICK)
    assert expit(model.logits(rows.examples)).mean() == pytest.approx(rows.defaults.mean(), rel=0.1)


@pytest.mark.integration
@pytest.mark.parametrize("name", ["logistic", "scorecard", "random-forest", "xgboost", "ensemble"])
def test_a_direction_binds_even_against_the_data(name):
    rows = book(800, {"x": -1, "hump": 1})
    model = fit(name, rows, **QUICK if name == "ensemble" else {})
    steps = np.random.default_rng(1).random((800, 2), np.float32) * np.float32([-1, 1])
    worse = replace(rows.examples, table=rows.examples.table + steps)
    assert (model.logits(worse) - model.logits(rows.examples)).min() > -1e-6


@pytest.mark.integration
def test_numpy_scores_the_network_as_torch_does_and_to_the_bit_in_any_batch(windows, some, tmp_path):
    options = NetworkOptions(epochs=2)
    ours, trained = Additive(some.spec, options), Pooling(some.spec, options)
    ours.fit(windows[0], None, 0)
    ours.save(tmp_path)
    trained.load(tmp_path)
    assert len(some.edges.cells)
    for method in ("logits", "attributions"):
        together = getattr(ours, method)(some)
        assert together == pytest.approx(getattr(trained, method)(some), abs=1e-5)
        alone = [getattr(ours, method)(some.take(np.array([row]))) for row in range(len(some))]
        assert np.array_equal(np.concatenate(alone), together)
