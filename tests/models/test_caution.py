import numpy as np
import pandas as pd
import pytest

from spillover.models.caution import Caution, category_stand_ins, number_stand_ins
from spillover.models.own.invented import tabular

STAND_INS = {"a": [0, 1, -1], "b": [0, 10, -10], "form": [None, "trader", "partners"]}
FORMS = {"company": 0, "trader": 100, "partners": 50, None: 20}


def score(examples):
    """It disagrees with training about `b`, and reads a blank as 0."""
    a, b, other = np.nan_to_num(examples.table).T
    return a - b + other + [FORMS[form] for form in examples.categories[:, 0]]


def test_a_blank_gets_the_highest_score_of_its_stand_ins():
    rows = [
        (0.5, 2, None, "company"),
        (None, 2, 0, "company"),
        (0.5, None, 0, "company"),
        (None, None, 0, "company"),
        (None, 2, 0, None),
    ]
    examples = tabular(pd.DataFrame(rows, columns=["a", "b", "often_blank", "form"]))
    caution = Caution(examples.spec.columns, ["form"], STAND_INS)
    expected = [-1.5, -1, 10.5, 10, 98]
    assert caution.highest(score, examples) == pytest.approx(expected)
    assert score(caution.riskiest(score, examples)) == pytest.approx(expected)
    assert caution.blanks(examples).sum(axis=1).tolist() == [0, 1, 1, 2, 2]


def test_many_blanks_share_the_caution():
    examples = tabular(pd.DataFrame(np.full((1, 9), np.nan), columns=list("abcdefghi")))
    caution = Caution(examples.spec.columns, [], {name: [0, 1, -1] for name in "abcdefghi"})
    assert caution.highest(lambda some: np.nansum(some.table, axis=1), examples) == pytest.approx([3])


def test_stand_ins_lie_far_out_on_the_side_of_the_defaults_or_of_the_lenders_direction():
    values = np.arange(101.0)
    defaults = (values < 10).astype(float)
    assert number_stand_ins(values, defaults, 0) == [50, 5, 95]
    assert number_stand_ins(values, defaults, 1) == [50, 95, 5]
    # A rare flag's 95th percentile would be its median.
    assert number_stand_ins((values < 2).astype(float), defaults, 0) == [0, 1, 0]
    forms = np.array(["trader"] * 8 + ["partners"] * 20 + ["company"] * 72 + [None], object)
    assert category_stand_ins(forms, defaults) == [None, "trader", "partners"]
