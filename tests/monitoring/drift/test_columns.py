import json
from dataclasses import asdict

import numpy as np
import pytest

from spillover.core.settings.monitoring import Monitoring
from spillover.monitoring.drift.bins import Bins
from spillover.monitoring.drift.columns import has_fallen, judge
from spillover.monitoring.drift.psi import noise_threshold, psi

POLICY = Monitoring()


def verdict(before, now, columns=100, others=None):
    return judge("x", Bins.fit(before), now, POLICY, columns, others)


def words(values):
    return np.array([str(value) for value in values], object)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_psi_and_its_noise_match_the_reference_values():
    assert psi([25] * 4, [10, 20, 30, 40]) == pytest.approx(0.228217, abs=1e-6)
    assert noise_threshold([1000] * 10, [10] * 10, 0.05) == pytest.approx(0.170882, abs=1e-6)


def test_one_outlier_does_not_hide_a_shift(rng):
    before, now = rng.normal(size=5000), rng.normal(1, size=5000)
    plain = verdict(before, now)
    now[0] = 1000
    for found in (plain, verdict(before, now)):
        assert (found.status, found.psi) == ("alert", pytest.approx(0.956, abs=0.003))


def test_a_rise_in_nulls_is_an_alert_on_the_missing_share(rng):
    now = np.where(rng.random(1000) < 0.4, np.nan, rng.normal(size=1000))
    alert = verdict(rng.normal(size=5000), now).alert("feature_drift", "x")
    assert (alert.kind, alert.level, alert.value) == ("missing_values", "alert", np.isnan(now).mean())


@pytest.mark.parametrize("blank", [np.full(300, np.nan), np.full(300, None)])
def test_an_empty_column_is_flagged_unless_it_always_was(rng, blank):
    before = words(rng.integers(3, size=900)) if blank.dtype == object else rng.normal(size=900)
    assert verdict(before, blank).cause == "missing_values"
    assert (verdict(blank, blank).status, verdict(blank, blank).psi) == ("ok", 0)


@pytest.mark.parametrize("constant", [words(["a"] * 50), np.full(50, 7.0)])
def test_a_constant_column_has_no_drift_and_finite_figures(constant):
    found = verdict(constant, constant)
    assert (found.status, found.psi) == ("ok", 0)
    json.dumps(asdict(found), allow_nan=False)


@pytest.mark.parametrize("moved", [6.0, 8.0])
def test_a_constant_that_changes_either_way_is_drift(moved):
    assert verdict(np.full(500, 7.0), np.full(100, moved)).status == "alert"


def test_a_new_category_is_named_and_counted():
    found = verdict(words(list(range(12)) * 100), words(list(range(13)) * 40))
    assert found.new_values == {"12": 40}
    assert np.isfinite(found.psi)
    assert "'12' (40)" in found.alert("feature_drift", "x").message


def test_one_row_of_a_new_category_is_no_alarm():
    found = verdict(words("ab" * 200), words("ab" * 50 + "c"))
    assert (found.status, found.new_values) == ("ok", {"c": 1})


def test_a_column_of_many_codes_may_keep_showing_new_ones(rng):
    found = verdict(words(rng.zipf(1.2, 3000)), words(rng.zipf(1.2, 3000)))
    assert found.shares(-2)[1] > 0.15
    assert found.status == "ok"


def test_a_shift_shows_in_a_column_that_is_mostly_missing(rng):
    def sparse(mean):
        return np.where(rng.random(5000) < 0.9, np.nan, rng.normal(mean, size=5000))

    assert verdict(sparse(0), sparse(0)).status == "ok"
    assert verdict(sparse(0), sparse(1)).status == "alert"


def mostly(rng, rows, share=0.08, times=1, usual=(0,)):
    others = (times * rng.lognormal(6, 0.5, rows)).round()
    return np.where(rng.random(rows) < share, others, rng.choice(usual, rows))


