"""The monthly retrain, as a user runs it."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.flows.steps.recalibrating import recalibrate
from spillover.models.registry.versions import Registry
from spillover.models.training import dataset
from spillover.simulation import write_project
from tests.support import AS_OF, LENDER, spillover


@pytest.mark.system
def test_the_command_trains_every_default_model_from_a_folder_with_the_users_own_modules(project):
    for name in ("models.py", "flows.py", "features/__init__.py"):
        (project.root / name).parent.mkdir(exist_ok=True)
        (project.root / name).write_text("raise SystemExit('the wrong module')")
    result = spillover("retrain", "--as-of", AS_OF, "--json", cwd=project.root)
    assert list(result["models"]) == ["logistic", "xgboost", "xgboost-graph", "fusion", "ensemble"]
    assert (result["selected"], result["refitted"]) == ("ensemble", ["ensemble"])
    predictions = pd.read_parquet(result["predictions"])
    assert predictions["split"].value_counts().to_dict() == result["rows"]
    validation, test = (predictions[predictions["split"] == name] for name in ("validation", "test"))
    for name, figures in result["models"].items():
        assert figures["test_auc"] == pytest.approx(roc_auc_score(test["default"], test[name]))
    fitted, held_out = (
        roc_auc_score(validation["default"], validation[name]) for name in ("ensemble", "ensemble.held_out")
    )
    assert result["models"]["ensemble"]["validation_auc"] == pytest.approx(held_out) and held_out < fitted
    status = spillover("status", "--json", cwd=project.root)
    assert (status["champion"], status["challenger"]) == ("1", "2")
    again = recalibrate(project, "2", 0.06, "analyst-1")[0].results["models"]["ensemble"]
    assert again["validation_auc"] == pytest.approx(held_out, abs=1e-3)


@pytest.mark.integration
def test_a_faulty_book_exits_2_and_stores_nothing(tmp_path):
    write_project(LENDER, tmp_path / "lender")
    path = tmp_path / "lender" / "applications.csv"
    rows = pd.read_csv(path)
    rows.loc[100:102, "default_date"] = "2017-01-01"
    rows.to_csv(path, index=False)
    said = spillover("retrain", "--project", path.parent, status=2).stderr
    assert all(
        part in said
        for part in ("applications.csv", "default_date", "3 rows", rows.loc[100, "application_id"])
    )
    project = Project.open(path.parent)
    assert not Ledger(project).entries() and not (project.state / "book").exists()


def test_row_order_does_not_change_the_model(trained, tmp_path):
    write_project(LENDER, tmp_path / "lender")
    for path in (tmp_path / "lender").glob("*.csv"):
        pd.read_csv(path, dtype=str).sample(frac=1, random_state=0).to_csv(path, index=False)
    shuffled = Project.open(tmp_path / "lender")
    monthly.retrain(shuffled, AS_OF, ["blend"])
    assert Registry(shuffled).get().checksum == Registry(trained).get().checksum


def test_a_model_fitted_on_a_share_of_the_good_loans_is_calibrated_on_all(project, monkeypatch):
    monkeypatch.setattr(dataset, "MOST_FITTED", 600)
    predictions = pd.read_parquet(monthly.retrain(project, AS_OF, ["logistic"])["predictions"])
    validation = predictions[predictions["split"] == "validation"]
    assert validation["logistic"].mean() == pytest.approx(validation["default"].mean(), rel=0.02)
    assert len(monthly.prepare_dataset(project, AS_OF).for_fitting()[0]) == pytest.approx(600, rel=0.1)


@pytest.mark.parametrize(("name", "least"), [("smesd", 0.8), ("german", 0.7), ("sba", 0.65)])
def test_real_books(real_books, tmp_path, name, least):
    folder = tmp_path / name
    folder.mkdir()
    for path in (real_books / name).glob("*.*"):
        (folder / path.name).write_bytes(path.read_bytes())
    result = monthly.retrain(Project.open(folder), AS_OF.replace(year=2024), ["logistic", "blend"])
    assert least < result["models"][result["selected"]]["test_auc"] < 0.93
    assert result["promoted"]
    assert result["out_of_time"] == (name != "german")
