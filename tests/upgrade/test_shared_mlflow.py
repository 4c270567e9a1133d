"""What a real MLflow server gets of a project with every kind of model, and what release 0.1.0 left on one."""

import re
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest

from spillover import Lender
from spillover.core.project import Project
from spillover.flows.steps import promoting, services
from spillover.models.registry.paths import artifacts_folder
from spillover.models.registry.tracking import ORIGINAL, RETRAINS, Tracking
from spillover.models.registry.versions import Registry
from tests.support import servers
from tests.upgrade.released import FIRST, expected, files_of, unpack

pytestmark = pytest.mark.system
# The simulator's ids of applications, firms and people.
BORROWER = re.compile(rb"[AFP]\d{7}")


@pytest.fixture(scope="module")
def server(system_tier):
    with servers.mlflow() as running:
        yield running


@pytest.fixture
def shared(first_release, server, monkeypatch):
    # Spillover sets the last three, and they must not outlast the test.
    for name in (
        "SPILLOVER_PROJECT",
        "MLFLOW_TRACKING_USERNAME",
        "MLFLOW_TRACKING_PASSWORD",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES",
    ):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    monkeypatch.setenv("SPILLOVER_MLFLOW_URL", server.url)
    project = Project.open(first_release)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Tracking(project).client.tracking_uri)
    return project


def assert_only_loadable_models_are_shared(project, server):
    tracking = Tracking(project)
    uploaded = files_of(server.artifacts / next(iter(tracking.retrains().values())).info.experiment_id)
    assert {name.split("/")[2] for name in uploaded} == {"model"}
    assert not [name for name, content in uploaded.items() if "borrowers" in name or BORROWER.search(content)]
    assert not [name for name, content in uploaded.items() if b"spillover==" in content]
    rows = pd.read_csv(project.root / "to-score.csv")
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("number"), float))
    # It is the model that keeps training rows.
    number = next(found.version for found in Registry(project).versions() if found.model == "homophily-gat")
    model = mlflow.pyfunc.load_model(f"models:/{tracking.model_name}/{number}")
    then = [score["pd"] for score in expected(project.root)["scores"][number]]
    np.testing.assert_allclose(model.predict(rows)["pd"], then, rtol=4e-5)


def test_no_borrowers_row_is_uploaded_by_joining_or_by_a_retrain(shared, server):
    services.join(shared)
    lender = Lender(shared.root)
    retrained = lender.retrain(expected(shared.root)["next_as_of"], "homophily-gat")
    assert len(lender.predictions(retrained["version"])) == sum(retrained["rows"].values())
    assert len(Tracking(shared).retrains()) == int(retrained["version"])
    # The retrain has moved the features on, but not those of the months that are scored here.
    assert_only_loadable_models_are_shared(shared, server)


def test_rows_that_the_first_release_uploaded_come_back_whole_and_leave_the_server(shared, server, tmp_path):
    tracking, registry = Tracking(shared), Registry(shared)
    client, as_released = (
        tracking.client,
        unpack(FIRST, tmp_path / "as released") / ".spillover/mlflow/artifacts",
    )
    experiment = client.get_experiment_by_name(f"{tracking.model_name}/{RETRAINS}").experiment_id
    # As 0.1.0 uploaded each version, and then a run that died before it became one.
    for original in [*(version.run_id for version in registry.versions()), None]:
        tags = {"mlflow.source.name": "spillover"} | ({ORIGINAL: original} if original else {})
        run_id = client.create_run(experiment, tags=tags).info.run_id
        client.log_artifacts(run_id, str(as_released / (original or registry.get().run_id) / "artifacts"))
    # Its docs called the folder a cache, so the server may have the only copy of anything.
    before = files_of(artifacts_folder(shared))
    shutil.rmtree(registry.folder(registry.get("9")))
    (registry.evidence(registry.get("1")) / "rows.parquet").unlink()
    (damaged := registry.evidence(registry.get("2")) / "rows.parquet").write_text("damaged")

    promoting.rollback(shared, "model risk")

    assert_only_loadable_models_are_shared(shared, server)
    after = files_of(artifacts_folder(shared))
    differing = [name for name in before if "/." not in name and after.get(name) != before[name]]
    assert differing == [str(damaged.relative_to(artifacts_folder(shared)))]
    assert after[differing[0].replace("/artifacts/", "/from-mlflow/")] == before[differing[0]]
    assert f"{run_id}/artifacts/evidence/rows.parquet" in after
