"""MLflow: runs, artifacts and the model registry, which mirrors the ledger."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
from mlflow.entities import Metric, Param
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from book.files import PARTIAL, atomic
from book.project import Project
from models.bundle import Bundle
from models.libraries import library_versions
from models.registry import Registry, artifacts_folder

MODEL_NAME = "spillover"
RETRAINS = "retrain"
PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def database(project: Project) -> Path:
    return project.state / "mlflow" / "mlflow.db"


def tracking_uri(project: Project) -> str:
    return _uri(database(project))


class Tracking:
    def __init__(self, project: Project) -> None:
        self.project, self.registry = project, Registry(project)
        self.location = artifacts_folder(project).as_uri()
        if not database(project).exists():
            # MLflow cannot finish a schema whose creation was interrupted.
            with atomic(database(project)) as partial:
                mlflow.MlflowClient(_uri(partial)).create_experiment(RETRAINS, self.location)
        self._follow_move()
        self.client = mlflow.MlflowClient(tracking_uri(project), tracking_uri(project))

    def log_run(
        self, experiment: str, name: str, parameters: dict[str, Any], metrics: dict[str, float]
    ) -> str:
        found = self.client.get_experiment_by_name(experiment)
        number = found.experiment_id if found else self.client.create_experiment(experiment, self.location)
        tags = {f"library.{library}": version for library, version in library_versions().items()}
        run_id = self.client.create_run(number, tags=tags, run_name=name).info.run_id
        now = self.client.get_run(run_id).info.start_time
        self.client.log_batch(
            run_id,
            [Metric(key, value, now, 0) for key, value in metrics.items()],
            [Param(key, str(value)) for key, value in parameters.items()],
        )
        self.client.set_terminated(run_id)
        return run_id

    def log_model(self, run_id: str, bundle: Bundle) -> None:
        """Store the bundle as a pyfunc model that holds no pickle and no code."""
        with TemporaryDirectory(prefix=PARTIAL, dir=self.project.state) as scratch:
            bundle.save(Path(scratch, "bundle"))
            mlflow.pyfunc.save_model(
                str(Path(scratch, "model")),
                loader_module="models.pyfunc",
                data_path=str(Path(scratch, "bundle")),
                signature=signature(bundle),
                pip_requirements=[f"spillover=={library_versions()['spillover']}"],
            )
            self.client.log_artifacts(run_id, str(Path(scratch, "model")), "model")

    def log_evidence(self, run_id: str, evidence: Path) -> None:
        self.client.log_artifacts(run_id, str(evidence), "evidence")

    def mirror(self) -> None:
        """Bring MLflow's registry up to the ledger. Safe to repeat, so it also mends an interrupted run."""
        versions, state = self.registry.versions(), self.registry.ledger.state()
        if not self.client.search_registered_models(f"name = '{MODEL_NAME}'"):
            self.client.create_registered_model(MODEL_NAME)
        newest = self.client.search_model_versions(f"name = '{MODEL_NAME}'", 1, ["version_number DESC"])
        for version in versions[int(newest[0].version) if newest else 0 :]:
            model = self.registry.folder(version) / "model"
            require_signature(model)
            tags = {"model": version.model, "as_of": version.as_of, "book": version.book}
            self.client.create_model_version(MODEL_NAME, model.as_uri(), version.run_id, tags)
        aliases = self.client.get_registered_model(MODEL_NAME).aliases
        for alias, number in {"champion": state.champion, "challenger": state.challenger}.items():
            if number:
                self.client.set_registered_model_alias(MODEL_NAME, alias, number)
            elif alias in aliases:
                self.client.delete_registered_model_alias(MODEL_NAME, alias)
        self._hide_abandoned({version.run_id for version in versions})

    def _hide_abandoned(self, registered: set[str]) -> None:
        experiment = self.client.get_experiment_by_name(RETRAINS).experiment_id
        for run in self.client.search_runs([experiment], max_results=50_000):
            if run.info.run_id not in registered:
                self.client.delete_run(run.info.run_id)

    def _follow_move(self) -> None:
        """MLflow records absolute paths and has no call to change them. A copy would use the original's."""
        with closing(sqlite3.connect(database(self.project), timeout=30)) as connection, connection:
            query = "SELECT artifact_location FROM experiments WHERE name = ?"
            (old,) = connection.execute(query, [RETRAINS]).fetchone()
            for table, columns in PATH_COLUMNS.items() if old != self.location else ():
                for column in columns:
                    connection.execute(
                        f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [old, self.location]
                    )


def signature(bundle: Bundle) -> ModelSignature:
    """Declared, not inferred: text for categories, and doubles for numbers so that a count may be null."""
    kinds = {"number": "double", "category": "string"}
    features = bundle.schema.of("applications").features
    inputs = [ColSpec("string", name, required=False) for name in ("firm_id", "date")]
    inputs += [ColSpec(kinds[kind], name) for name, kind in features.items()]
    return ModelSignature(Schema(inputs), Schema([ColSpec("double", "pd")]))


def require_signature(model: Path) -> None:
    if mlflow.models.Model.load(str(model / "MLmodel")).signature is None:
        raise RuntimeError(f"{model} has no signature, so it cannot be registered")


def _uri(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()
