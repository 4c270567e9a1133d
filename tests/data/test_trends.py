import numpy as np

from spillover.data.trends import trend


def test_only_a_clear_trend_without_a_turn_is_suggested():
    random = np.random.default_rng(0)
    values, chance = random.random((2, 5000))
    assert trend(np.where(chance > 0.9, np.nan, values), chance < 0.1 * values) == "up"
    assert trend((values < 0.1).astype(float), chance < 0.2 * values) == "down"
    assert trend(values, chance < 0.05) is None
    assert trend(values, chance < (values - 0.35) ** 2) is None
    assert trend(np.ones(5000), chance < 0.05) is None
