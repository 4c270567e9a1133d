import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spillover.features.dataset.follow_up import DEFAULT_MONTH, FOLLOWED, FollowUp
from spillover.models.curves.fitting import fit_hazard
from spillover.models.curves.hazard import Hazard

MONTHS = np.arange(1, 61)
PDS = np.append(np.geomspace(1e-5, 0.9999, 200), 1)


@given(
    st.integers(1, 60),
    st.lists(st.floats(1e-6, 1), min_size=60, max_size=60),
    st.floats(0.001, 0.6),
    st.floats(0, 1),
    st.floats(3, 48),
)
def test_a_curve_rises_with_time_and_with_the_pd_and_passes_through_it(
    horizon, baseline, typical, fade, months
):
    hazard = Hazard(horizon, baseline, typical, fade, months, horizon)
    curves = hazard.curves(PDS, MONTHS)
    assert (np.diff(curves, axis=1) >= 0).all() and (np.diff(curves, axis=0) >= -1e-15).all()
    assert (curves[:, horizon - 1] == PDS).all()
    assert (curves[-1] == 1).all() and (curves[:-1] < 1).all()
    np.testing.assert_allclose(hazard.curves(PDS[70:71], np.array([7]))[0], curves[70, 6], 1e-12)


def lender(truth, count=60_000, months=48):
    """Loans of four years whose defaults follow `truth`, and so are censored. Every fourth validates."""
    random = np.random.default_rng(0)
    month = random.integers(months, size=count)
    pds = np.exp(random.normal(-3.3, 0.9, count)).clip(max=0.8)
    hazards = truth.by_month(pds)
    # A downturn in the last four months, which is all that is seen of the oldest ages.
    hazards = hazards * np.where(month[:, None] + MONTHS > months - 4, 2.5, 1)
    defaulted = 1 + (hazards.cumsum(axis=1) < random.exponential(size=(count, 1))).sum(axis=1)
    rows = pd.DataFrame({"application_id": np.arange(count).astype(str), "month": month, "weight": 1.0})
    rows[FOLLOWED] = months - month
    rows[DEFAULT_MONTH] = np.where(defaulted <= rows[FOLLOWED], defaulted, 0)
    used = rows[month < 32].reset_index()
    split = np.select([used["month"] >= 28, used["index"] % 4 == 0], ["test", "validation"], "train")
    return rows, pd.DataFrame({"split": split, "purged": False}), used["application_id"], pds[used["index"]]


def test_the_fit_finds_the_true_curves_through_censoring_and_a_downturn_and_reads_no_test_row():
    # Defaults are rare at first, and fewer after two years, when half of the loans have been repaid.
    baseline = np.minimum(MONTHS / 6, 1) * np.interp(MONTHS, [24, 30], [1, 0.5])
    truth = Hazard(12, [*baseline], 0.05, 0.7, 12, 60)
    rows, marks, ids, pds = lender(truth)
    still_open = (MONTHS <= 54).astype(float)
    fitted = fit_hazard(FollowUp(rows, "term", still_open), marks, ids, pds, 12)
    asked = np.array([0.01, 0.05, 0.3]), np.array([6, 24, 36, 48])
    np.testing.assert_allclose(fitted.curves(*asked), truth.curves(*asked), 0.12)
    assert fitted.observed_months == 48
    late = fitted.curves(asked[0], np.array([48, 54, 60])).T
    assert (late[0] < late[1]).all() and (late[1] == late[2]).all()

    rows.loc[ids[marks["split"] == "test"].astype(int), DEFAULT_MONTH] = 1
    unseen = np.where(marks["split"] == "validation", pds, 0.5)
    assert fit_hazard(FollowUp(rows, "term", still_open), marks, ids, unseen, 12) == fitted


def test_a_book_that_records_no_default_after_the_horizon_is_extrapolated_from_there():
    rows, *sample = lender(truth := Hazard(12, [1.0] * 60, 0.05, 0, 12, 60), 20_000)
    rows[DEFAULT_MONTH] *= rows[DEFAULT_MONTH] <= 12
    fitted = fit_hazard(FollowUp(rows, None, np.ones(60)), *sample, 12)
    asked = np.array([0.05]), np.array([24])
    assert fitted.observed_months == 12
    assert fitted.curves(*asked) == pytest.approx(truth.curves(*asked), 0.15)
