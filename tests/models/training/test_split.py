from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.settings.modelling import Split
from spillover.features.days import first_day, month_of
from spillover.models.training.split import check_windows, split_by_content, split_by_time


def book(months, rows, defaults, immature=0):
    """Months from January 2020, each with this many rows and defaults."""
    days = np.repeat(first_day(600 + np.arange(months + immature)), rows)
    outcomes = np.tile((np.arange(rows) < defaults) * 1.0, months + immature)
    outcomes[months * rows :] = np.nan
    return days, outcomes


def months_of(days, outcomes, **settings):
    windows = split_by_time(days, outcomes, Split(**settings))
    spans = pd.Series(month_of(days) - 600).groupby(windows).agg(["min", "max"])
    return {window: tuple(spans.loc[window]) for window in ("train", "validation", "test")}


def test_windows_take_fifteen_percent_of_the_mature_rows():
    assert months_of(*book(20, 100, 20, immature=12)) == {
        "train": (0, 13),
        "validation": (14, 16),
        "test": (17, 19),
    }


def test_a_window_stops_at_twelve_months():
    assert months_of(*book(200, 100, 20))["test"] == (188, 199)


def test_a_window_grows_until_it_has_thirty_defaults():
    assert months_of(*book(60, 100, 2))["test"] == (45, 59)


def test_a_gap_is_left_before_each_later_window():
    assert months_of(*book(20, 100, 20), gap_months=2) == {
        "train": (0, 9),
        "validation": (12, 14),
        "test": (17, 19),
    }


def test_dates_in_the_settings_fix_the_windows():
    found = months_of(*book(20, 100, 20, 3), validation_from=date(2020, 6, 1), test_from=date(2021, 1, 1))
    assert found == {"train": (0, 4), "validation": (5, 11), "test": (12, 19)}


@pytest.mark.parametrize(
    ("shape", "message"), [((10, 100, 1), "window is empty"), ((10, 100, 0), "0 defaults")]
)
def test_too_few_defaults_say_what_to_change(shape, message):
    days, outcomes = book(*shape)
    with pytest.raises(InputError, match=f"{message}.*validation_from"):
        check_windows(split_by_time(days, outcomes, Split()), outcomes, days)


def test_an_undated_split_is_stratified_and_ignores_row_order():
    rng = np.random.default_rng(0)
    keys, outcomes, order = (
        rng.integers(2**62, size=1000),
        (np.arange(1000) < 200) * 1.0,
        rng.permutation(1000),
    )
    windows = split_by_content(keys, outcomes)
    assert pd.Series(outcomes).groupby(windows).sum().to_dict() == {
        "train": 140,
        "validation": 30,
        "test": 30,
    }
    assert (split_by_content(keys[order], outcomes[order]) == windows[order]).all()


def test_an_undated_panel_keeps_each_firm_in_one_window():
    rng = np.random.default_rng(0)
    firms = rng.integers(1, 2**62, size=600).repeat(rng.integers(1, 8, 600))
    keys, outcomes = rng.integers(2**62, size=len(firms)), (rng.random(len(firms)) < 0.1) * 1.0
    windows = pd.Series(split_by_content(keys, outcomes, firms))
    assert windows.groupby(firms).nunique().max() == 1
    assert (windows == "test").mean() == pytest.approx(0.15, abs=0.01)
    assert (windows[outcomes == 1] == "test").mean() == pytest.approx(0.15, abs=0.03)


@pytest.mark.parametrize("firms", [np.arange(1, 1001), np.zeros(1000, int)], ids=["one row each", "no ids"])
def test_firms_that_do_not_repeat_leave_the_undated_split_alone(firms):
    keys, outcomes = np.random.default_rng(0).integers(2**62, size=1000), (np.arange(1000) < 200) * 1.0
    assert (split_by_content(keys, outcomes, firms) == split_by_content(keys, outcomes)).all()
