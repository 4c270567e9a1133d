"""MLflow: runs, artifacts and the model registry, which mirrors the ledger."""

import shutil
import sqlite3
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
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

from book.errors import InputError
from book.files import PARTIAL, atomic
from book.project import Project
from book.services import Tenancy
from models import mlflow_server
from models.bundle import Bundle, folder_checksum
from models.libraries import library_versions
from models.registry import BUNDLE, Registry, Version, artifacts_folder

MODEL_NAME = "spillover"
RETRAINS = "retrain"
# On a run that stands in for one made in another MLflow: the id that the ledger has.
ORIGINAL = "spillover.original_run"
# On an experiment: the name that it was given, since people can rename it.
FIRST_NAME = "spillover.experiment"
PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def database(project: Project) -> Path:
    return project.state / "mlflow" / "mlflow.db"


def tracking_uri(project: Project) -> str:
    return _uri(database(project))


Method = TypeVar("Method", bound=Callable[..., Any])


def _reported(method: Method) -> Method:
    @wraps(method)
    def call(self: "Tracking", *given: Any) -> Any:
        with mlflow_server.reported(self.project):
            return method(self, *given)

    return cast(Method, call)


class Tracking:
    def __init__(self, project: Project) -> None:
        self.project, self.registry = project, Registry(project)
        self.remote = bool(project.settings.services.mlflow)
        self.model_name = Tenancy.of(project).name if self.remote else MODEL_NAME
        # A server chooses where its artifacts go.
        self.location = "" if self.remote else artifacts_folder(project).as_uri()
        if self.remote:
            address = mlflow_server.address(project)
            self.client = mlflow.MlflowClient(address, address)
            self._experiment(RETRAINS)
            return
        if not database(project).exists():
            # MLflow cannot finish a schema whose creation was interrupted.
            with atomic(database(project)) as draft:
                mlflow.MlflowClient(_uri(draft)).create_experiment(RETRAINS, self.location, _tags(RETRAINS))
        self._follow_move()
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
        tags = tags | {MLFLOW_SOURCE_NAME: MODEL_NAME}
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
    def log_model(self, run_id: str, bundle: Bundle) -> None:
        """Store the bundle as a pyfunc model that holds no pickle and no code."""
        with TemporaryDirectory(prefix=PARTIAL, dir=self.project.state) as scratch, warnings.catch_warnings():
            # An example would be a borrower's row, in files that a shared server shows to everyone.
            warnings.filterwarnings("ignore", ".*input example was not provided")
            bundle.save(Path(scratch, "bundle"))
            mlflow.pyfunc.save_model(
                str(Path(scratch, "model")),
                loader_module="models.pyfunc",
                data_path=str(Path(scratch, "bundle")),
                signature=signature(bundle),
                pip_requirements=[f"spillover=={library_versions()['spillover']}"],
            )
            self._log_part(run_id, Path(scratch, "model"), "model")

    @_reported
    def log_evidence(self, run_id: str, evidence: Path) -> None:
        self._log_part(run_id, evidence, "evidence")

    @_reported
    def fetch(self, version: Version, part: str) -> None:
        """Download its `model` or `evidence` into the project's folder, if the server has it."""
        folder = self.registry.folder(version) / part
        # Replicas that share the folder miss a bundle at the same moment.
        with FileLock(self.project.state / "fetch.lock"):
            run = None if folder.exists() else self._runs().get(version.run_id)
            if not run or not self.client.list_artifacts(run.info.run_id, part):
                return
            with TemporaryDirectory(prefix=PARTIAL, dir=self.project.state) as scratch:
                fetched = Path(self.client.download_artifacts(run.info.run_id, part, scratch))
                if part == "model" and folder_checksum(fetched / BUNDLE) != version.checksum:
                    raise InputError(
                        f"MLflow's files of version {version.version} do not match their checksum. "
                        "Restore them from a backup, or use another version."
                    )
                with atomic(folder) as draft:
                    fetched.rename(draft)

    @_reported
    def mirror(self) -> None:
        """Bring MLflow's registry up to the ledger.

        Safe to repeat, so it also mends an interrupted run, and fills an MLflow that the project has just moved to.
        """
        versions, state = self.registry.versions(), self.registry.ledger.state()
        name, numbers = self.model_name, self._register(versions, self._tidy_runs(versions))
        aliases = self.client.get_registered_model(name).aliases
        for alias, version in {"champion": state.champion, "challenger": state.challenger}.items():
            if version:
                self.client.set_registered_model_alias(name, alias, numbers[version])
            elif alias in aliases:
                self.client.delete_registered_model_alias(name, alias)

    def _tidy_runs(self, versions: list[Version]) -> dict[str, str]:
        """Delete the runs that never became a version. Gives this MLflow's id for the others, by version."""
        wanted, kept = {version.run_id: version.version for version in versions}, {}
        for original, run in self._runs().items():
            deleted = run.info.lifecycle_stage == LifecycleStage.DELETED
            if original in wanted:
                kept[wanted[original]] = run.info.run_id
                if deleted:
                    # `mlflow gc` would remove the model's files with it.
                    self.client.restore_run(run.info.run_id)
            elif not deleted and run.data.tags.get(MLFLOW_SOURCE_NAME) == MODEL_NAME:
                self.client.delete_run(run.info.run_id)
        return kept

    def _register(self, versions: list[Version], runs: dict[str, str]) -> dict[str, str]:
        """MLflow's number for each version. It differs from ours once someone has added or deleted one there."""
        name, state = self.model_name, self.registry.ledger.state()
        if not self.client.search_registered_models(f"name = '{name}'"):
            self.client.create_registered_model(name)
        search = partial(self.client.search_model_versions, f"name = '{name}'")
        by_run = {found.run_id: found.version for found in _pages(search)}
        numbers = {version: by_run[run_id] for version, run_id in runs.items() if run_id in by_run}
        newest = max(map(int, numbers), default=0)
        for version in versions:
            # An old version that was deleted there, and is not in use, would come back as the latest.
            due = int(version.version) > newest or version.version in (state.champion, state.challenger)
            if version.version in numbers or not due:
                continue
            model = self.registry.bundle_folder(version).parents[1]
            require_signature(model)
            run_id = runs.get(version.version) or self._carry_over(version)
            source = (
                f"{self.client.get_run(run_id).info.artifact_uri}/model" if self.remote else model.as_uri()
            )
            tags = {key: getattr(version, key) for key in ("version", "model", "as_of", "book")}
            summary = f"At registration: {version.results['gate']['summary']}"
            made = self.client.create_model_version(name, source, run_id, tags, description=summary)
            numbers[version.version] = made.version
        return numbers

    @_reported
    def _experiment(self, kind: str) -> str:
        name = f"{self.model_name}/{kind}" if self.remote else kind
        renamed = partial(self.client.search_experiments, ViewType.ALL, 1, f"tags.`{FIRST_NAME}` = '{name}'")
        found = self.client.get_experiment_by_name(name) or next(_pages(renamed), None)
        if not found:
            return self.client.create_experiment(name, self.location or None, _tags(name))
        # A deleted experiment keeps its name, and takes no runs.
        if found.lifecycle_stage == LifecycleStage.DELETED:
            self.client.restore_experiment(found.experiment_id)
        return found.experiment_id

    def _runs(self) -> dict[str, Run]:
        """Each retrain, deleted or not, by the id that the ledger would have."""
        search = partial(self.client.search_runs, [self._experiment(RETRAINS)], run_view_type=ViewType.ALL)
        return {run.data.tags.get(ORIGINAL, run.info.run_id): run for run in _pages(search)}

    def _log_part(self, run_id: str, folder: Path, part: str) -> None:
        self.client.log_artifacts(run_id, str(folder), part)
        if self.remote:
            with atomic(artifacts_folder(self.project) / run_id / "artifacts" / part) as draft:
                shutil.copytree(folder, draft)

    def _carry_over(self, version: Version) -> str:
        """A run for a version that was made while the project used another MLflow."""
        parameters = {"as_of": version.as_of, "selected": version.model, "book": version.book}
        name, metrics = f"version {version.version}", metrics_of(version.results)
        run_id = self.log_run(RETRAINS, name, parameters, metrics, {"carried_over": "true"})
        if self.remote:
            self.client.log_artifacts(run_id, str(self.registry.folder(version)))
        # Last, so that a run whose upload was interrupted counts as abandoned.
        self.client.set_tag(run_id, ORIGINAL, version.run_id)
        return run_id

    def _follow_move(self) -> None:
        """MLflow records absolute paths and has no call to change them. A copy would use the original's."""
        with closing(sqlite3.connect(database(self.project), timeout=30)) as connection, connection:
            # Experiment 0 is MLflow's own, and 1 was made with the database.
            query = "SELECT artifact_location FROM experiments WHERE experiment_id = 1"
            (old,) = connection.execute(query).fetchone() or [self.location]
            for table, columns in PATH_COLUMNS.items() if old != self.location else ():
                for column in columns:
                    connection.execute(
                        f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [old, self.location]
                    )


