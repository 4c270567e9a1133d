"""A zero that never goes with a default: a firm's true figure, or the mark of a declined application."""

import numpy as np
import pandas as pd
import pytest

ROWS = 2_000
RANDOM = np.random.default_rng(0)
IS_ZERO, SIZE = RANDOM.random(ROWS) < 0.25, RANDOM.lognormal(0, 0.7, ROWS)
BAD = (RANDOM.random(ROWS) < 0.2) & ~IS_ZERO


@pytest.mark.parametrize(
    ("name", "values", "rules"),
    [
        ("attr59", (SIZE / 3).round(5), {}),
        ("leverage", SIZE.round(2) + 1, {}),
        ("retained_earnings", ((SIZE - 1) * 1e5).round(), {}),
        ("Interest-bearing debt interest rate", (SIZE / 1e3).round(6), {}),
        ("debt_to_equity", (SIZE * 150).round(), {}),
        ("summa", (SIZE * 1e4).round(2), {"decision_status": True}),
        ("months", (SIZE * 24).round() + 1, {"decision_status": True}),
        ("int_rate", (SIZE / 10).round(4), {"decision_status": True}),
        ("disbursed_millions", SIZE.round(3), {"decision_status": True}),
    ],
)
def test_zero_marks_a_declined_application_only_in_a_loans_own_terms(folder, name, values, rules):
    loans = pd.DataFrame({name: np.where(IS_ZERO, 0, values), "default": BAD.astype(int)})
    assert folder.findings({"applications": loans}) == rules


def test_a_ratio_that_is_zero_only_after_a_default_still_gives_it_away(folder):
    loans = pd.DataFrame({"cover": np.where(BAD & (SIZE < 0.8), 0, SIZE), "default": BAD.astype(int)})
    assert folder.findings({"applications": loans}) == {"gives_outcome_away": True}
