"""An application means the same in a file, a DataFrame, a request and MLflow's model, however it is written."""

from datetime import date

import mlflow
import numpy as np
import pandas as pd
import pytest

import spillover
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.models.registry.versions import Registry
from tests.support import copy_project
from tests.support.scoring import as_json, in_process, post

SETTINGS = """
[tables.applications]
path = "loans.csv"
missing = { cover = [-999] }
[tables.defaults]
path = "defaults.csv"
"""
FAILED = "00017"
DAY = "2022-12-20"


@pytest.fixture(scope="module")
def lender(shared_project):
    """Its exports have decimal commas and ids with leading zeros. A mortgage is safe, and so is a low `cover`."""

    def build(folder):
        rng, count = np.random.default_rng(5), 4000
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 1096, count)), "D")
        cover, mortgage = rng.uniform(0, 4, count).round(2), rng.random(count) < 0.3
        loans = pd.DataFrame(
            {
                "firm_id": [f"{number:05d}" for number in range(1, count + 1)],
                "date": days,
                "amount": rng.uniform(1000, 30000, count).round(2),
                "cover": np.where(rng.random(count) < 0.1, -999, cover),
                "security": np.where(mortgage, "mortgage", "unsecured"),
                "audited": rng.choice(["Yes", "No"], count),
            }
        )
        risk = 1 / (1 + np.exp(2.4 - 0.6 * cover + 1.8 * mortgage))
        failed = loans[(rng.random(count) < risk) | (loans["firm_id"] == FAILED)]
        happened = failed["date"] + pd.to_timedelta(rng.integers(20, 300, len(failed)), "D")
        defaults = pd.DataFrame({"firm_id": failed["firm_id"], "default_date": happened})
        folder.mkdir()
        loans.to_csv(folder / "loans.csv", sep=";", decimal=",", index=False)
        defaults[happened < "2023-01-01"].to_csv(folder / "defaults.csv", index=False)
        (folder / "spillover.toml").write_text(SETTINGS)
        monthly.retrain(Project.open(folder), date(2023, 1, 1), ["xgboost"])

    return spillover.Lender(shared_project("commas-and-zeros", build).root)


def rows(**changes):
    usual = {"firm_id": "99999", "date": DAY, "amount": 12500.0, "cover": 3.5, "security": "unsecured"}
    count = max([len(values) for values in changes.values()], default=1)
    return pd.DataFrame(usual | {"audited": 1.0} | changes, range(count))


def everywhere(lender, table, tmp_path):
    """The PDs of a file, after checking that each other way gives the same."""
    project = Project.open(lender.folder)
    table.to_csv(tmp_path / "new.csv", index=False)
    pds = lender.score(tmp_path / "new.csv", reasons=False)["pd"].to_numpy()
    np.testing.assert_allclose(lender.score(table)["pd"], pds, atol=1e-6)
    with in_process(project) as client:
        np.testing.assert_allclose([s["pd"] for s in post(client, as_json(table))["scores"]], pds, atol=1e-6)
    registry = Registry(project)
    model = mlflow.pyfunc.load_model(str(registry.bundle_folder(registry.get()).parents[1]))
    np.testing.assert_allclose(model.predict(table)["pd"], pds, atol=1e-6)
    return pds


def test_a_code_for_no_value_is_a_blank_even_after_it_has_left_the_settings(lender, tmp_path):
    copy = copy_project(Project.open(lender.folder), tmp_path / "copy")
    (copy.root / "spillover.toml").write_text(SETTINGS.replace("missing =", "# missing ="))
    for asked in (lender, spillover.Lender(copy.root)):
        coded, blank, lowest = everywhere(asked, rows(cover=[-999, np.nan, 0.0]), tmp_path)
        assert coded == blank > lowest


def test_an_id_that_lost_its_zeros_is_still_in_default(lender, tmp_path):
    pds = everywhere(lender, rows(firm_id=[FAILED, FAILED.lstrip("0"), "170000"]), tmp_path)
    assert list(pds == 1) == [True, True, False]


def test_one_row_is_read_with_the_decimal_mark_of_training(lender, tmp_path):
    one = rows(amount=["12.500"], cover=[3], audited=["Yes"])
    one.to_csv(tmp_path / "one.tsv", sep="\t", index=False)
    assert lender.features(tmp_path / "one.tsv")["amount"].tolist() == [12500]
    one.to_csv(tmp_path / "one.csv", index=False)
    with pytest.raises(spillover.InputError, match="`decimal ="):
        lender.score(tmp_path / "one.csv")


def test_an_unknown_category_scores_between_the_known_ones(lender, tmp_path):
    table = rows(security=["mortgage", None, "Unsecured", "unsecured"])
    safe, blank, unseen, risky = everywhere(lender, table, tmp_path)
    assert 1.5 * safe < unseen < 0.9 * risky
    # Training had no blank here, so one is taken for the riskiest value.
    assert blank == risky
    assert lender.score(table)["warnings"].str.contains("unseen_category")[2]


def test_a_value_far_outside_training_gets_a_warning(lender):
    table = rows(amount=[31_000, 3e6, -5, 9000, 9000], audited=[1, 1, 0, 7, np.nan])
    flagged = lender.score(table)["warnings"].fillna("").str.contains("out_of_range")
    assert flagged.tolist() == [False, True, True, True, False]
