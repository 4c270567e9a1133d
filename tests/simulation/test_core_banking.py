"""The simulated loan tape, transactions and balances."""

from dataclasses import replace

import pandas as pd
import pytest

from spillover.simulation import Scenario, simulate

pytestmark = pytest.mark.integration

SCENARIO = Scenario(firms=2500, months=30, seed=5, bank=True, core_banking=True)


@pytest.fixture(scope="module")
def simulated():
    return simulate(SCENARIO)


@pytest.fixture(scope="module")
def export(simulated):
    months = [tables for _, tables in simulated.core_banking.months()]
    return {
        name: pd.concat([tables[name] for tables in months if name in tables], ignore_index=True)
        for name in ("exposures", "transactions", "balances")
    }


def test_the_banks_other_tables_do_not_change(simulated):
    for name, rows in simulate(replace(SCENARIO, core_banking=False)).book.tables.items():
        pd.testing.assert_frame_equal(rows, simulated.book.tables[name], check_exact=True)


def test_the_tapes_episodes_are_the_simulated_defaults_to_the_month(simulated, export):
    tape = export["exposures"]
    firms = (
        tape.assign(status=tape["status"].isin(["insolvent", "written off"]))
        .groupby(["firm_id", "date"])
        .agg({"status": "max", "days_past_due": "max", "arrears": "sum", "balance": "sum"})
    )
    overdue = firms["days_past_due"] > 90
    triggers = firms["status"] | (overdue & (firms["arrears"] > (0.01 * firms["balance"]).clip(500)))
    found, clean = [], {}
    for (firm, day), triggered in triggers.items():
        if triggered:
            found += [] if firm in clean else [[firm, day, None]]
            clean[firm] = 0
        elif firm in clean:
            clean[firm] += 1
            if clean[firm] == 3:
                found[-1][2] = day
                del clean[firm]

    told = simulated.book.tables["defaults"].groupby(["firm_id", "default_date"])["cure_date"].max()
    end = pd.offsets.MonthEnd(0)
    expected = [
        [firm, day + end, None if pd.isna(cure) else cure - pd.Timedelta(days=1) + end]
        for (firm, day), cure in told.items()
    ]
    # News of the last two months' defaults may not have reached the table.
    settled = SCENARIO.first_day(SCENARIO.months - 2)
    assert [one for one in found if one[1] < settled] == [one for one in expected if one[1] < settled]
    assert sum(cure is not None for *_, cure in found) > 10 and (overdue & ~triggers).sum() > 10


def test_transfers_are_booked_on_both_accounts_and_most_lines_have_no_counterparty(simulated, export):
    lines, payments = export["transactions"], simulated.book.tables["payments"]
    assert lines["counterparty_id"].isna().mean() > 0.5
    on_us = payments[payments["payer_id"].str.startswith("AC") & payments["payee_id"].str.startswith("AC")]
    legs = lines[lines["counterparty_id"].str.startswith("AC", na=False)]["amount"]
    assert legs[legs > 0].sum() == pytest.approx(on_us["amount"].sum()) == -legs[legs < 0].sum()


def test_stress_shows_in_the_accounts_months_before_a_default(simulated, export):
    tables = simulated.book.tables
    failed = (
        tables["aliases"]
        .set_index("alias_id")["firm_id"]
        .map(tables["defaults"].groupby("firm_id")["default_date"].min())
    )

    def before_and_otherwise(rows):
        days = (rows["account_id"].map(failed) - rows["date"]).dt.days
        return rows[days.between(90, 180)], rows[days.isna()]

    returned = [
        (rows["code"] == "returned_debit").mean() for rows in before_and_otherwise(export["transactions"])
    ]
    assert returned[0] > 1.8 * returned[1]
    used = [
        (rows["account_balance"] / rows["overdraft_limit"]).loc[rows["overdraft_limit"] > 0].mean()
        for rows in before_and_otherwise(export["balances"])
    ]
    assert used[0] < used[1] - 0.2
