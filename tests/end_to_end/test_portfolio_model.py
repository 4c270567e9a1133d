"""The portfolio model's life beside the application model's, in a book with no tape."""

from datetime import date

import mlflow
import numpy as np
import pandas as pd
import pytest

from spillover import Lender
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.flows import monitoring, monthly
from spillover.flows.steps import cleaning, promoting, recalibrating, retraining
from spillover.models.registry.tracking import Tracking
from spillover.models.registry.versions import Registry
from spillover.monitoring import months
from spillover.monitoring.validation.rows import export
from tests.support import AS_OF


@pytest.mark.system
def test_it_has_a_life_of_its_own(project, tmp_path):
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write("\n[borrowers]\nmost_rows = 20000\n")
    project, lender = Project.open(project.root), Lender(project.root)
    applications = lender.table().tail(20).drop(columns="default_date")
    before, scores = lender.status(), lender.score(applications, reasons=False)

    first = monthly.retrain(project, AS_OF, ["logistic"], portfolio=True)
    assert lender.promote(first["version"], "approver-1", "The book is small")["champion"] == "P1"
    assert first.keys() == retraining.summary(project, Registry(project).get(), False).keys()
    rows = lender.predictions("P1")
    assert (rows["date"].dt.day == 1).all()
    assert (rows[rows["default"] == 1].groupby("firm_id")["split"].nunique() == 1).all()
    assert first["gate"]["defaults"] == rows.query("split == 'test' and default == 1")["firm_id"].nunique()

    second, _ = recalibrating.recalibrate(project, None, 0.1, "approver-1", portfolio=True)
    assert second.results["gate"]["champion"] == "P1"
    assert second.results["gate"]["auc"]["difference"] == pytest.approx(0, abs=1e-3)
    lender.promote("challenger", "approver-1", "The long-run rate", portfolio=True)
    assert lender.status()["portfolio"]["champion"] == "P2"
    # A stale verdict is reached again, on the test window and the firms that first borrowed in it.
    unseen = promoting.preview(project, "P1")["gate"]["rows"]
    assert first["rows"]["test"] <= unseen < 1.5 * first["rows"]["test"]
    assert promoting.rollback(project, "approver-1", portfolio=True)["champion"] == "P1"
    cleaning.clean(project)

    month = monitoring.monitor(project, date(2020, 7, 1), portfolio=True)
    assert (month["version"], "requests" in month["checks"]) == ("P1", False)
    (kept,) = months.stored(project, portfolio=True)
    assert kept["checks"]["cohorts"]["portfolio"]["loans"] == unseen
    assert months.stored(project) == []
    files = export(project, Registry(project, portfolio=True).get(), tmp_path)
    assert len(pd.read_csv(files["excluded"])) + len(rows) == sum(first["reconciliation"].values())

    client = Tracking(project).client
    assert [found.tags["version"] for found in client.search_model_versions("name = 'spillover'")] == ["1"]
    model = mlflow.pyfunc.load_model(
        client.get_model_version_by_alias("spillover-portfolio", "champion").source
    )
    rated = lender.rate(AS_OF).tail(30)
    np.testing.assert_allclose(model.predict(rated[["firm_id"]].astype(object))["pd"], rated["pd"], rtol=1e-4)

    after = lender.status()
    assert after | {"portfolio": None} == before | {"portfolio": None}
    pd.testing.assert_frame_equal(lender.score(applications, reasons=False), scores)
    with pytest.raises(InputError, match="cannot score applications"):
        lender.score(applications, "P1")
    with pytest.raises(InputError, match="names an application model"):
        lender.promote(1, "approver-1", portfolio=True)
