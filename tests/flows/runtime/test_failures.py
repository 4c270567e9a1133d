"""A scheduled run that fails for good, and settings that no longer load."""

from dataclasses import replace
from datetime import timedelta

import pytest

from spillover.core.errors import InputError
from spillover.core.ledger import Entry, Ledger
from spillover.core.project import Project
from spillover.core.services import Tenancy
from spillover.flows.runtime import failures
from tests.support import AS_OF, spillover
from tests.support.webhook import webhook


def settle(folder, text):
    (folder / "spillover.toml").write_text(f'[tables.applications]\npath = "a.csv"\n{text}')
    return Project.open(folder)


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.delenv("SPILLOVER_WEBHOOK", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with webhook() as receiver:
        yield receiver


def test_a_failure_is_posted_until_it_is_taken_and_shown_until_it_is_mended(tmp_path, hook):
    project = settle(tmp_path, f'[monitoring]\nwebhook = "{hook.url}"')
    hook.status = 500
    failures.record(project, "refresh", AS_OF, "F17 owes 50,000.")
    hook.status = 200
    for _ in range(2):
        failures.send(project)
    assert [(body["status"], body["flow"], body["as_of"]) for body in hook.bodies] == [
        ("failed", "refresh", str(AS_OF))
    ] * 2
    assert "F17" not in str(hook.bodies)

    failures.resolve(project, "retrain", AS_OF)
    failures.resolve(project, "refresh", AS_OF - timedelta(days=1))
    assert f"refresh as of {AS_OF} failed. F17" in spillover("status", cwd=tmp_path).stderr
    failures.resolve(project, "refresh", AS_OF)
    assert not list(failures.outstanding(project))


def test_the_worker_posts_a_failure_that_faulty_settings_caused(tmp_path, hook):
    workers = settle(tmp_path, f'[monitoring]\nwebhook = "{hook.url}"')
    assert workers.settings.monitoring.webhook
    failures.record(settle(tmp_path, "[monitoring"), "retrain", AS_OF, "Not TOML.")
    failures.send(workers)
    assert [body["flow"] for body in hook.bodies] == ["retrain"]


def test_a_rollback_works_when_the_settings_do_not(project):
    ledger = Ledger(project)
    (registered,) = ledger.entries("register")
    second = replace(ledger.state(), champion="2")
    ledger.append(
        Entry("register", "a test", second, registered.details | {"version": "2", "key": "other"}),
        Entry("promote", "a test", second, {"version": "2", "previous": "1", "approved": True}),
    )
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write("\n[promotion\n")

    assert "not valid TOML" in spillover("rollback", "--by", "approver-1", cwd=project.root).stderr
    assert spillover("status", "--json", cwd=project.root)["champion"] == "1"
    assert "not valid TOML" in spillover("serve", "--port", "0", cwd=project.root, status=2).stderr


def test_faulty_settings_lend_no_default_and_open_no_other_ledger(tmp_path):
    project = settle(tmp_path, '[service]\npostgres = "postgresql://db/risk"')
    Tenancy.here(project, in_postgres=True).save(project)
    assert "unknown key `service`" in str(project.salvage_settings())
    with pytest.raises(InputError, match="unknown key"):
        _ = project.settings.promotion
    with pytest.raises(InputError, match="are in PostgreSQL"):
        Ledger(project).state()
