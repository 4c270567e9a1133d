"""A flipped bit changes no PD. The error names the file, and its remedy works."""

import os
import re
import shutil

import pandas as pd
import pytest

from spillover.core.errors import Damaged
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows import monthly
from spillover.flows.monitoring import monitor
from spillover.flows.steps import cleaning, registering, services
from spillover.flows.steps.recalibrating import recalibrate
from spillover.flows.steps.repairing import repair
from spillover.models.registry.mlflow_database import database
from spillover.models.registry.tracking import MODEL_NAME, Tracking
from spillover.models.registry.versions import Registry
from spillover.models.training.candidates import work_folder
from spillover.serving.decision_log.replay import replay
from tests.support import AS_OF, spillover
from tests.support.damage import flip
from tests.support.late_payments import refresh_with_a_late_payment
from tests.support.scoring import ONLINE_DAY, applications, as_json, in_process, post, scored

FEATURE_FILES = [
    "snapshots/2020-06.parquet",
    "firms/2020-05.parquet",
    "applications/2020-05.parquet",
    "register.npz",
    "generation.json",
]


def current(project):
    return FeatureVersion.open(project, Ledger(project).state().generation)


def file_pds(project):
    return list(scored(project, applications(project).tail(40), project.root.parent, reasons=False)["pd"])


def request(project):
    return as_json(applications(project).tail(40).drop(columns="default_date").assign(date=ONLINE_DAY))


def online_pds(client, project):
    return [score["pd"] for score in post(client, request(project))["scores"]]


def refused(path, remedy):
    return pytest.raises(Damaged, match=f"{re.escape(str(path))} is .*{remedy}")


@pytest.mark.parametrize("command", ["refresh", "repair"])
def test_damaged_features_give_no_pd_until_they_are_rebuilt(project, command):
    before, folder = (file_pds(project), Ledger(project).entries()), current(project).folder
    for path in (folder / name for name in FEATURE_FILES):
        sound = path.read_bytes()
        flip(path)
        with refused(path, f"`spillover {command}`"):
            file_pds(project)
        path.write_bytes(sound)
    for path in [
        *(folder / name for name in FEATURE_FILES),
        *project.state.glob("features/months/*.parquet"),
    ]:
        flip(path, 50)
    (folder / "snapshots/2020-05.parquet").unlink()
    if command == "refresh":
        monthly.refresh(project, AS_OF)
    else:
        assert repair(project) == {"repaired": [f"the features as of {AS_OF}"], "damaged": []}
    assert (file_pds(project), Ledger(project).entries()) == before


def test_repair_brings_back_the_ledger_and_a_replays_features(project):
    refresh_with_a_late_payment(project)
    with in_process(project) as client:
        decision = post(client, request(project)[:1])["scores"][0]["decision_id"]
    lost = current(project).folder
    refresh_with_a_late_payment(project)
    shutil.rmtree(project.state / "features")
    with refused(lost / "generation.json", "`spillover repair`"):
        replay(project, decision)
    (project.state / "ledger.db").unlink()
    assert "the ledger" in repair(project)["repaired"]
    assert replay(project, decision)["matches"] and current(project).online_folder.exists()
    assert repair(project) == {"repaired": [], "damaged": []}


def test_repair_rebuilds_what_other_settings_built_exactly_or_not_at_all(project):
    settings, folder = project.root / "spillover.toml", current(project).folder
    settings.write_text(re.sub(r"horizon_months = \d+", "horizon_months = 5", settings.read_text()))
    project, months = Project.open(project.root), [folder / name for name in FEATURE_FILES[:3]]
    assert project.settings.target.horizon_months != current(project).horizon_months
    before = [path.read_bytes() for path in months]
    for path in months:
        flip(path)
    assert repair(project)["damaged"] == [] and [path.read_bytes() for path in months] == before
    flip(folder / "generation.json")
    (damage,) = repair(project)["damaged"]
    assert "generation.json is damaged" in damage and "restore it from a backup" in damage


def test_a_refresh_goes_past_features_that_it_does_not_rebuild(project):
    before = current(project)
    flip(before.folder / "generation.json")
    refresh_with_a_late_payment(project)
    assert current(project).id != before.id and file_pds(project)


def test_training_never_reads_a_damaged_month(project):
    path = current(project).folder / "snapshots/2019-01.parquet"
    flip(path)
    with refused(path, "`spillover repair`"):
        recalibrate(project, "1", 0.1, "analyst-1")


