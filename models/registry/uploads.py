"""What a remote MLflow holds of a version: its model, and nothing about any one borrower.

Everyone who uses the server can read its artifacts. So the evidence, with its ids, defaults and protected
columns, stays in the project, and so do the training rows that a model keeps.
"""

import filecmp
import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import LifecycleStage, Run
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from spillover.core.files import PARTIAL, atomic, digest
from spillover.core.migrations.format_2 import migrate_model
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.models.base import TRAINING_ROWS
from spillover.models.registry.location import record_origin
from spillover.models.registry.paths import BUNDLE, run_folder

PRIVATE = ("evidence", f"model/{BUNDLE}/{TRAINING_ROWS}")
# On a run: which folder its artifacts were last uploaded from. Release 0.1.0 did not set it.
UPLOADED_FROM = "spillover.uploaded_from"


def upload_tag(project: Project) -> dict[str, str]:
    return {UPLOADED_FROM: digest(project.root)}


def upload_model(project: Project, client: MlflowClient, run_id: str, original: str) -> None:
    """Upload to the run `run_id` the model that the project stores under the ledger's id, `original`."""
    private = shutil.ignore_patterns(TRAINING_ROWS, ".*")
    with TemporaryDirectory(prefix=PARTIAL, dir=project.state) as scratch:
        shared = shutil.copytree(
            run_folder(project, original) / "model", Path(scratch, "model"), ignore=private
        )
        _make_current(project, shared, original)
        client.log_artifacts(run_id, str(shared), "model")


def download(
    project: Project, client: MlflowClient, run_id: str, original: str, part: str, scratch: Path
) -> Path:
    """Download a run's `model` or `evidence` into `scratch`."""
    folder = Path(client.download_artifacts(run_id, part, str(scratch)))
    if part == "model":
        _make_current(project, folder, original)
    return folder


def update_uploads(project: Project, client: MlflowClient, runs: Iterable[tuple[str, Run]]) -> None:
    """Mend what an older release uploaded, or the project before it moved. `runs` come with the ledger's ids."""
    tag = upload_tag(project)[UPLOADED_FROM]
    for original, run in runs:
        if run.data.tags.get(UPLOADED_FROM) == tag:
            continue
        run_id, active = run.info.run_id, run.info.lifecycle_stage == LifecycleStage.ACTIVE
        private = [path for path in PRIVATE if _holds(client, run_id, path)]
        parts = {path.partition("/")[0] for path in private}
        parts |= {"model"} if active and _holds(client, run_id, "model") else set()
        with TemporaryDirectory(prefix=PARTIAL, dir=project.state) as name:
            scratch = Path(name)
            for part in parts:
                download(project, client, run_id, original, part, scratch)
            for path in private:
                _keep(project, scratch, run_folder(project, original), path)
                get_artifact_repository(run.info.artifact_uri, client.tracking_uri).delete_artifacts(path)
                say(f"Moved {path} of the run `{run.info.run_name}` from MLflow into the project.")
            # Only the files that describe the model. Its bundle has not changed.
            for file in filter(Path.is_file, scratch.glob("model/*")):
                client.log_artifact(run_id, str(file), "model")
        if active:
            client.set_tag(run_id, UPLOADED_FROM, tag)


def _make_current(project: Project, model: Path, original: str) -> None:
    migrate_model(model)
    record_origin(project, model, original)


def _holds(client: MlflowClient, run_id: str, path: str) -> bool:
    return any(found.path == path for found in client.list_artifacts(run_id, path.rpartition("/")[0]))


def _keep(project: Project, downloaded: Path, kept: Path, path: str) -> None:
    """See that the project has on disk every byte of `path`, which the server is about to lose."""
    part = path.partition("/")[0]
    with FileLock(project.state / "fetch.lock"):
        if not (kept / part).exists():
            with atomic(kept / part) as draft:
                shutil.copytree(downloaded / part, draft)
    for file in filter(Path.is_file, [downloaded / path, *(downloaded / path).rglob("*")]):
        own = kept / (name := file.relative_to(downloaded))
        if own.exists() and filecmp.cmp(file, own, shallow=False):
            continue
        # Either of two different files may be the damaged one, so both stay.
        with atomic(kept.with_name("from-mlflow") / name if own.exists() else own) as draft:
            shutil.copyfile(file, draft)
