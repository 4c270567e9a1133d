"""MLflow's view of a project, with the faults that its users have reported."""

import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest

from book.errors import InputError
from models.registry import Registry
from models.tracking import MODEL_NAME, Tracking, require_signature, tracking_uri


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
    rows = dataset.sample.rows.tail(5)
    rows = rows.assign(date=rows["date"].astype(str))[model.metadata.get_input_schema().input_names()]
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("string"), object)).replace({pd.NA: None})
    registry = Registry(project)
    expected = pd.read_parquet(registry.evidence(registry.get()) / "predictions.parquet")["blend"].tail(5)
    np.testing.assert_allclose(model.predict(rows)["pd"], expected, atol=1e-6)
    assert model.predict(rows.assign(term_months=np.nan, product=list("12345")))["pd"].between(0, 1).all()


def test_a_model_without_a_signature_is_refused(tmp_path):
    mlflow.pyfunc.save_model(tmp_path / "model", loader_module="models.pyfunc", pip_requirements=[])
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
