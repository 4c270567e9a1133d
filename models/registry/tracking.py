"""MLflow's experiments, runs and artifacts."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import mlflow
from filelock import FileLock
from mlflow.entities import LifecycleStage, Metric, Param, Run, ViewType
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.utils.mlflow_tags import MLFLOW_SOURCE_NAME

from spillover.core.errors import InputError
from spillover.core.files import PARTIAL, atomic
from spillover.core.project import Project
from spillover.core.services import Tenancy
from spillover.models.libraries import library_versions
from spillover.models.registry import mlflow_server, uploads
from spillover.models.registry.location import follow_move, record_origin
from spillover.models.registry.mlflow_database import (
    create,
    database,
    sqlite_uri,
    tracking_uri,
    upgrade_schema,
)
from spillover.models.registry.paths import BUNDLE, artifacts_folder, run_folder, store_part
from spillover.models.registry.signature import Inputs

MODEL_NAME = "spillover"
RETRAINS = "retrain"
# On a run that stands in for one made in another MLflow: the id that the ledger has.
ORIGINAL = "spillover.original_run"
# On an experiment: the name that it was given, since people can rename it.
FIRST_NAME = "spillover.experiment"

Method = TypeVar("Method", bound=Callable[..., Any])


def _reported(method: Method) -> Method:
    @wraps(method)
    def call(self: "Tracking", *given: Any) -> Any:
        with mlflow_server.reported(self.project):
            return method(self, *given)

    return cast(Method, call)


class Tracking:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.remote = bool(project.settings.services.mlflow)
        self.model_name = Tenancy.of(project).name if self.remote else MODEL_NAME
        # A server chooses where its artifacts go.
        self.location = "" if self.remote else artifacts_folder(project).as_uri()
        if self.remote:
            address = mlflow_server.address(project)
            self.client = mlflow.MlflowClient(address, address)
            self._experiment(RETRAINS)
            return
        with FileLock(f"{database(project)}.lock"):
            if not database(project).exists():
                with atomic(database(project)) as draft:
                    create(draft)
                    mlflow.MlflowClient(sqlite_uri(draft)).create_experiment(
                        RETRAINS, self.location, _tags(RETRAINS)
                    )
        upgrade_schema(project)
        follow_move(project)
        self.client = mlflow.MlflowClient(tracking_uri(project), tracking_uri(project))

    @_reported
    def log_run(
        self,
        experiment: str,
        name: str,
        parameters: dict[str, Any],
        metrics: dict[str, float],
        tags: dict[str, str] | None = None,
    ) -> str:
        tags = tags or {f"library.{library}": version for library, version in library_versions().items()}
        tags = tags | {MLFLOW_SOURCE_NAME: MODEL_NAME} | uploads.upload_tag(self.project)
        run = self.client.create_run(self._experiment(experiment), tags=tags, run_name=name).info
        run_id, now = run.run_id, run.start_time
        self.client.log_batch(
            run_id,
            [Metric(key, value, now, 0) for key, value in metrics.items()],
            [Param(key, str(value)) for key, value in parameters.items()],
        )
        self.client.set_terminated(run_id)
        return run_id

    @_reported
    def log_model(self, run_id: str, bundle: Path, inputs: Inputs) -> None:
        """Store a saved bundle as a pyfunc model that holds no pickle and no code."""
        columns = [ColSpec(kind, name, required=required) for kind, name, required in inputs]
        with TemporaryDirectory(prefix=PARTIAL, dir=self.project.state) as scratch, warnings.catch_warnings():
            # An example would be a borrower's row, in files that a shared server shows to everyone.
            warnings.filterwarnings("ignore", ".*input example was not provided")
            mlflow.pyfunc.save_model(
                str(Path(scratch, "model")),
                loader_module="spillover.pyfunc",
                data_path=str(bundle),
                signature=ModelSignature(Schema(columns), Schema([ColSpec("double", "pd")])),
                # Spillover is not on a package index, where its name could fetch a stranger's code.
                pip_requirements=[],
            )
            record_origin(self.project, Path(scratch, "model"), run_id)
            store_part(self.project, run_id, "model", Path(scratch, "model"))
        if self.remote:
            uploads.upload_model(self.project, self.client, run_id, run_id)

    @_reported
    def update_uploads(self) -> None:
        """On a remote MLflow, mend the models and take back the borrowers' rows that an older release uploaded."""
        if self.remote:
            runs = self.retrains().items()
            ours = [(key, run) for key, run in runs if run.data.tags.get(MLFLOW_SOURCE_NAME) == MODEL_NAME]
            uploads.update_uploads(self.project, self.client, ours)

    @_reported
    def fetch(self, run_id: str, part: str, checksum: str, version: str) -> None:
        """Download a version's `model` or `evidence` into the project's folder, if the server has it."""
        from spillover.models.bundle import folder_checksum

        folder = run_folder(self.project, run_id) / part
        # Replicas that share the folder miss a bundle at the same moment.
        with FileLock(self.project.state / "fetch.lock"):
            run = None if folder.exists() else self.retrains().get(run_id)
            if not run or not self.client.list_artifacts(run.info.run_id, part):
                return
            with TemporaryDirectory(prefix=PARTIAL, dir=self.project.state) as scratch:
                fetched = uploads.download(
                    self.project, self.client, run.info.run_id, run_id, part, Path(scratch)
                )
                if part == "model" and folder_checksum(fetched / BUNDLE) != checksum:
                    raise InputError(
                        f"MLflow's files of version {version} do not match their checksum. "
                        "Restore them from a backup, or use another version."
                    )
                with atomic(folder) as draft:
                    fetched.rename(draft)

    @_reported
    def _experiment(self, kind: str) -> str:
        name = f"{self.model_name}/{kind}" if self.remote else kind
        renamed = partial(self.client.search_experiments, ViewType.ALL, 1, f"tags.`{FIRST_NAME}` = '{name}'")
        found = self.client.get_experiment_by_name(name) or next(all_pages(renamed), None)
        if not found:
            return self.client.create_experiment(name, self.location or None, _tags(name))
        # A deleted experiment keeps its name, and takes no runs.
        if found.lifecycle_stage == LifecycleStage.DELETED:
            self.client.restore_experiment(found.experiment_id)
        return found.experiment_id

    def retrains(self) -> dict[str, Run]:
        """Each retrain, deleted or not, by the id that the ledger would have."""
        search = partial(self.client.search_runs, [self._experiment(RETRAINS)], run_view_type=ViewType.ALL)
        return {run.data.tags.get(ORIGINAL, run.info.run_id): run for run in all_pages(search)}


def metrics_of(results: dict[str, Any]) -> dict[str, float]:
    """From `Version.results`."""
    return {"gate.passed": float(results["gate"]["passed"])} | {
        f"{name}.{figure}": value
        for name, figures in results["models"].items()
        for figure, value in figures.items()
        if value is not None
    }


def _tags(experiment: str) -> dict[str, str]:
    # The kind has MLflow's pages show runs and models, and not language models' traces.
    return {FIRST_NAME: experiment, "mlflow.experimentKind": "custom_model_development"}


def all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
