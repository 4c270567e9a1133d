"""MLflow's view of a project, with the faults that its users have reported."""

import shutil
from functools import partial

import mlflow
import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.features.store.feature_version import feature_versions_folder
from spillover.features.store.leases import leased
from spillover.models.registry.mirror import mirror, require_signature
from spillover.models.registry.mlflow_database import tracking_uri
from spillover.models.registry.signature import inputs_of
from spillover.models.registry.tracking import MODEL_NAME, RETRAINS, Tracking
from spillover.models.registry.versions import Registry


def champion_in_mlflow(project):
    return Tracking(project).client.get_model_version_by_alias(MODEL_NAME, "champion")


def test_the_run_records_metrics_data_and_libraries(project):
    version = Registry(project).get()
    run = Tracking(project).client.get_run(champion_in_mlflow(project).run_id).data
    assert run.metrics["blend.test_auc"] == version.results["models"]["blend"]["test_auc"]
    assert run.params["book"] == version.book
    assert run.tags["library.numpy"] == np.__version__


def test_the_registered_model_gives_the_training_pds_and_takes_nulls_and_digit_codes(
    project, dataset, monkeypatch
):
    monkeypatch.setenv("MLFLOW_ALLOW_PICKLE_DESERIALIZATION", "false")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(project))
    model = mlflow.pyfunc.load_model(champion_in_mlflow(project).source)
    rows = dataset.applications(dataset.rows_of("test")[-5:])
    rows = rows.assign(date=rows["date"].astype(str)).filter(model.metadata.get_input_schema().input_names())
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("string"), object)).replace({pd.NA: None})
    registry = Registry(project)
    expected = pd.read_parquet(registry.evidence(registry.get()) / "predictions.parquet")["blend"].tail(5)
    np.testing.assert_allclose(model.predict(rows)["pd"], expected, atol=1e-6)
    assert model.predict(rows.assign(term_months=np.nan, product=list("12345")))["pd"].between(0, 1).all()
    assert (model.predict(rows.assign(leverage=5.0))["pd"] > expected).all()
    assert "application_id" in rows
    assert leased(feature_versions_folder(project)) == {dataset.feature_version.id}


def test_a_model_without_a_signature_is_refused(tmp_path):
    mlflow.pyfunc.save_model(tmp_path / "model", loader_module="spillover.pyfunc", pip_requirements=[])
    with pytest.raises(RuntimeError, match="no signature"):
        require_signature(tmp_path / "model")


def test_a_copy_never_reads_the_originals_models(project, trained):
    client, found = Tracking(project).client, champion_in_mlflow(project)
    for uri in (found.source, client.get_run(found.run_id).info.artifact_uri):
        assert uri.startswith(project.root.as_uri())
    registry = Registry(project)
    shutil.rmtree(registry.bundle_folder(registry.get()))
    with pytest.raises(InputError, match="checksum"):
        registry.load(registry.get())
    assert Registry(trained).load(registry.get()).name == "blend"


def test_the_champion_is_still_right_after_people_have_edited_mlflow(project):
    tracking, version = Tracking(project), Registry(project).get()
    client = tracking.client
    experiment = client.get_run(version.run_id).info.experiment_id
    theirs = client.create_run(experiment).info.run_id
    tracking.log_run(RETRAINS, "version 2", {}, {})
    client.delete_model_version(MODEL_NAME, "1")
    client.create_model_version(MODEL_NAME, "elsewhere", theirs)
    client.delete_run(version.run_id)
    client.rename_experiment(experiment, "credit models")
    for _ in range(2):
        mirror(Tracking(project))
        found = champion_in_mlflow(project)
        assert (found.run_id, found.tags["version"], int(found.version)) == (version.run_id, "1", 3)
        assert {run.info.run_id for run in client.search_runs([experiment])} == {version.run_id, theirs}
        client.delete_experiment(experiment)
    assert client.get_run(tracking.log_run(RETRAINS, "version 2", {}, {})).info.experiment_id == experiment


def test_every_page_of_a_search_is_read(project, monkeypatch):
    tracking = Tracking(project)
    for _ in range(2):
        tracking.log_run(RETRAINS, "version 2", {}, {})
    monkeypatch.setattr(tracking.client, "search_runs", partial(tracking.client.search_runs, max_results=1))
    mirror(tracking)
    experiment = tracking.client.get_experiment_by_name(RETRAINS).experiment_id
    runs = Tracking(project).client.search_runs([experiment])
    assert [run.info.run_id for run in runs] == [Registry(project).get().run_id]


@pytest.mark.filterwarnings("error::UserWarning")
def test_logging_a_model_warns_of_nothing(project):
    tracking, registry = Tracking(project), Registry(project)
    run_id = tracking.log_run(RETRAINS, "version 2", {}, {})
    version = registry.get()
    tracking.log_model(run_id, registry.bundle_folder(version), inputs_of(registry.load(version)))
    assert [found.path for found in tracking.client.list_artifacts(run_id)] == ["model"]