def metrics_of(results: dict[str, Any]) -> dict[str, float]:
    """From `Version.results`."""
    return {"gate.passed": float(results["gate"]["passed"])} | {
        f"{name}.{figure}": value
        for name, figures in results["models"].items()
        for figure, value in figures.items()
        if value is not None
    }


def signature(bundle: Bundle) -> ModelSignature:
    """Declared, not inferred: text for categories, and doubles for numbers so that a count may be null."""
    kinds = {"number": "double", "category": "string"}
    features = bundle.schema.of("applications").features
    # MLflow drops any column that is not named here: the id that finds declared links, or a firm's newer figure.
    optional = dict.fromkeys(("application_id", "firm_id", "date"), "string")
    for kind, columns in (("number", bundle.layout.numbers), ("category", bundle.layout.categories)):
        optional |= {column.name: kinds[kind] for column in columns if column.table == "firms"}
    inputs = [ColSpec(kind, name, required=False) for name, kind in optional.items()]
    inputs += [ColSpec(kinds[kind], name) for name, kind in features.items()]
    return ModelSignature(Schema(inputs), Schema([ColSpec("double", "pd")]))


def require_signature(model: Path) -> None:
    if mlflow.models.Model.load(str(model / "MLmodel")).signature is None:
        raise RuntimeError(f"{model} has no signature, so it cannot be registered")


def _tags(experiment: str) -> dict[str, str]:
    # The kind has MLflow's pages show runs and models, and not language models' traces.
    return {FIRST_NAME: experiment, "mlflow.experimentKind": "custom_model_development"}


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


def _uri(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()
