import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import spillover
from tests.support import AS_OF


def test_a_table_scores_as_it_did_in_training(trained):
    lender = spillover.Lender(trained.root)
    expected = lender.predictions().set_index("application_id")["blend"].tail(50)
    loans = pd.read_csv(trained.root / "applications.csv", parse_dates=["date"]).set_index(
        "application_id", drop=False
    )
    loans = loans.loc[expected.index[::-1]]
    np.testing.assert_allclose(lender.score(loans)["pd"][expected.index], expected, atol=1e-6)
    np.testing.assert_allclose(lender.features(loans)["amount"], loans["amount"])
    assert "neighbours.payer" in lender.attributions(loans)
    with pytest.raises(spillover.InputError, match="amount"):
        lender.score(loans.drop(columns="amount"))


def test_a_month_of_work(project):
    lender = spillover.Lender(project.root)
    assert lender.retrain(str(AS_OF), ["logistic"])["version"] == "2"
    lender.promote(2, by="the risk committee", reason="simpler")
    assert lender.status()["champion"] == "2"
    assert not lender.refresh(AS_OF)["backfill"]
    assert lender.monitor()["version"] == "2"
    assert list(lender.compare(AS_OF, ["logistic"]).index) == ["logistic", "xgboost"]


def test_it_imports_beside_a_users_own_models_py(tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('the wrong module')")
    subprocess.run([sys.executable, "-c", "import spillover"], cwd=tmp_path, check=True, env={})
