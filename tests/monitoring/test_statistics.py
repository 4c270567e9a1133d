"""The three-grade table and its p-values are those published in meliora's tests (github.com/at621/meliora, MIT)."""

import numpy as np
import pytest

from spillover.monitoring import statistics

LOANS, DEFAULTS = np.array([406, 480, 114]), np.array([55, 41, 10])
PDS = np.array([0.10342906086898278, 0.09952395992070007, 0.09571932442140331])
MOVES = [[80, 15, 5], [10, 70, 20], [2, 18, 80]]


def close(expected):
    return pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_jeffreys_by_grade_and_for_the_portfolio():
    assert statistics.jeffreys(LOANS, DEFAULTS, PDS) == close([0.01995857, 0.84955196, 0.59864873])
    assert statistics.jeffreys(1000, 106, np.average(PDS, weights=LOANS)) == close(0.284636)


def test_jeffreys_with_no_defaults():
    assert statistics.jeffreys(100, 0, 0.01) == close(0.844259)
    assert statistics.jeffreys(5, 0, 0.0003) == close(0.044786)


def test_the_jeffreys_interval_ends_where_the_test_turns():
    low, high = statistics.jeffreys_interval(LOANS, DEFAULTS)
    assert statistics.jeffreys(LOANS, DEFAULTS, low) == close([0.025] * 3)
    assert statistics.jeffreys(LOANS, DEFAULTS, high) == close([0.975] * 3)
    assert statistics.jeffreys_interval(20, 0)[0] == 0


def test_binomial():
    assert statistics.binomial(LOANS, DEFAULTS, PDS) == close([0.02389227, 0.86744061, 0.66055279])
    assert statistics.binomial(5, 0, 0.0003) == 1


def test_hosmer_lemeshow_skips_empty_grades():
    assert statistics.hosmer_lemeshow(LOANS, DEFAULTS, PDS).p == pytest.approx(0.13025, abs=1e-5)
    padded = statistics.hosmer_lemeshow([*LOANS, 0], [*DEFAULTS, 0], [*PDS, np.nan])
    assert padded == statistics.hosmer_lemeshow(LOANS, DEFAULTS, PDS)


def test_auc_against_initial():
    loans, bad = [400, 300, 200, 100], [2, 6, 10, 18]
    defaults = np.concatenate([np.arange(n) < d for n, d in zip(loans, bad, strict=True)])
    found = statistics.auc_against_initial(defaults, np.repeat(np.arange(4), loans), 0.85)
    assert found == close((0.811203, 0.034929, 1.110740, 0.133340))


def test_auc_against_initial_is_undefined_without_defaults():
    assert np.isnan(statistics.auc_against_initial(np.zeros(9), np.arange(9), 0.8)).all()


def test_concentration():
    assert statistics.concentration(LOANS) == close((0.474021, 0.184499))
    assert statistics.concentration([400, 300, 200, 100]) == close((0.447214, 0.131517))
    assert statistics.concentration([0, 7, 0]).herfindahl == close(1)
    assert statistics.concentration_against_initial([400, 300, 200, 100], 0.30).p == close(0.247788)


def test_migration_counts_have_a_column_for_each_exit():
    counts = statistics.migration_counts(np.array([0, 0, 1, 1]), np.array([0, 2, 0, 0]), grades=2, exits=1)
    assert counts.tolist() == [[1, 0, 1], [2, 0, 0]]


def test_migration_bandwidths():
    assert statistics.migration_bandwidths(MOVES) == close((0.75, 0.64))
    assert statistics.migration_bandwidths(np.c_[MOVES, [9, 9, 9]]) == close((0.75, 0.64))
    assert np.isnan(statistics.migration_bandwidths(np.eye(3))).all()


def test_migration_z():
    z, p = statistics.migration_z(MOVES)
    nan = np.nan
    assert z.ravel() == close([nan, 8.949569, 2.294157, 9.045340, nan, 6.201737, 3.831305, 8.033677, nan])
    assert p[0, 2] == close(0.989109)


def test_migration_z_counts_exits_and_leaves_undefined_cells_missing():
    z, _ = statistics.migration_z([[40, 10, 0, 50], [0, 0, 0, 0], [0, 0, 9, 1]])
    assert z[0, 1] == close(0.3 / np.sqrt((0.09 + 0.24 + 0.08) / 100))
    assert np.isnan(z[1]).all()
    assert np.isnan(z[2, 0])
