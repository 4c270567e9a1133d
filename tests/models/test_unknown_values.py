import numpy as np
import pandas as pd
import pytest

from spillover.models.own.invented import tabular
from spillover.models.unknown_values import averaged, common_shares

POINTS = {"a": 1.0, "b": 2.0, "c": 4.0, "x": 10.0, "y": 30.0}
SHARES = {"first": [("a", 0.5), ("b", 0.3), ("c", 0.2)], "second": [("x", 0.9), ("y", 0.1)]}


def points(examples):
    return np.vectorize(POINTS.__getitem__)(examples.categories)


def test_each_unknown_value_is_the_mean_of_its_columns_common_ones_whatever_else_is_unknown():
    table = pd.DataFrame({"first": ["c", None, "b", "new"], "second": ["y", "x", "new", None]})
    expected = np.array([[4, 30], [1.9, 10], [2, 12], [1.9, 12]])
    np.testing.assert_allclose(averaged(points, tabular(table), SHARES), expected)
    totals = averaged(lambda some: points(some).sum(axis=1), tabular(table), SHARES)
    np.testing.assert_allclose(totals, expected.sum(axis=1))


@pytest.mark.parametrize(
    ("values", "shares"),
    [
        (["a"] * 30 + ["b"] * 10 + ["typo", None], [("a", 0.75), ("b", 0.25)]),
        (["a"] * 30 + [None] * 10, [("a", 0.75), (None, 0.25)]),
        (["a"] * 30 + [str(code) for code in range(20)], []),
        ([str(code) for code in range(40)] * 5, []),
    ],
)
def test_only_values_that_training_could_not_learn_are_averaged(values, shares):
    assert common_shares(np.array(values, object)) == shares
