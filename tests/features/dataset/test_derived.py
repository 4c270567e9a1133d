"""`[features.derive]`: what an expression may be, and that its value never depends on the batch."""

from contextlib import closing

import numpy as np
import pytest

from spillover.core.errors import InputError
from spillover.data.intake import review_book
from spillover.features.dataset.derived import derived_features
from spillover.features.dataset.expressions import Evaluator
from tests.data.lender import Folder, tables

NAN = np.nan


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    project = Folder(tmp_path_factory.mktemp("derived")).write(
        tables("firms"), applications='protected = ["secured"]\nignore = ["staff"]'
    )
    with closing(review_book(project)) as review:
        yield review.stored


def test_values_are_those_worked_by_hand_alone_and_in_a_batch(book):
    rows = {
        "amount": np.array([100.0, 0.0, -5.0, NAN, 1e30]),
        "margin": np.array([0.5, 0.0, 0.0, 0.1, 1e-300]),
        "region": np.array(["Süd", "x'); --\0", None, "12", "North"], object),
        "date": np.array([18262.0, 18293, 18322, 18353, 18383]),
    }
    cases = {
        "ratio": ("Amount / margin", [200, NAN, NAN, NAN, NAN]),
        "filled": ("coalesce(amount / nullif(margin, 1e-300), -1)", [200, -1, -1, -1, -1]),
        "later": ("coalesce(ratio * 2, 7)", [400, 7, 7, 7, 7]),
        "logged": ("coalesce(log10(amount), -1)", [2, -1, -1, -1, 30]),
        "guarded": ("CASE WHEN amount > 0 AND ln(amount) > 1 THEN 1 ELSE 0 END", [1, 0, 0, 0, 1]),
        "whole": ("amount::INTEGER", [100, 0, -5, NAN, NAN]),
        "southern": ("region IN ('Süd', 'South')", [1, 0, NAN, 0, 0]),
        "coded": ("region = 12", [NAN, NAN, NAN, 1, NAN]),
        "season": ("month(date + INTERVAL 1 MONTH)", [2, 3, 4, 5, 6]),
        "initial": ("left(region, 2)", ["Sü", "x'", None, "12", "No"]),
    }
    evaluate = Evaluator(derived_features(book, {name: text for name, (text, _) in cases.items()}))
    batch = evaluate(rows)
    alone = [evaluate({name: column[[at]] for name, column in rows.items()}) for at in range(5)]
    for name, (_, expected) in cases.items():
        np.testing.assert_array_equal(batch[name], expected, name)
        np.testing.assert_array_equal(np.concatenate([row[name] for row in alone]), expected, name)


def test_a_faulty_expression_is_refused_with_its_cause(book):
    causes = {
        "amount / avg(amount)": "cannot use `avg`",
        "geomean(amount)": "cannot use `geomean`",
        "unnest([amount, margin])": "cannot use `unnest`",
        "rank() OVER (ORDER BY amount)": "cannot use a window",
        "amount / (SELECT max(amount) FROM 'applications.csv')": "cannot use a subquery",
        "amount FROM 'applications.csv'": "must be one expression",
        "amount; SELECT 1": "must be one expression",
        "amount, margin": "must be one expression",
        "amount /": "not a valid SQL expression",
        "amount * random()": "cannot use `random`",
        "today() - date": "cannot use `today`",
        "current_date - date": "is the clock",
        "amount / levrage": "Did you mean `leverage`",
        "amount * secured": "is protected",
        "amount / staff": "is ignored",
        "default_date IS NULL": "not known on the day",
        "x + 1": "must be derived above",
        "region / 2": "`region` is a category",
        "amount > 'many'": "cannot be computed",
        "date + 1": "gives a DATE",
        "'amount'": "reads no column",
        "amount / history.aplications": "Did you mean `history.applications`",
    }
    for text, cause in causes.items():
        with pytest.raises(InputError, match=rf"\[features.derive\] `x` .*{cause}"):
            derived_features(book, {"x": text}, ["history.applications"])
    with pytest.raises(InputError, match="is the name of a column"):
        derived_features(book, {"leverage": "amount"})
