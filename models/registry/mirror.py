"""MLflow's model registry, kept as a copy of the ledger's versions."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import mlflow
from mlflow.entities import LifecycleStage
from mlflow.utils.mlflow_tags import MLFLOW_SOURCE_NAME

from spillover.core.ledger import State
from spillover.models.registry import mlflow_server, uploads
from spillover.models.registry.tracking import MODEL_NAME, ORIGINAL, RETRAINS, Tracking, all_pages, metrics_of
from spillover.models.registry.versions import Registry, Version


def mirror(tracking: Tracking, *, drop_abandoned: bool = True) -> None:
    """Bring MLflow's registry up to the ledger.

    Safe to repeat, so it also mends an interrupted run, and fills an MLflow that the project has just moved to.
    `drop_abandoned` deletes the runs that never became a version. It needs the project's lock, or one may be under way.
    """
    with mlflow_server.reported(tracking.project):
        _Mirror(tracking).update(drop_abandoned)
    # Last, so that a server which refuses to delete artifacts still shows the right champion.
    tracking.update_uploads()


class _Mirror:
    def __init__(self, tracking: Tracking) -> None:
        self.tracking, self.client, self.registry = tracking, tracking.client, Registry(tracking.project)

    def update(self, drop_abandoned: bool) -> None:
        state, portfolio = self.registry.ledger.state(), Registry(self.tracking.project, portfolio=True)
        runs = self._tidy_runs(self.registry.all_versions(), drop_abandoned)
        self._update_model(self.tracking.model_name, self.registry, state, runs)
        if portfolio.versions():
            self._update_model(f"{self.tracking.model_name}-portfolio", portfolio, state, runs)

    def _update_model(self, name: str, registry: Registry, state: State, runs: dict[str, str]) -> None:
        roles = {"champion": registry.champion(state), "challenger": registry.challenger(state)}
        numbers = self._register(name, registry.versions(), runs, roles.values())
        aliases = self.client.get_registered_model(name).aliases
        for alias, version in roles.items():
            if version:
                self.client.set_registered_model_alias(name, alias, numbers[version])
            elif alias in aliases:
                self.client.delete_registered_model_alias(name, alias)

    def _tidy_runs(self, versions: list[Version], drop_abandoned: bool) -> dict[str, str]:
        """Gives this MLflow's id for each version's run."""
        wanted, kept = {version.run_id: version.version for version in versions}, {}
        for original, run in self.tracking.retrains().items():
            deleted = run.info.lifecycle_stage == LifecycleStage.DELETED
            if original in wanted:
                kept[wanted[original]] = run.info.run_id
                if deleted:
                    # `mlflow gc` would remove the model's files with it.
                    self.client.restore_run(run.info.run_id)
            elif drop_abandoned and not deleted and run.data.tags.get(MLFLOW_SOURCE_NAME) == MODEL_NAME:
                self.client.delete_run(run.info.run_id)
        return kept

    def _register(
        self, name: str, versions: list[Version], runs: dict[str, str], in_use: Collection[str | None]
    ) -> dict[str, str]:
        """MLflow's number for each version. It differs from ours once someone has added or deleted one there."""
        if not self.client.search_registered_models(f"name = '{name}'"):
            self.client.create_registered_model(name)
        search = partial(self.client.search_model_versions, f"name = '{name}'")
        by_run = {found.run_id: found.version for found in all_pages(search)}
        numbers = {version: by_run[run_id] for version, run_id in runs.items() if run_id in by_run}
        newest = max((version.number for version in versions if version.version in numbers), default=0)
        for version in versions:
            # An old version that was deleted there, and is not in use, would come back as the latest.
            due = version.number > newest or version.version in in_use
            if version.version in numbers or not due:
                continue
            model = self.registry.bundle_folder(version).parents[1]
            require_signature(model)
            run_id = runs.get(version.version) or self._carry_over(version)
            source = (
                f"{self.client.get_run(run_id).info.artifact_uri}/model"
                if self.tracking.remote
                else model.as_uri()
            )
            tags = {key: getattr(version, key) for key in ("version", "model", "as_of", "book")}
            summary = f"At registration: {version.results['gate']['summary']}"
            made = self.client.create_model_version(name, source, run_id, tags, description=summary)
            numbers[version.version] = made.version
        return numbers

    def _carry_over(self, version: Version) -> str:
        """A run for a version that was made while the project used another MLflow."""
        parameters = {"as_of": version.as_of, "selected": version.model, "book": version.book}
        name, metrics = f"version {version.version}", metrics_of(version.results)
        run_id = self.tracking.log_run(RETRAINS, name, parameters, metrics, {"carried_over": "true"})
        if self.tracking.remote:
            uploads.upload_model(self.tracking.project, self.client, run_id, version.run_id)
        # Last, so that a run whose upload was interrupted counts as abandoned.
        self.client.set_tag(run_id, ORIGINAL, version.run_id)
        return run_id


def require_signature(model: Path) -> None:
    if mlflow.models.Model.load(str(model / "MLmodel")).signature is None:
        raise RuntimeError(f"{model} has no signature, so it cannot be registered")
