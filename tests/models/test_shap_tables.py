import numpy as np
import pytest
import xgboost

from spillover.models.estimators.shap_tables import ShapTables


def booster(depth, **settings):
    rng = np.random.default_rng(depth)
    inputs = rng.normal(size=(900, 4)).round(1).astype(np.float32)
    outcomes = (np.sin(3 * inputs[:, 0]) + inputs[:, 1] * inputs[:, 2] > rng.normal(size=900)) * 1
    inputs[rng.random(inputs.shape) < 0.15] = np.nan
    settings |= {"max_depth": depth, "objective": "binary:logistic", "min_child_weight": 0.2}
    return xgboost.train(settings, xgboost.DMatrix(inputs, outcomes), 8), inputs[:150]


@pytest.mark.parametrize("depth", [1, 3, 6])
def test_the_tables_give_xgboosts_own_values_in_any_batch(depth):
    trees, inputs = booster(depth)
    tables = ShapTables.of(trees)
    expected = trees.predict(xgboost.DMatrix(inputs), pred_contribs=True)[:, :-1]
    np.testing.assert_allclose(tables(inputs), expected, atol=1e-5)
    assert (tables(inputs[70:71]) == tables(inputs)[70:71]).all()


def test_deep_trees_and_bare_leaves_are_left_to_xgboost():
    assert ShapTables.of(booster(12)[0]) is ShapTables.of(booster(2, gamma=1e9)[0]) is None
