import numpy as np
import pandas as pd
import pytest

from spillover.monitoring.cutoff.totals import Totals

INCOME, LGD, CUTOFFS = 0.05, 0.4, np.array([0.0, 0.1, 0.25, 0.3, 0.6, 1.0])


@pytest.fixture
def rows():
    random, count = np.random.default_rng(0), 200
    pds = random.integers(1, 16, count) / 20
    defaults = np.where(random.random(count) < 0.3, np.nan, random.random(count) < pds)
    columns = {"pd": pds, "default": defaults, "purged": (defaults == 1) & (random.random(count) < 0.3)}
    return pd.DataFrame(columns).assign(
        weight=random.uniform(1, 5, count), exposure=random.uniform(1, 9, count)
    )


def assert_sums(found, rows, shares):
    """`shares` is how much of each row is in the set."""
    rows = rows.assign(weight=rows["weight"] * shares)
    booked, others = rows.dropna(), rows[rows["default"].isna()]
    assert (found["booked"], found["not_booked"]) == pytest.approx(
        (booked["weight"].sum(), others["weight"].sum())
    )
    assert found["purged_defaults"] == pytest.approx(rows["weight"][rows["purged"]].sum())
    for figures, part, column in [
        (found["observed"], booked, "default"),
        (found["expected"]["booked"], booked, "pd"),
        (found["expected"]["not_booked"], others, "pd"),
        (found["expected"]["all"], rows, "pd"),
    ]:
        wanted = {"bad_rate": None, "profit": None}
        if part["weight"].sum() > 1e-9:
            each = part["exposure"] * ((1 - part[column]) * INCOME - part[column] * LGD)
            wanted = {
                "bad_rate": np.average(part[column], weights=part["weight"]),
                "profit": each @ part["weight"],
            }
        assert figures == pytest.approx(wanted)


def assert_swaps(found, rows, ours, theirs):
    assert_sums(found["swap_in"], rows, ours * (1 - theirs))
    assert_sums(found["swap_out"], rows, (1 - ours) * theirs)
    assert_sums(found["both_approve"], rows, ours * theirs)
    assert_sums(found["both_decline"], rows, (1 - ours) * (1 - theirs))


def test_each_cutoff_equals_a_sum_over_its_rows(rows):
    totals = Totals(rows, CUTOFFS, INCOME, LGD)
    for cutoff, approved, swaps in zip(CUTOFFS, totals.approved(), totals.against_decisions(), strict=True):
        assert_sums(approved, rows, ours := (rows["pd"] < cutoff) * 1)
        assert_swaps(swaps, rows, ours, rows["default"].notna() * 1)


@pytest.mark.parametrize("levels", [1, 4, 10_000])
def test_another_score_approves_as_many_and_shares_out_its_ties(rows, levels):
    risks = np.random.default_rng(1).integers(0, levels, len(rows)).astype(float)
    for cutoff, swaps in zip(CUTOFFS, Totals(rows, CUTOFFS, INCOME, LGD).against_score(risks), strict=True):
        ours, theirs, weights = (rows["pd"] < cutoff) * 1, np.zeros(len(rows)), rows["weight"].to_numpy()
        for risk in sorted(set(risks)):
            room = (ours - theirs) @ weights
            theirs[risks == risk] = np.clip(room / weights[risks == risk].sum(), 0, 1)
        assert_swaps(swaps, rows, ours, theirs)
        assert swaps["swap_in"]["applications"] == pytest.approx(swaps["swap_out"]["applications"], abs=1e-9)
