"""The simulated loan tape, transactions and balances."""

from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest

from spillover.core.project import Project
from spillover.data.intake import review_book
from spillover.data.tape.defaults import merged_episodes
from spillover.simulation import Scenario, simulate, write_project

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
        for name in ("transactions", "balances")
    }


def test_the_banks_other_tables_do_not_change(simulated):
    for name, rows in simulate(replace(SCENARIO, core_banking=False)).book.tables.items():
        pd.testing.assert_frame_equal(rows, simulated.book.tables[name], check_exact=True)


def test_the_project_passes_and_its_tapes_episodes_are_the_simulated_defaults_to_the_month(tmp_path):
    scenario = replace(SCENARIO, firms=400, months=24)
    simulated = write_project(scenario, tmp_path, parquet=True)
    with closing(review_book(Project.open(tmp_path))) as review:
        assert not review.findings
        found = merged_episodes(review.stored.outcomes)
        tape = review.stored.tables["exposures"].read()

    told = (
        simulated.book.tables["defaults"]
        .groupby(["firm_id", "default_date"], as_index=False)["cure_date"]
        .max()
    )
    end = pd.offsets.MonthEnd(0)
    told = told.assign(
        default_date=told["default_date"] + end, cure_date=told["cure_date"] - pd.Timedelta(days=1) + end
    )
    # News of the last two months' defaults may not have reached the table.
    found, told = (
        of.loc[of["default_date"] < scenario.first_day(22), list(told)].sort_values(
            list(told), ignore_index=True
        )
        for of in (found, told)
    )
    pd.testing.assert_frame_equal(found, told, check_dtype=False)
    assert told["cure_date"].count() >= 2 and len(told) > 20
    assert ((tape["days_past_due"] > 90) & ~tape["firm_id"].isin(told["firm_id"])).sum() > 5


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