@pytest.mark.parametrize("usual", [(0,), (0, 9999)])
@pytest.mark.parametrize(("rows", "times"), [(300, 20), (2000, 20), (2000, 1 / 20), (2000, 2)])
def test_a_shift_shows_in_a_column_that_is_mostly_zero(rng, usual, rows, times):
    frozen = json.loads(json.dumps(asdict(Bins.fit(mostly(rng, 1500, usual=usual)))))
    found = judge("x", Bins.from_json(frozen), mostly(rng, rows, times=times, usual=usual), POLICY, 100)
    assert found.status == "alert"
    if usual == (0,):
        assert "among values other than 0 against training" in found.alert("feature_drift", "x").message


def test_a_rare_value_that_becomes_twenty_times_as_common_is_an_alert(rng):
    before = mostly(rng, 5000, share=0.002)
    assert verdict(before, mostly(rng, 2000, share=0.04)).status == "alert"
    assert verdict(before, mostly(rng, 2000, share=0.004)).status == "ok"


@pytest.mark.parametrize("rows", [150, 2000])
def test_mostly_zero_columns_raise_nothing_without_drift(rng, rows):
    shares = np.geomspace(0.002, 0.45, 20)
    columns = {share: Bins.fit(mostly(rng, 1500, share)) for share in shares}
    months = [
        {judge("x", bins, mostly(rng, rows, share), POLICY, 20).status for share, bins in columns.items()}
        for _ in range(40)
    ]
    assert sum(month != {"ok"} for month in months) <= 1


def test_bins_frozen_before_crowded_numbers_were_set_apart_still_judge(rng):
    bins = Bins.from_json({"counts": [0, 920, 80, 0], "edges": [-5e-324, 0.0], "common": [], "rare": []})
    found = [judge("x", bins, mostly(rng, 2000, share), POLICY, 100).status for share in (0.08, 0.5)]
    assert found == ["ok", "alert"]


def test_too_few_rows_are_never_green_or_red(rng):
    before = rng.normal(size=5000)
    assert {verdict(before, rng.normal(mean, size=20)).status for mean in (0, 5)} == {"insufficient_data"}


def test_a_feature_that_grows_with_history_is_no_drift_but_a_jump_is(rng):
    def known_defaults(month):
        return rng.poisson(month / 10, 2000).astype(float)

    trained, recent = known_defaults(10), {"recent": known_defaults(38)}
    assert verdict(trained, known_defaults(40)).status == "alert"
    assert verdict(trained, known_defaults(40), others=recent).status == "ok"
    assert verdict(trained, known_defaults(40), others={}).status == "insufficient_data"
    steady = {"recent": known_defaults(11)}
    assert verdict(trained, known_defaults(40), others=steady).status == "alert"
    assert has_fallen(Bins.fit(trained), known_defaults(5))
    assert not has_fallen(Bins.fit(trained), known_defaults(15))


def test_one_shared_neighbour_does_not_make_a_derived_feature_missing(rng):
    def feature(missing):
        return np.where(rng.random(10_000) < missing, np.nan, rng.normal(size=10_000))

    trained, recent = feature(0.9), {"recent": feature(0.9)}
    assert verdict(trained, feature(0.94)).cause == "missing_values"
    assert verdict(trained, feature(0.94), others=recent).status == "ok"


@pytest.mark.parametrize(("rows", "months"), [(100, 200), (10_000, 20)])
def test_at_most_one_month_in_twenty_raises_anything_without_drift(rng, rows, months):
    columns = [Bins.fit(rng.normal(size=5000)) for _ in range(65)]
    raised = [
        any(judge("x", bins, rng.normal(size=rows), POLICY, len(columns)).status != "ok" for bins in columns)
        for _ in range(months)
    ]
    assert np.mean(raised) <= 0.05


@pytest.mark.parametrize(("shift", "missing"), [(1, 0), (-1, 0), (0, 1 / 3)])
def test_real_drift_is_caught_at_300_a_month(rng, shift, missing):
    bins = Bins.fit(rng.normal(size=2000))
    months = np.where(rng.random((200, 300)) < missing, np.nan, rng.normal(shift, size=(200, 300)))
    assert np.mean([judge("x", bins, month, POLICY, 300).status == "alert" for month in months]) >= 0.95
