import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from spillover.cli.simulation import app
from spillover.core.errors import InputError
from spillover.core.settings import load_settings
from spillover.data.tables import TEXT
from spillover.simulation import Scenario, simulate, write_project

SMALL = Scenario(firms=300, months=18)


@pytest.fixture(scope="module")
def large():
    return simulate(Scenario(firms=20_000, months=36, seed=7))


def outcomes(simulated):
    """The loans whose year ends before the downturn."""
    loans = simulated.book.applications.assign(true_pd=simulated.truth["true_pd"])
    end = loans["date"] + pd.DateOffset(months=12)
    calm = end < simulated.scenario.first_day(simulated.scenario.months - 3)
    return loans.assign(bad=loans["default_date"] <= end)[calm]


def test_the_seed_decides_the_book():
    first, again, other = simulate(SMALL), simulate(SMALL), simulate(replace(SMALL, seed=1))
    for name, table in first.book.tables.items():
        pd.testing.assert_frame_equal(table, again.book.tables[name])
        assert not table.equals(other.book.tables[name])


def test_tables_have_the_books_types_and_nothing_after_the_last_day():
    for table in simulate(SMALL).book.tables.values():
        for name, column in table.items():
            if name.endswith("date"):
                assert column.dtype == "datetime64[ns]"
                assert column.max() <= pd.Timestamp(SMALL.last_day)
            else:
                assert column.dtype in (TEXT, "float64")


def test_a_defaulted_firm_neither_borrows_nor_pays(large):
    tables = large.book.tables
    failed = tables["applications"].groupby("firm_id")["default_date"].first()
    for table, party in [("applications", "firm_id"), ("payments", "payer_id"), ("payments", "payee_id")]:
        assert not (tables[table].groupby(party)["date"].max().reindex(failed.index) >= failed).any()


def test_the_true_pd_is_calibrated(large):
    loans = outcomes(large)
    assert loans["bad"].mean() == pytest.approx(0.036, abs=0.004)
    for _, band in loans.groupby(pd.cut(loans["true_pd"], [0, 0.02, 0.1, 1]), observed=True):
        assert band["bad"].mean() == pytest.approx(band["true_pd"].mean(), rel=0.2)
    assert 0.84 < roc_auc_score(loans["bad"], loans["true_pd"]) < 0.9


def lift_of_indebted(simulated, side, own):
    """How much more firms default in the next year when their biggest counterparty is indebted."""
    tables, day = simulated.book.tables, pd.Timestamp(simulated.scenario.first_day(12))
    leverage = tables["firms"][tables["firms"]["date"] < day].groupby("firm_id")["leverage"].last()
    recent = tables["payments"][tables["payments"]["date"].between(day - pd.Timedelta(days=90), day)]
    biggest = recent.sort_values("amount").groupby(own)[side].last().map(leverage).dropna()
    failed = tables["applications"].groupby("firm_id")["default_date"].first().reindex(biggest.index)
    return roc_auc_score(failed < day + pd.DateOffset(months=12), biggest)


def test_contagion_is_stronger_from_payers_and_can_be_switched_off(large):
    assert lift_of_indebted(large, "payer_id", "payee_id") > lift_of_indebted(large, "payee_id", "payer_id")
    assert lift_of_indebted(large, "payer_id", "payee_id") > 0.57
    useless = simulate(replace(large.scenario, contagion=0, months=24, downturn_month=None))
    assert lift_of_indebted(useless, "payer_id", "payee_id") == pytest.approx(0.5, abs=0.04)


def test_months_are_steady_until_the_downturn(large):
    for table, name in [("applications", "overdraft_use"), ("firms", "revenue_growth")]:
        rows = large.book.tables[table]
        means = rows.groupby(rows["date"].dt.to_period("M"))[name].mean().to_numpy()
        shift = np.abs(means - means[6:-3].mean()) / rows[name].std()
        assert shift[6:-3].max() < 0.12
        assert shift[-3:].min() > 0.5


def test_blanks_fall_in_every_band_of_the_null_table(large):
    blank = pd.concat([large.book.tables[name].isna().mean() for name in ("applications", "firms")])
    numbers = blank[["current_ratio", "interest_cover", "export_share", "grant_amount"]]
    categories = blank[["purpose", "collateral", "audit_opinion", "agency_rating"]]
    for shares in (numbers, categories):
        assert list(np.digitize(shares, [0.001, 0.05, 0.4, 0.95])) == [1, 2, 3, 4]


def test_the_command_writes_a_labelled_project(tmp_path):
    result = CliRunner().invoke(app, [str(tmp_path), "--firms", "200", "--extra-features", "40", "--json"])
    assert json.loads(result.stdout)["rows"]["applications"] == len(pd.read_csv(tmp_path / "truth.csv"))
    settings = load_settings(tmp_path / "spillover.toml")
    schema = simulate(replace(SMALL, extra_features=40)).book.schema
    features = {*schema.of("applications").features, *schema.of("firms").features}
    assert settings.simulated
    assert len(features) == 65
    assert features <= set(settings.labels)


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "loans.csv").write_text("mine")
    with pytest.raises(InputError, match="new or empty"):
        write_project(SMALL, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["loans.csv"]


@pytest.mark.parametrize(
    "knobs", [{"firms": 0}, {"contagion": float("nan")}, {"downturn_month": 48}, {"firms": 2_000_000}]
)
def test_impossible_lenders_are_refused(knobs):
    with pytest.raises(InputError):
        Scenario(**knobs)
