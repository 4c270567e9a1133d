import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import rankdata

from spillover.monitoring.outcomes.estimate import expected_performance


def test_the_estimate_equals_a_count_of_every_pair():
    random = np.random.default_rng(0)
    pds, counts = random.choice(random.random(15), 40), random.integers(1, 5, 40)
    loans, ordered, pairs = pds.repeat(counts), 0.0, 0.0
    for bad in loans:
        for good in loans:
            pairs += bad * (1 - good)
            ordered += bad * (1 - good) * (1 if bad > good else 0.5 if bad == good else 0)
    rate, area = expected_performance(pds, counts)
    assert (rate.value, area.value) == pytest.approx((loans.mean(), ordered / pairs))
    np.testing.assert_allclose([rate, area], expected_performance(loans, np.ones(len(loans))))


@pytest.mark.parametrize("loans", [400, 2000])
def test_outcomes_drawn_from_the_pds_centre_on_the_estimate_and_fill_its_band(loans):
    random = np.random.default_rng(1)
    pds = expit(random.normal(-4, 1.5, loans))
    drawn = random.random((3000, loans)) < pds
    bad = drawn.sum(axis=1)
    areas = (drawn @ rankdata(pds) - bad * (bad + 1) / 2) / (bad * (loans - bad))
    for seen, found in zip((bad / loans, areas), expected_performance(pds, np.ones(loans)), strict=True):
        assert abs(seen.mean() - found.value) < 0.15 * seen.std()
        assert 0.93 < np.mean((found.low <= seen) & (seen <= found.high)) < 0.97
