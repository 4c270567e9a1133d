import numpy as np
import pandas as pd
import pytest
from scipy import stats

from spillover.features.days import NEVER, to_days
from spillover.monitoring.outcomes.vintages import cumulative_defaults


@pytest.mark.parametrize("known_through", ["2020-02-01", "2020-06-30", "2020-09-14", "2022-01-01"])
def test_a_curve_is_scipys_kaplan_meier_estimate_on_what_was_known(known_through):
    random, end = np.random.default_rng(0), pd.Timestamp(known_through)
    made = pd.Timestamp("2019-12-01") + pd.to_timedelta(np.arange(0, 62).repeat(4), "D")
    failed = made + pd.to_timedelta(random.integers(0, 600, len(made)), "D")
    failed, weights = failed.where(random.random(len(made)) < 0.7), random.integers(1, 4, len(made))
    ends = np.array([made + pd.DateOffset(months=month) for month in range(1, 13)])
    aged, fell = (
        (ends <= end).sum(axis=0),
        np.where(failed.isna(), NEVER, 1 + (ends < failed.values).sum(axis=0)),
    )
    seen = stats.CensoredData.right_censored(
        np.minimum(aged, fell).repeat(weights), (fell > aged).repeat(weights)
    )
    reach = int(np.quantile(aged.repeat(weights), 0.5, method="higher"))

    rates = cumulative_defaults(to_days(made), to_days(failed), int(to_days(end.to_numpy())), 12, weights)
    assert len(rates) == reach + 1 > 1
    assert rates == pytest.approx(stats.ecdf(seen).cdf.evaluate(np.arange(reach + 1)))
