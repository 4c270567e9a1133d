import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from spillover.monitoring.promotion.comparison import Estimate
from spillover.monitoring.promotion.leaks import has_collapsed, too_telling

ROWS = 1_500
RANDOM = np.random.default_rng(0)
RISK, LENT = RANDOM.normal(size=ROWS), RANDOM.lognormal(10, 1, ROWS).round()
BAD = RANDOM.random(ROWS) < expit(RISK - 1.5)
HONEST = {"leverage": RISK, "amount": LENT, "region": RANDOM.choice(list("NSEW"), ROWS).astype(object)}
REPAID = LENT * np.where(BAD, RANDOM.uniform(0.1, 0.9, ROWS), 1)


def named(columns, harmless=(), bad=BAD, **rows):
    outcomes = pd.DataFrame({"default": bad.astype(int), **rows})
    return [leak["columns"] for leak in too_telling(pd.DataFrame(columns), outcomes, harmless)]


def test_columns_that_give_the_outcome_away_together_are_named_and_the_others_are_not():
    assert named({"repaid": REPAID, **HONEST}) == [["repaid", "amount"]]


def test_a_telling_ratio_is_found_behind_many_columns_that_matter_more_to_the_model():
    others = {f"x{number}": RANDOM.normal(size=ROWS) for number in range(20)}
    assert named({**others, **HONEST, "repaid": REPAID}) == [["amount", "repaid"]]


def test_each_of_several_leaks_is_named_at_once():
    stage = np.where(BAD ^ (RANDOM.random(ROWS) < 0.02), "collections", "closed").astype(object)
    assert sorted(named({"stage": stage, "repaid": REPAID, **HONEST})) == [["repaid", "amount"], ["stage"]]


def test_allowed_columns_are_no_leak_and_hide_none():
    columns = {"score": BAD + RANDOM.normal(0, 0.2, ROWS), "repaid": REPAID, **HONEST}
    assert named(columns, harmless={"score", "amount"}) == [["repaid", "amount"]]
    assert named(columns, harmless={"score", "amount", "repaid"}) == []


@pytest.mark.parametrize("seed", range(3))
def test_an_honest_score_with_an_auc_of_088_is_no_leak(seed):
    bad = np.random.default_rng(seed).random(ROWS) < expit(2.1 * RISK - 2.5)
    assert named(HONEST, bad=bad) == []


def test_a_firms_figures_do_not_give_away_the_outcome_that_its_loans_share():
    firms = np.arange(ROWS) // 10
    assert named({"revenue": LENT[firms], "sector": RISK[firms]}, bad=BAD[firms], firm_id=firms) == []


@pytest.mark.parametrize(
    ("validation", "test", "collapsed"),
    [
        ((0.95, 0.02), (0.62, 0.05), True),
        # The best of several candidates on a few dozen defaults.
        ((0.89, 0.03), (0.73, 0.05), False),
        # Drift, in a model that was never strong.
        ((0.75, 0.01), (0.58, 0.01), False),
    ],
)
def test_a_collapse_is_a_sure_and_large_fall_from_a_strong_auc(validation, test, collapsed):
    assert has_collapsed(Estimate(*validation), Estimate(*test)) == collapsed
