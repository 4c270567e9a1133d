"""A rollback waits for no run, and the run's commit respects it."""

from datetime import timedelta
from pkgutil import resolve_name

import pytest

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.flows.steps import audit, promoting
from spillover.flows.steps.recalibrating import recalibrate
from spillover.models.registry.tracking import MODEL_NAME, Tracking
from tests.support import AS_OF, copy_project
from tests.support.late_payments import refresh_with_a_late_payment

LATER = AS_OF + timedelta(days=1)


@pytest.fixture(scope="module")
def promoted(trained, tmp_path_factory):
    """Version 2 has replaced version 1. Any challenger passes the gate, and is promoted at once."""
    project = copy_project(trained, tmp_path_factory.mktemp("promoted") / "project")
    recalibrate(project, "1", 0.3, "analyst-1")
    promoting.promote(project, "2", "analyst-1", "a drill")
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write("\n[promotion]\nautomatic = true\nauc_margin = 0.5\nfewest_defaults = 2\n")
    return project


@pytest.fixture
def project(promoted, tmp_path):
    return copy_project(promoted, tmp_path / "project")


def interrupt(monkeypatch, stage, action):
    """Run `action` once, when the function `stage` first returns."""
    original, due = resolve_name(stage), [action]

    def interrupted(*arguments, **options):
        result = original(*arguments, **options)
        if due:
            due.pop()()
        return result

    monkeypatch.setattr(stage, interrupted)


def roll_back(project):
    return lambda: promoting.rollback(Project.open(project.root), "approver-1")


def test_without_a_rollback_the_retrain_is_promoted(project):
    assert monthly.retrain(project, LATER, ["logistic"])["champion"] == "3"


@pytest.mark.parametrize(
    ("stage", "stale"),
    [
        ("spillover.flows.steps.retraining.train_candidate", False),
        ("spillover.models.registry.tracking.Tracking.log_run", True),
        # The run has decided to promote by now, and has only to commit.
        ("spillover.flows.steps.registering._entries", True),
    ],
)
def test_a_retrain_leaves_a_rollback_in_force(project, monkeypatch, stage, stale):
    interrupt(monkeypatch, stage, roll_back(project))
    result = monthly.retrain(project, LATER, ["logistic"])
    status = audit.status(project)
    assert result["gate_passed"] and not result["promoted"]
    assert (status["champion"], status["challenger"]) == ("1", "3")
    assert status["versions"][-1]["gate"]["stale"] == stale
    assert promoting.preview(project, "3")["gate"]["champion"] == "1"
    aliases = Tracking(project).client.get_registered_model(MODEL_NAME).aliases
    assert {alias: str(number) for alias, number in aliases.items()} == {"champion": "1", "challenger": "3"}


def test_a_refresh_leaves_a_rollback_in_force(project, monkeypatch):
    before = Ledger(project).state()
    interrupt(monkeypatch, "spillover.features.store.publishing.publish", roll_back(project))
    refresh_with_a_late_payment(project)
    after = Ledger(project).state()
    assert after.champion == "1" and after.generation != before.generation


def test_a_rollback_that_another_overtakes_goes_no_further(project, monkeypatch):
    interrupt(monkeypatch, "spillover.flows.steps.promoting._verified", roll_back(project))
    with pytest.raises(InputError, match="changed meanwhile"):
        promoting.rollback(project, "analyst-1")
    assert len(Ledger(project).entries("rollback")) == 1


def test_an_approval_does_not_undo_a_rollback(project, monkeypatch):
    interrupt(monkeypatch, "spillover.flows.steps.promoting._verified", roll_back(project))
    with pytest.raises(InputError, match="changed meanwhile"):
        promoting.promote(project, "2", "Cleo")
    assert Ledger(project).state().champion == "1"
