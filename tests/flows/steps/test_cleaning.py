"""No clean-up destroys what a lost record names, or what Spillover did not make."""

import shutil
from pathlib import Path

import pytest

from spillover.core.errors import Damaged
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.flows.steps import audit, cleaning, promoting
from spillover.flows.steps.recalibrating import recalibrate
from spillover.models.registry.mirror import mirror
from spillover.models.registry.paths import artifacts_folder
from spillover.models.registry.tracking import RETRAINS, Tracking
from spillover.models.registry.versions import Registry
from spillover.simulation import write_project
from tests.support import AS_OF, LENDER
from tests.support.damage import stored_files


def live_runs(project):
    return {
        name for name, run in Tracking(project).retrains().items() if run.info.lifecycle_stage == "active"
    }


def test_nothing_acts_on_a_ledger_that_is_missing_empty_or_old(project):
    ledger = project.state / "ledger.db"
    old = ledger.read_bytes()
    recalibrate(project, "1", 0.1, "analyst-1")
    before = Ledger(project).entries(), stored_files(project), live_runs(project)
    commands = [
        cleaning.clean,
        cleaning.tidy,
        audit.status,
        lambda project: mirror(Tracking(project)),
        lambda project: monthly.retrain(project, AS_OF, ["logistic"]),
        lambda project: monthly.refresh(project, AS_OF),
        lambda project: promoting.promote(project, "1", "analyst-1"),
    ]
    for damage in (ledger.unlink, lambda: ledger.write_bytes(b""), lambda: ledger.write_bytes(old)):
        damage()
        for command in commands:
            with pytest.raises(Damaged, match=r"ledger\.db"):
                command(project)
        Ledger(project).restore()
        assert (Ledger(project).entries(), stored_files(project), live_runs(project)) == before


def test_clean_leaves_peoples_own_runs_and_models_in_mlflow(project, tmp_path):
    client, registry = Tracking(project).client, Registry(project)
    (notes := tmp_path / "notes.txt").write_text("mine")
    experiment = client.get_experiment_by_name(RETRAINS).experiment_id
    theirs, model = client.create_run(experiment).info.run_id, client.create_logged_model(experiment)
    shutil.copy(notes, registry.folder(registry.get()))
    client.log_artifacts(theirs, str(registry.folder(registry.get())))
    client.log_model_artifact(model.model_id, str(notes))
    before = set(artifacts_folder(project).rglob("*"))
    assert sum(path.name == notes.name for path in before) == 3
    cleaning.clean(project)
    assert set(artifacts_folder(project).rglob("*")) == before


@pytest.mark.integration
def test_a_first_run_that_failed_is_cleaned_up_and_can_be_repeated(tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    write_project(LENDER, tmp_path)
    project = Project.open(tmp_path)
    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(Ledger, "append", full_disk)
        monthly.retrain(project, AS_OF, ["logistic"])
    assert list(artifacts_folder(project).iterdir())
    cleaning.clean(project)
    assert not list(filter(Path.is_file, stored_files(project)))
    assert monthly.retrain(project, AS_OF, ["logistic"])["champion"] == "1"


def test_clean_keeps_the_book_of_features_that_are_lost(project):
    shutil.rmtree(project.state / "features")
    (manifest,) = (project.state / "book/versions").iterdir()
    before = stored_files(project)
    cleaning.clean(project)
    assert stored_files(project) == before
    manifest.write_text("{")
    cleaning.clean(project)
    assert stored_files(project) == before
