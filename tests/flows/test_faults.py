"""After any fault the champion scores the same, nothing half-written shows, and a rerun finishes."""

import gc
import json
import multiprocessing
import os
import resource
import shutil
import signal
import stat
import sys
from datetime import date, timedelta
from pkgutil import resolve_name

import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.features.store import materialise
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows import monthly
from spillover.flows.steps import cleaning, promoting
from spillover.models.registry.tracking import MODEL_NAME, Tracking
from spillover.models.registry.versions import Registry
from spillover.models.training import candidates
from spillover.serving.files import score_file
from tests.support import AS_OF

EARLIER = date(AS_OF.year, AS_OF.month - 1, 1)
NEXT_MONTH = (AS_OF + timedelta(days=31)).replace(day=1)
MODELS = ["logistic", "xgboost"]


def scores(project):
    """The champion's PDs for some applications of the book."""
    asked, out = project.root.parent / "asked.csv", project.root.parent / "scores.csv"
    if not asked.exists():
        pd.read_csv(project.root / "applications.csv").tail(40).to_csv(asked, index=False)
    score_file(project, asked, out, reasons=False)
    return out.read_text()


def visible(project):
    pages = {path.name for path in project.reports.glob("[!.]*")}
    return Ledger(project).entries(), scores(project), pages


def deliver_a_month(project):
    """Every feed repeats its last month, changed enough not to be taken for the same rows sent twice."""
    changes = {
        "applications": {"application_id": lambda new: new["application_id"] + "b", "default_date": None},
        "payments": {},
        "firms": {"revenue": lambda new: new["revenue"].astype(float) + 1},
        "links": {"source_id": lambda new: new["source_id"] + "b", "end_date": None},
    }
    for table, changed in changes.items():
        rows = pd.read_csv(project.root / f"{table}.csv", dtype=str)
        new = rows[rows["date"] >= EARLIER.isoformat()].assign(**changed)
        new["date"] = (pd.to_datetime(new["date"]) + pd.DateOffset(months=1)).dt.strftime("%Y-%m-%d")
        if table == "firms":
            # After every application, since a firm's own statement counts from the day that it arrives.
            new["date"] = str(NEXT_MONTH - timedelta(days=1))
        if "amount" in new:
            new["amount"] = (new["amount"].astype(float) + 1).round(2)
        pd.concat([rows, new]).to_csv(project.root / f"{table}.csv", index=False)


def act(folder, command):
    project = Project.open(folder)
    if command == "retrain":
        return monthly.retrain(project, NEXT_MONTH, MODELS)
    if command == "refresh":
        return monthly.refresh(project, NEXT_MONTH)
    return promoting.promote(project, "2", "the risk committee", "a drill")


def act_until(folder, command, stage):
    """Run in a child, which is killed as soon as `stage` has been called and has returned."""
    owner, _, name = stage.rpartition(".")
    original = getattr(resolve_name(owner), name)

    def then_die(*arguments, **options):
        original(*arguments, **options)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(resolve_name(owner), name, then_die)
    act(folder, command)


def act_on_a_full_disk(folder, command, size):
    # Python would cache truncated bytecode for whatever it imports from here on.
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    act(folder, command)


def without_collecting_the_libraries(function, *arguments):
    """A collection would walk the objects that the child inherited, and so copy all of their memory."""
    gc.freeze()
    function(*arguments)


