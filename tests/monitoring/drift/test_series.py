from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.settings.monitoring import Monitoring
from spillover.data.tables import Book, Schema
from spillover.features.days import month_name, month_of, to_day
from spillover.features.keys import NO_KEY
from spillover.monitoring.drift.series import Series, monthly_series
from spillover.monitoring.months import choose_month
from spillover.monitoring.outcomes.cohorts import once_per_horizon
from tests.features.books import LATER, empty_project, stored, typed


@pytest.mark.parametrize(
    ("rows", "side"),
    [
        ([1000] * 12 + [950], 0),
        ([1000] * 12 + [600], -1),
        ([1000] * 12 + [600] * 6, -1),
        ([1000] * 12 + [600] * 12, 0),
        ([20] * 12 + [12], 0),
        ([20] * 12 + [0], -1),
        ([4] * 12 + [0], 0),
        ([1000 * 1.08**month for month in range(24)], 0),
        ([900, 0, 0] * 7 + [900, 0], 0),
        ([np.nan] * 10 + [1000, 1000, 0], 0),
    ],
    ids=[
        *("steady", "fall", "lasting fall", "new normal", "chance", "stop"),
        *("trickle", "growth", "quarterly", "too young"),
    ],
)
def test_a_month_against_its_past_year(rows, side):
    series = Series("feed", "payments", "", np.array(rows, float), np.ones(len(rows)))
    assert series.verdict(Monitoring(), 0.0005)[0] == side


@pytest.mark.parametrize(
    ("last", "as_of", "given", "month"),
    [
        ("2021-06-30", date(2024, 1, 1), False, "2021-06"),
        ("2021-06-26", date(2024, 1, 1), False, "2021-06"),
        ("2021-06-12", date(2024, 1, 1), False, "2021-05"),
        ("2021-06-12", date(2021, 6, 13), False, "2021-05"),
        ("2021-06-30", date(2021, 4, 1), True, "2021-03"),
        ("2021-06-30", date(2021, 4, 20), True, "2021-03"),
        ("2021-06-30", date(2021, 9, 1), True, "2021-08"),
    ],
)
def test_which_month_is_monitored(last, as_of, given, month, tmp_path):
    book = Book(
        {"applications": pd.DataFrame({"date": pd.date_range("2021-01-01", last).repeat(3)})}, Schema({})
    )
    assert month_name(choose_month(stored(empty_project(tmp_path), book), as_of, given)) == month


def test_a_firm_counts_once_per_horizon():
    firms = np.array([7, 8, NO_KEY, NO_KEY, 7, 7, 7, 7])
    days = np.array([0, 0, 0, 0, 100, 365, 366, 700])
    assert once_per_horizon(firms, days, 12).tolist() == [True] * 4 + [False, False, True, False]


def test_a_firms_own_sweeps_and_new_accounts_change_neither_volume_nor_churn(tmp_path):
    days = pd.date_range("2020-01-05", periods=12, freq="30D")
    trade = pd.DataFrame({"payer_id": "a1", "payee_id": "B", "date": days, "amount": 100.0})
    aliases = pd.DataFrame({"alias_id": ["a1", "a2"], "firm_id": "A", "date": days[0]})
    last = trade.tail(1)
    later = [last.assign(payer_id="a2"), last.assign(payee_id="a2", amount=1e6), last.assign(payee_id="a1")]

    def figures(payments):
        tables = {"payments": typed(**payments.reset_index(drop=True)), "aliases": typed(**aliases)}
        book = stored(empty_project(tmp_path), Book(tables, Schema({})))
        every = monthly_series(book, LATER, int(month_of(to_day(days[-1].date()))))
        return {series.kind: series.values[-1] for series in every if series.kind != "feed"}

    expected = {"payment_volume": 100, "edge_churn": 0}
    assert figures(trade) == figures(pd.concat([trade.head(11), *later])) == expected
