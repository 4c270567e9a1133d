import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import spillover
from spillover.core.ledger import Entry, Ledger, State
from spillover.serving.frames import as_file
from tests.data.lender import Folder, tables
from tests.support import AS_OF
from tests.support.books import read_book, store_book


def test_a_table_scores_as_it_did_in_training(trained):
    lender = spillover.Lender(trained.root)
    expected = lender.predictions().set_index("application_id")["blend"].tail(50)
    loans = lender.table().set_index("application_id").loc[expected.index[::-1]]
    scores = lender.score(loans)
    assert scores["application_id"].tolist() == loans.index.tolist()
    np.testing.assert_allclose(scores["pd"][expected.index], expected, atol=1e-6)
    np.testing.assert_allclose(lender.features(loans)["amount"], loans["amount"])
    assert "neighbours.payer" in lender.attributions(loans)
    with pytest.raises(spillover.InputError, match=r"^The DataFrame has no column `amount`"):
        lender.score(loans.drop(columns="amount"))
    assert lender.score(loans[:1].assign(application_id="-1a"))["application_id"].tolist() == ["-1a"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda lender: lender.retrain("01/02/2022"), "such as '2024-03-01'"),
        (lambda lender: lender.retrain(seed=-1), "`seed` is -1"),
        (lambda lender: lender.table("loans"), "Tables: applications"),
        (lambda lender: lender.score(lender.table().iloc[0]), "not a Series"),
        (lambda lender: lender.score(lender.table()[:0]), "is empty"),
    ],
)
def test_a_slip_is_named_before_any_work(trained, call, cause):
    with pytest.raises(spillover.InputError, match=cause):
        call(spillover.Lender(trained.root))


def test_ids_that_pandas_read_as_numbers_are_refused_if_they_lost_zeros(tmp_path):
    project = Folder(tmp_path).write(tables())
    assert spillover.Lender(tmp_path).validate()["rows"] == {"applications": 800}
    Ledger(project).append(Entry("refresh", "test", State(book=store_book(project, read_book(project)))))
    loans = pd.read_csv(tmp_path / "applications.csv")
    with pytest.raises(spillover.InputError, match="leading zeros"), as_file(project, loans):
        pass


@pytest.mark.system
def test_a_month_of_work(project):
    lender = spillover.Lender(project.root)
    with pytest.raises(spillover.InputError, match="no model `xgbost`"):
        lender.retrain(models="xgbost")
    assert lender.retrain(str(AS_OF), ["logistic"])["version"] == "2"
    lender.promote(2, by="the risk committee", reason="simpler")
    assert lender.status()["champion"] == "2"
    assert not lender.refresh(AS_OF)["backfill"]
    assert lender.monitor()["version"] == "2"
    assert list(lender.compare(AS_OF, ["logistic"]).index) == ["logistic", "xgboost"]


def test_it_imports_beside_a_users_own_models_py(tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('the wrong module')")
    subprocess.run([sys.executable, "-c", "import spillover"], cwd=tmp_path, check=True, env={})
