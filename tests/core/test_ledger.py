"""The ledger notices what it has lost, gets it back, and lets no change overwrite another."""

import shutil
from dataclasses import replace

import pytest

from spillover.core.errors import Damaged
from spillover.core.ledger import Entry, Ledger, State
from spillover.core.project import Project
from tests.support.damage import flip

FAULTS = {
    "missing": lambda file, _: file.unlink(),
    "empty": lambda file, _: file.write_bytes(b""),
    "not a database": lambda file, _: file.write_text("as on a failing disk" * 50),
    "cut short": lambda file, _: file.write_bytes(file.read_bytes()[:5000]),
    "an older backup": lambda file, backup: shutil.copyfile(backup / "ledger.db", file),
    "an older folder over it": lambda file, backup: shutil.copytree(backup, file.parent, dirs_exist_ok=True),
    "another champion": lambda file, _: flip(file, file.read_bytes().index(b'"champion": "3"') + 13),
    "not text": lambda file, _: flip(file, file.read_bytes().index(b'"champion": "3"') + 13, 7),
    "another column": lambda file, _: flip(file, file.read_bytes().index(b"actor TEXT")),
}


def promotion(version):
    return Entry("promote", "approver-1", State(champion=version), {"version": version})


@pytest.fixture
def project(tmp_path):
    """Has three entries, and a backup from when it had one."""
    project = Project(tmp_path)
    (tmp_path / "spillover.toml").write_text('[tables.applications]\npath = "loans.csv"\n')
    Ledger(project).append(promotion("1"))
    shutil.copytree(project.state, tmp_path / "backup")
    Ledger(project).append(promotion("2"), promotion("3"))
    return project


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_ledger_is_never_acted_on_and_is_restored_whole(project, fault):
    running = Ledger(project)
    before = running.entries()
    FAULTS[fault](project.state / "ledger.db", project.root / "backup")
    for ledger in (running, Ledger(project)):
        for use in (ledger.state, ledger.entries, lambda ledger=ledger: ledger.append(promotion("4"))):
            with pytest.raises(Damaged, match=r"ledger\.db .* `spillover repair`"):
                use()
    assert Ledger(project).restore() > 0
    assert running.entries() == before and Ledger(project).restore() == 0
    running.append(promotion("4"))
    assert Ledger(project).state().champion == "4"


def test_copies_that_are_lost_or_damaged_are_written_again(project):
    before, copies = Ledger(project).entries(), sorted((project.state / "audit-trail").glob("*.json"))
    copies[2].unlink()
    flip(copies[0])
    assert Ledger(project).entries() == before
    (project.state / "ledger.db").unlink()
    assert Ledger(project).restore() == 3 and Ledger(project).entries() == before


def test_a_ledger_with_a_gap_is_not_restored(project):
    flip(project.state / "audit-trail" / "000002.json")
    (project.state / "ledger.db").unlink()
    with pytest.raises(Damaged, match=r"000002\.json .* backup"):
        Ledger(project).restore()
    assert not (project.state / "ledger.db").exists()


def test_a_change_that_is_overtaken_is_planned_again(project):
    def plan(state):
        if state.champion == "3":
            Ledger(project).append(promotion("2"))
        return [Entry("refresh", "spillover", replace(state, book="new"))]

    Ledger(project).commit(plan)
    assert [entry.state for entry in Ledger(project).entries()[3:]] == [
        State(champion="2"),
        State("new", champion="2"),
    ]
