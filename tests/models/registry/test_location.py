"""Which project's features a model reads, when it is loaded through MLflow from a copy or from a download."""

import shutil

import mlflow
import pytest

from spillover import InputError, Lender
from spillover.core.project import Project
from spillover.models.registry.mlflow_database import tracking_uri
from tests.support import copy_project, spillover

CHAMPION = "models:/spillover@champion"


@pytest.fixture(autouse=True)
def connect(monkeypatch, tmp_path):
    """Points MLflow at a project's database, as a user would, or with `None` at one that is no project's."""

    def point(project):
        uri = tracking_uri(project) if project else f"sqlite:///{tmp_path}/unrelated.db"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)

    monkeypatch.delenv("SPILLOVER_PROJECT", raising=False)
    point(None)
    return point


def project_of(uri):
    return mlflow.pyfunc.load_model(str(uri))._model_impl.scorer.project.root


def test_a_copy_that_spillover_never_opened_loads_its_own_champion(project, trained, connect, tmp_path):
    connect(project)
    assert project_of(CHAMPION) == project.root
    assert (
        project_of(mlflow.artifacts.download_artifacts(CHAMPION, dst_path=tmp_path / "got")) == project.root
    )
    connect(trained)
    assert project_of(CHAMPION) == trained.root


def test_a_path_into_the_original_still_means_the_original(project, trained, connect):
    Lender(project.root)
    connect(project)
    (model,) = trained.state.glob("mlflow/artifacts/*/artifacts/model")
    assert (project_of(model), project_of(CHAMPION)) == (trained.root, project.root)


def test_a_moved_project_loads_its_champion_after_any_command(project, connect, tmp_path):
    Lender(project.root)
    moved = Project.open(project.root.rename(tmp_path / "moved 50%"))
    spillover("status", cwd=moved.root)
    connect(moved)
    assert project_of(CHAMPION) == moved.root


def test_a_downloaded_model_scores_as_its_project_does(project, connect, tmp_path, monkeypatch):
    lender = Lender(project.root)
    connect(project)
    download = tmp_path / "got"
    mlflow.artifacts.download_artifacts(CHAMPION, dst_path=download)
    connect(None)
    model, rows = mlflow.pyfunc.load_model(str(download)), lender.table().tail(5).drop(columns="default_date")
    sent = rows.astype({"date": str} | dict.fromkeys(rows.select_dtypes("string"), object))
    assert model.predict(sent)["pd"].tolist() == pytest.approx(lender.score(rows)["pd"].tolist())
    for name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        assert "spillover" not in (download / name).read_text()

    elsewhere = copy_project(project, tmp_path / "elsewhere")
    shutil.rmtree(project.root)
    with pytest.raises(InputError, match="Set SPILLOVER_PROJECT"):
        project_of(download)
    monkeypatch.setenv("SPILLOVER_PROJECT", str(elsewhere.root))
    assert project_of(download) == elsewhere.root
    shutil.rmtree(elsewhere.state)
    with pytest.raises(InputError, match="is not that project"):
        project_of(download)
