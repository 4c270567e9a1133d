"""How state of an older format is migrated: once, under a lock, and whole after a kill."""

import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from filelock import FileLock

from spillover import InputError, Lender
from spillover.core import migrations
from spillover.core.checksums import is_intact
from spillover.core.errors import Busy
from spillover.core.files import PARTIAL, remove
from spillover.core.ledger import Ledger
from spillover.core.project import STATE_FOLDER, Project
from spillover.flows.steps import promoting, services
from spillover.models.registry.mlflow_database import database, tracking_uri
from spillover.models.registry.tracking import MODEL_NAME, Tracking
from spillover.serving.decision_log.decisions import feature_versions_in_use, log_path
from tests.support import spillover
from tests.support.damage import flip
from tests.upgrade.released import expected, files_of

# MLflow's schema from before it added tables, columns and indexes that the released project has.
OLD_REVISION = "b7e2c1a4d9f3"


def stored_format(folder):
    return int((folder / STATE_FOLDER / "format").read_text())


def killed(function, *arguments, at):
    """Run it in a child that dies at the first audit event for which `at` is true. Says whether it died."""

    def run():
        sys.addaudithook(lambda *event: at(*event) and os.kill(os.getpid(), signal.SIGKILL))
        function(*arguments)

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return bool(child.exitcode)


def nth(number, *names):
    seen = itertools.count()
    return lambda name, _: name in names and next(seen) == number


@pytest.mark.parametrize(
    ("found", "told"), [(migrations.FORMAT + 1, "Upgrade Spillover"), ("", "Restore it from a backup")]
)
def test_a_newer_or_damaged_format_is_refused(tmp_path, found, told):
    (tmp_path / "spillover.toml").touch()
    (Project.open(tmp_path).state / "format").write_text(f"{found}\n")
    with pytest.raises(InputError, match=told):
        Project.open(tmp_path, urgent=True)


def test_processes_that_start_together_migrate_once(first_release, capsys):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Project.open, [first_release] * 4))
    assert capsys.readouterr().err.count("Upgraded") == len(migrations.MIGRATIONS)
    assert stored_format(first_release) == migrations.FORMAT


def test_no_stored_model_asks_a_package_index_for_spillover(first_release):
    models = list(Project.open(first_release).state.glob("mlflow/artifacts/*/artifacts/model"))
    assert len(models) == len(expected(first_release)["scores"])
    for model, name in itertools.product(models, ["requirements.txt", "conda.yaml"]):
        assert "mlflow==" in (text := (model / name).read_text()) and "spillover" not in text


@pytest.mark.system
def test_a_migration_that_is_killed_at_any_file_is_finished_by_the_next(first_release, tmp_path):
    state = first_release / STATE_FOLDER
    # One of each kind shows it as well as all of them, and each file adds many points to die at.
    for pattern in ("mlflow/artifacts/*", "features/generations/*", "features/**/*.parquet", "book/months/*"):
        for path in list(state.glob(pattern))[1:]:
            remove(path)
    before, folder = files_of(state), tmp_path / "killed"
    whole = files_of(Project.open(shutil.copytree(first_release, tmp_path / "whole")).state)
    shutil.copytree(first_release, folder)
    for point in itertools.count(step=3):
        if not killed(Project.open, folder, at=nth(point, "open", "os.rename")):
            break
        after = files_of(Project.open(folder).state)
        assert {name: content for name, content in after.items() if PARTIAL not in name} == whole, point
        for name in after:
            if name not in before:
                (folder / STATE_FOLDER / name).unlink()
            elif after[name] != before[name]:
                (folder / STATE_FOLDER / name).write_bytes(before[name])
    assert point > 20


