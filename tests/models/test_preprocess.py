import numpy as np
import pandas as pd
import pytest

from spillover.models.base import Labelled
from spillover.models.categories import Encoding
from spillover.models.metrics import auc
from spillover.models.own.invented import tabular
from spillover.models.preprocess import Preprocessor

ROWS = 1000


def fitted(frame, defaults=None, recipe="paper"):
    defaults = np.arange(ROWS) % 2.0 if defaults is None else defaults
    return Preprocessor.fit(Labelled(tabular(frame), defaults), list(frame), recipe)


@pytest.mark.parametrize(
    ("missing", "outputs"),
    [(0.04, [False]), (0.05, [False, True]), (0.39, [False, True]), (0.4, [True]), (0.95, [])],
)
def test_numbers_follow_the_null_table(missing, outputs):
    values = np.random.default_rng(0).normal(size=ROWS)
    values[: int(missing * ROWS)] = np.nan
    preprocessor = fitted(pd.DataFrame({"x": values}))
    assert preprocessor.dummies.tolist()[: len(preprocessor.kept)] == outputs


@pytest.mark.parametrize(("missing", "fill", "width"), [(0.04, "a", 3), (0.2, "N/A", 4), (0.6, "N/A", 1)])
def test_categories_follow_the_null_table(missing, fill, width):
    values = np.array(["a", "a", "b", "c"] * (ROWS // 4), object)
    values[: int(missing * ROWS)] = None
    encoding = fitted(pd.DataFrame({"x": values})).categories["x"]
    assert (encoding.fill, encoding.width) == (fill, width)


def test_later_rows_are_capped_and_scaled_by_the_training_percentiles():
    preprocessor = fitted(pd.DataFrame({"x": np.linspace(0, 100, ROWS)}))
    found = preprocessor.transform(tabular(pd.DataFrame({"x": [-1e9, 1, 25.5, np.nan, 99, 1e9]})))
    np.testing.assert_allclose(found[:, 0], [0, 0, 0.25, 0.5, 1, 1], atol=1e-5)


def test_of_two_correlated_columns_the_one_nearer_the_outcome_stays():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=ROWS)
    frame = pd.DataFrame(
        {"echo": risk + 0.6 * rng.normal(size=ROWS), "other": rng.normal(size=ROWS), "risk": risk}
    )
    assert fitted(frame, (risk > 0.5) * 1.0).sources == ["other", "risk"]
    assert fitted(frame, (risk > 0.5) * 1.0, "trees").sources == ["echo", "other", "risk"]


def test_a_rare_flag_survives_capping():
    assert fitted(pd.DataFrame({"x": (np.arange(ROWS) < 5) * 1.0})).sources == ["x"]


def test_a_training_row_never_sees_its_own_outcome_in_a_category_rate():
    rng = np.random.default_rng(0)
    values, defaults = (
        rng.integers(150, size=ROWS).astype(str).astype(object),
        rng.integers(2, size=ROWS) * 1.0,
    )
    encoding = Encoding.fit(values, defaults)
    assert auc(defaults, encoding.encode(values)[:, -1]) > 0.65
    assert auc(defaults, encoding.encode(values, defaults)[:, -1]) < 0.56
