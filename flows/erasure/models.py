"""A model knows a party only where a column of the lender's own has ids for its categories."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from spillover.core.erased import Erased
from spillover.core.files import PARTIAL
from spillover.core.project import Project
from spillover.models.registry.versions import Registry


def fetch(project: Project) -> None:
    """Bring into the folder all that a remote MLflow holds, so that it is rewritten with the rest."""
    if project.settings.services.mlflow:
        from spillover.models.registry.tracking import Tracking

        Tracking(project).update_uploads()
        registry = Registry(project)
        for version in registry.all_versions():
            registry.bundle_folder(version)


def new_checksums(project: Project, drafts: dict[Path, Path]) -> dict[str, str]:
    """For each bundle that has drafts, the checksum that it will have, by the one that it has."""
    registry, checksums = Registry(project), {}
    for folder in {registry.bundle_folder(version) for version in registry.all_versions()}:
        if changed := [path for path in drafts if path.is_relative_to(folder)]:
            from spillover.models.bundle import folder_checksum

            with TemporaryDirectory(prefix=PARTIAL, dir=project.state) as scratch:
                copy = shutil.copytree(folder, Path(scratch, "bundle"))
                for path in changed:
                    shutil.copyfile(drafts[path], copy / path.relative_to(folder))
                checksums[folder_checksum(folder)] = folder_checksum(copy)
    return checksums


def upload(project: Project) -> None:
    """Replace a remote MLflow's copy of each model that an erasure has changed."""
    now = set(Erased.of(project.state).checksums.values())
    changed = [version for version in Registry(project).all_versions() if version.checksum in now]
    if changed and project.settings.services.mlflow:
        from spillover.models.registry import mlflow_server, uploads
        from spillover.models.registry.tracking import Tracking

        tracking = Tracking(project)
        with mlflow_server.reported(project):
            runs = tracking.retrains()
            for version in changed:
                if run := runs.get(version.run_id):
                    uploads.upload_model(project, tracking.client, run.info.run_id, version.run_id)