@pytest.fixture(scope="module")
def child(system_tier):
    """Runs a function of this file in a new process, forked from one that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    heavy = [
        "spillover.features.store.publishing",
        "spillover.features.store.online",
        "spillover.features.store.point_in_time",
        "great_expectations",
        "spillover.models.estimators.blend",
        "spillover.models.registry.tracking",
        "sklearn.linear_model",
    ]
    context.set_forkserver_preload([__name__, *heavy])

    def run(function, *arguments):
        process = context.Process(target=without_collecting_the_libraries, args=(function, *arguments))
        process.start()
        process.join()
        return process.exitcode

    return run


STORING = [
    "spillover.flows.steps.refreshing.accept_book",
    # With a file written, but not yet in its place.
    "spillover.core.files.flush_tree",
    "spillover.data.versions.keep",
    "spillover.features.store.parquet.write",
    "spillover.features.history.same_day_facts.SameDayFacts.save",
    "spillover.flows.steps.refreshing.materialise",
]
PUBLISHING = [
    "spillover.features.store.locations.OnlineLocation.write",
    "spillover.features.store.publishing.publish",
]


def test_retrain_killed_at_every_stage(project, child, monkeypatch):
    deliver_a_month(project)
    before = visible(project)
    training = [
        "spillover.models.bundle.Bundle.save",
        "spillover.flows.steps.retraining.train_candidate",
        "spillover.monitoring.promotion.gate.meet",
    ]
    logging = [
        "spillover.models.registry.tracking.Tracking.log_run",
        "spillover.models.registry.tracking.Tracking.log_model",
        "spillover.flows.steps.registering._store",
    ]
    for stage in [*STORING, *training, PUBLISHING[1], *logging]:
        assert child(act_until, project.root, "retrain", stage) == -signal.SIGKILL, stage
        assert visible(project) == before, stage

    monkeypatch.setattr(materialise, "take_snapshot", None)
    monkeypatch.setattr(candidates, "fit_bundle", None)
    assert act(project.root, "retrain")["version"] == "2"
    client = Tracking(project).client
    assert len(client.search_runs([client.get_experiment_by_name("retrain").experiment_id])) == 2
    assert scores(project) == before[1]


def test_refresh_killed_at_every_stage(project, child):
    deliver_a_month(project)
    before = visible(project)
    for stage in [*STORING[1:], *PUBLISHING]:
        assert child(act_until, project.root, "refresh", stage) == -signal.SIGKILL, stage
        assert visible(project) == before, stage
    assert act(project.root, "refresh")["online_month"] == f"{NEXT_MONTH:%Y-%m}"
    assert scores(project) == before[1]


def test_a_kill_just_after_the_commit_is_mended_by_the_rerun(project, child):
    before = scores(project)
    assert child(act_until, project.root, "retrain", "spillover.core.ledger.Ledger.append") == -signal.SIGKILL
    assert act(project.root, "retrain")["version"] == "2"
    assert (project.reports / "validation-2.html").exists()

    assert (
        child(act_until, project.root, "promote", "spillover.flows.steps.promoting._verified")
        == -signal.SIGKILL
    )
    assert scores(project) == before
    assert child(act_until, project.root, "promote", "spillover.core.ledger.Ledger.append") == -signal.SIGKILL
    entries = Ledger(project).entries()
    act(project.root, "promote")
    assert Ledger(project).entries() == entries
    assert int(Tracking(project).client.get_model_version_by_alias(MODEL_NAME, "champion").version) == 2


def test_a_full_disk_changes_nothing(project, child):
    deliver_a_month(project)
    before = visible(project)
    for size in (1_000, 100_000, 1_000_000):
        assert child(act_on_a_full_disk, project.root, "retrain", size) == 1, size
        assert visible(project) == before, size
    assert act(project.root, "retrain")["version"] == "2"


def test_a_second_run_at_once_is_refused(project):
    before = visible(project)
    with project.lock():
        for command in ("retrain", "refresh", "promote"):
            with pytest.raises(InputError, match="Another run"):
                act(project.root, command)
        assert visible(project) == before


def test_a_truncated_file_stops_the_run(project):
    before, path = visible(project), project.root / "payments.csv"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"payments\.csv"):
        act(project.root, "retrain")
    assert visible(project) == before


def test_a_repeated_month_adds_nothing(project):
    before = visible(project)
    assert monthly.retrain(project, AS_OF, ["blend"])["version"] == "1"
    monthly.refresh(project, AS_OF)
    assert visible(project) == before


def test_a_backfill_leaves_the_online_features(project):
    state, before = Ledger(project).state(), scores(project)
    assert monthly.refresh(project, EARLIER)["backfill"]
    assert monthly.retrain(project, EARLIER, ["logistic"])["version"] == "2"
    assert Ledger(project).state().generation == state.generation
    assert scores(project) == before


def test_a_moved_and_restored_project_works_and_is_private_again(project, tmp_path):
    before = scores(project)
    offline = shutil.make_archive(tmp_path / "backup", "zip", project.root)
    shutil.rmtree(project.root)
    shutil.unpack_archive(offline, tmp_path / "restored here")
    restored = Project.open(tmp_path / "restored here")
    assert scores(restored) == before
    assert act(restored.root, "retrain")["version"] == "2"
    assert not project.root.exists()
    assert stat.S_IMODE(restored.state.stat().st_mode) == 0o700


def test_clean_frees_only_what_nothing_needs(project, child):
    first = FeatureVersion.open(project, Ledger(project).state().generation)
    monthly.refresh(project, EARLIER)
    deliver_a_month(project)
    for day in (10, 20):
        monthly.refresh(project, AS_OF.replace(day=day))
    stage = "spillover.models.registry.tracking.Tracking.log_model"
    assert child(act_until, project.root, "retrain", stage) == -signal.SIGKILL
    monthly.refresh(project, NEXT_MONTH)
    before = visible(project)

    assert cleaning.clean(project)["freed_bytes"] > 1_000_000
    assert visible(project) == before
    assert len(list(first.folder.parent.iterdir())) == 3
    assert not first.online_folder.exists() and all(path.exists() for path in first.paths("snapshots"))
    assert not list(project.state.rglob(".partial*"))
    assert json.loads((Registry(project).evidence(Registry(project).get()) / "settings.json").read_text())
    assert act(project.root, "retrain")["version"] == "2"