def test_the_endpoint_refuses_only_the_month_that_is_damaged(project):
    path, (row, *_) = current(project).folder / "snapshots/2019-01.parquet", request(project)
    with in_process(project) as client:
        flip(path)
        refusal = post(client, [row | {"date": "2019-01-15"}], status=503)
        assert refusal["code"] == "damaged_file" and str(path) in refusal["error"]
        post(client, [row])
        repair(project)
        post(client, [row | {"date": "2019-01-15"}])


def test_a_damaged_online_store_gives_the_same_pds_and_is_loaded_again(project, capsys):
    store = current(project).online_folder / "snapshots.rows"
    with in_process(project) as client:
        expected = online_pds(client, project)
    assert "Until then" not in capsys.readouterr().err
    with in_process(project) as client:
        # Under a running server, and as a disk would, which leaves the time of the last change alone.
        before = store.stat()
        for at in range(0, before.st_size, 4096):
            flip(store, at, 6)
        os.utime(store, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert online_pds(client, project) == expected
    assert f"{store} has lost or damaged rows. Run `spillover refresh`" in capsys.readouterr().err
    with in_process(project) as client:
        assert online_pds(client, project) == expected
    assert f"{store} is damaged" in capsys.readouterr().err
    monthly.refresh(project, AS_OF)
    with in_process(project) as client:
        assert online_pds(client, project) == expected
    assert "Until then" not in capsys.readouterr().err


def test_a_damaged_book_is_stored_again_by_a_refresh(project, capsys):
    for path in [*project.state.glob("book/months/*.parquet"), *project.state.glob("book/versions/*")]:
        flip(path, path.stat().st_size - 20)
    (damage,) = repair(project)["damaged"]
    assert "book/versions" in damage and "`spillover refresh`" in damage
    monthly.refresh(project, AS_OF)
    assert repair(project)["damaged"] == [] and "not compared" not in capsys.readouterr().err

    flip(*project.state.glob("book/versions/*"))
    refresh_with_a_late_payment(project)
    assert "not compared" in capsys.readouterr().err
    cleaning.clean(project)
    assert file_pds(project)


def test_a_damaged_fit_of_an_interrupted_run_is_fitted_again(project, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(TypeError):
        patched.setattr(registering, "register", None)
        monthly.retrain(project, AS_OF, ["logistic"])
    (weights,) = work_folder(project).rglob("weights.json")
    sound = weights.read_bytes()
    flip(weights, re.search(rb"\.\d", sound).start() + 1)
    result, registry = monthly.retrain(project, AS_OF, ["logistic"]), Registry(project)
    assert (registry.bundle_folder(registry.get("2")) / weights.name).read_bytes() == sound
    assert pd.read_parquet(result["predictions"])["logistic"].between(0, 1).all()


def test_a_damaged_model_or_evidence_names_its_file_and_the_backup(project):
    registry = Registry(project)
    evidence, bundle = registry.evidence(registry.get()), registry.bundle_folder(registry.get())
    for path, use in (
        (evidence / "reference.json", lambda: monitor(project, AS_OF)),
        (evidence / "predictions.parquet", lambda: recalibrate(project, "1", 0.1, "analyst-1")),
        (bundle / "bundle.json", lambda: file_pds(project)),
    ):
        flip(path)
        with refused(path, "backup"):
            use()
        assert str(path) in repair(project)["damaged"][0]
        flip(path)


def test_mlflows_database_is_refused_when_damaged_and_filled_again_when_moved_away(project):
    database(project).write_text("not a database" * 50)
    with refused(database(project), "move it away"):
        services.check(project, "mlflow")
    database(project).unlink()
    repair(project)
    assert Tracking(project).client.get_model_version_by_alias(MODEL_NAME, "champion").tags["version"] == "1"


@pytest.mark.system
def test_the_commands_name_a_damaged_database_and_repair_it(project):
    (project.state / "prefect").mkdir(exist_ok=True)
    for name, command in (("prefect/prefect.db", "refresh"), ("ledger.db", "clean")):
        (project.state / name).write_text("not a database" * 50)
        assert f"{name} is damaged" in spillover(command, cwd=project.root, status=2).stderr
    assert "Rebuilt the ledger." in spillover("repair", cwd=project.root).stdout
    assert spillover("status", "--json", cwd=project.root)["champion"] == "1"
