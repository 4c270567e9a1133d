import numpy as np
import pandas as pd
import pytest

ROWS = 2_000
RANDOM = np.random.default_rng(0)
DATES = pd.Series(pd.date_range("2020-01-01", "2021-12-31", ROWS).normalize())
BAD, DECLINED, NOISE = RANDOM.random(ROWS) < 0.2, RANDOM.random(ROWS) < 0.3, RANDOM.random(ROWS)
LATE = (DATES >= "2021-07").to_numpy()


def found(folder, column, bad, firms=None, **settings):
    loans = pd.DataFrame({"firm_id": range(ROWS) if firms is None else firms, "date": DATES, "x": column})
    loans["default_date"] = pd.Series(pd.Timestamp("2022-01-01"), loans.index).where(bad)
    rules = folder.findings({"applications": loans}, **settings)
    return {rule: rules[rule] for rule in ("decision_status", "gives_outcome_away") if rule in rules}


@pytest.mark.parametrize(
    ("column", "bad", "rules"),
    [
        (np.where(DECLINED, "hylätty", "nostettu"), BAD & ~DECLINED, {"decision_status": True}),
        (np.where(DECLINED, np.nan, NOISE), BAD & ~DECLINED, {"decision_status": True}),
        (np.where(BAD & (NOISE < 0.2), NOISE, 0), BAD, {"gives_outcome_away": True}),
        (np.where(BAD & (NOISE < 0.2), np.nan, NOISE), BAD, {"gives_outcome_away": False}),
        (np.where(DECLINED, "safe", "risky"), BAD & ~(DECLINED & (NOISE < 0.9)), {}),
        # A new product has had no time to default.
        (np.where(LATE & DECLINED, "new", "old"), BAD & ~LATE, {}),
    ],
)
def test_a_value_with_only_one_outcome_is_found(folder, column, bad, rules):
    assert found(folder, column, bad) == rules
    assert found(folder, column, bad, applications='allow = ["x"]') == {}


def test_declined_strangers_are_found_though_declined_customers_default(folder):
    strangers = DECLINED & (NOISE < 0.7)
    firms = np.where(strangers, np.arange(ROWS) + ROWS, np.arange(ROWS) % 200)
    assert found(folder, DECLINED * 1, ~strangers & (firms < 40), firms) == {"decision_status": True}


def test_a_top_grade_that_never_defaults_only_warns(folder):
    grades = np.array(list("ABCDE"))[(NOISE * 5).astype(int)]
    assert found(folder, grades, BAD & (grades != "A")) == {"decision_status": False}


def test_one_failed_firm_with_many_loans_gives_nothing_away(folder):
    its = np.arange(ROWS) % 50 == 0
    firms = np.where(its, 0, np.arange(ROWS))
    assert found(folder, np.where(its, "trust", "company"), BAD | its, firms) == {}