def test_a_full_disk_stops_a_migration_but_not_an_urgent_command(first_release):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            Project.open(first_release)
        Project.open(first_release, urgent=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert stored_format(first_release) == 1
    assert stored_format(Project.open(first_release).root) == migrations.FORMAT


@pytest.mark.parametrize("lock", ["lock", "migration.lock"])
def test_status_and_rollback_wait_for_no_run_or_migration(first_release, lock):
    then = expected(first_release)["status"]
    with FileLock(first_release / STATE_FOLDER / lock):
        assert spillover("status", "--json", cwd=first_release)["champion"] == then["champion"]
        project = Project.open(first_release, urgent=True)
    assert promoting.rollback(project, "model risk")["champion"] == then["rollback_to"]
    assert stored_format(first_release) == 1


def test_nothing_is_migrated_under_a_run_of_the_older_release(first_release):
    with FileLock(first_release / STATE_FOLDER / "lock"), pytest.raises(Busy):
        Project.open(first_release)
    assert stored_format(first_release) == 1


def revision(project):
    with closing(sqlite3.connect(database(project))) as connection:
        return connection.execute("SELECT version_num FROM alembic_version").fetchone()[0]


@pytest.fixture
def older_mlflow(first_release):
    """MLflow's own migrations, run backwards, give its database the older schema."""
    project, config = Project.open(first_release), Config()
    config.set_main_option("script_location", "mlflow.store:db_migrations")
    config.set_main_option("sqlalchemy.url", tracking_uri(project))
    command.downgrade(config, OLD_REVISION)
    assert revision(project) == OLD_REVISION
    return project


def test_an_older_mlflows_database_is_migrated_before_any_training(older_mlflow):
    then = expected(older_mlflow.root)
    # The retrain stops at its first step, so whatever it has done by then came before the training.
    (older_mlflow.root / "applications.csv").unlink()
    with pytest.raises(InputError, match=r"applications\.csv"):
        Lender(older_mlflow.root).retrain(then["next_as_of"], "logistic")
    assert revision(older_mlflow) != OLD_REVISION
    client = Tracking(older_mlflow).client
    assert len(client.search_model_versions(f"name = '{MODEL_NAME}'")) == len(then["scores"])
    assert (
        client.get_model_version_by_alias(MODEL_NAME, "champion").tags["version"]
        == then["status"]["champion"]
    )


@pytest.mark.system
def test_a_kill_leaves_mlflows_database_as_it_was(older_mlflow):
    path, before = database(older_mlflow), database(older_mlflow).read_bytes()
    drafts = itertools.count()

    def before_writing_back(name, given):
        return name == "sqlite3.connect" and PARTIAL in str(given[0]) and next(drafts) == 1

    assert killed(services.check, older_mlflow, "mlflow", at=before_writing_back)
    assert path.read_bytes() == before
    services.check(older_mlflow, "mlflow")
    assert revision(older_mlflow) != OLD_REVISION


def test_a_newer_mlflows_database_is_refused_before_any_training(first_release):
    project = Project.open(first_release)
    with closing(sqlite3.connect(database(project))) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'from_the_future'")
    with pytest.raises(InputError, match="Upgrade MLflow"):
        services.check(project, "mlflow")


@pytest.mark.parametrize("damage", [Path.unlink, lambda ledger: ledger.write_bytes(b"")])
def test_a_ledger_that_was_lost_before_the_upgrade_stops_it(first_release, damage):
    ledger = first_release / STATE_FOLDER / "ledger.db"
    whole = ledger.read_bytes()
    damage(ledger)
    with pytest.raises(InputError, match=r"ledger\.db .* backup"):
        Project.open(first_release)
    ledger.write_bytes(whole)
    assert (
        Ledger(Project.open(first_release)).state().champion == expected(first_release)["status"]["champion"]
    )


def test_the_older_releases_files_and_decisions_gain_protection(first_release):
    project = Project.open(first_release)
    needed = feature_versions_in_use(project)
    log_path(project).unlink()
    assert needed and feature_versions_in_use(project) == needed
    for pattern in (
        "book/months/*.parquet",
        "features/**/*.parquet",
        "**/register.npz",
        "**/evidence/*.json",
    ):
        flip(path := next(project.state.glob(pattern)))
        assert not is_intact(path)


def test_a_rollback_waits_for_a_run_of_the_older_release(first_release):
    """That release's commit would undo it."""
    with FileLock(first_release / STATE_FOLDER / "lock"), pytest.raises(Busy):
        promoting.rollback(Project.open(first_release, urgent=True), "model risk")
