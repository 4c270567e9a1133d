"""Today's code on the projects that releases wrote. A change to anything stored must keep these passing."""

import html
import json
import re
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from spillover import InputError, Lender
from spillover.core.project import Project
from spillover.flows.steps import audit, cleaning, promoting, recalibrating
from spillover.models.registry.tracking import MODEL_NAME, Tracking
from spillover.models.registry.versions import Registry
from spillover.monitoring.validation.rows import export
from spillover.serving.decision_log.decisions import read_decisions
from spillover.serving.decision_log.replay import replay
from tests.support.scoring import in_process
from tests.support.workbench import client
from tests.upgrade.released import expected

# Another processor moves the last digits of a PD.
ROUNDING = {"rtol": 4e-5, "atol": 0}


def assert_scores_as_it_did(folder, version, reasons=True):
    then = pd.DataFrame(expected(folder)["scores"][version])
    now = Lender(folder).score(folder / "to-score.csv", version, reasons, analyst=reasons)
    np.testing.assert_allclose(now["pd"], then["pd"], err_msg=f"version {version}", **ROUNDING)
    words = ["application_id", "grade"]
    # The causes are the same. Their words have gained values, and the parties' names.
    for name in then.filter(like="reason_") if reasons else ():
        for old, new in zip(then[name].fillna(""), now[name].fillna(""), strict=True):
            assert new.startswith(old) if old.endswith("than usual") else bool(old) == bool(new), version
    assert now[words].fillna("").to_dict("records") == then[words].fillna("").to_dict("records"), version
    # A later release may warn of more, but not of less.
    for old, new in zip(then["warnings"].fillna(""), now["warnings"].fillna(""), strict=True):
        assert set(old.split(";")) - {""} <= set(new.split(";")), version


def assert_every_decision_replays(project, whole_requests=False):
    """With `whole_requests`, only the last decision of each."""
    for exchange in expected(project.root)["decisions"]:
        for score in exchange["answer"]["scores"][-1 if whole_requests else 0 :]:
            found = replay(project, score["decision_id"])
            assert (found["differences"], found["logged"]["pd"]) == ([], score["pd"])


def test_every_version_scores_as_it_did(released):
    for version in expected(released)["scores"]:
        assert_scores_as_it_did(released, version)


def test_the_models_screen_shows_every_version(released):
    screens = client(Project.open(released))
    for version in expected(released)["scores"]:
        assert f"Gate of version {version}" in screens.get("/models", params={"version": version}).text


def test_a_version_without_a_curve_gives_only_its_own_horizon(released):
    lender, path = Lender(released), released / "to-score.csv"
    scores = lender.score(path, reasons=False, horizons=6)
    assert (scores["pd_6m"] == scores["pd"]).all()
    with pytest.raises(InputError, match="no PD curve, so its only horizon is 6 months"):
        lender.score(path, horizons=[6, 24])


def test_the_audit_trail_and_the_versions_are_whole(released):
    project, then = Project.open(released), expected(released)
    for old, new in zip(then["audit"]["entries"], audit.trail(project), strict=True):
        assert new.items() >= {key: old[key] for key in old.keys() - {"what"}}.items()
    status = audit.status(project)
    for key in ("champion", "challenger", "approved_by", "rollback_to", "online_month"):
        assert status[key] == then["status"][key]
    for old, new in zip(then["status"]["versions"], status["versions"], strict=True):
        assert all(new[key] == old[key] for key in ("version", "model", "test_auc", "approved_by"))
    assert all(path.stat().st_size for path in export(project, Registry(project).get(), released).values())


def test_every_decision_replays_and_keeps_its_shadow_score(released, capsys):
    project = Project.open(released)
    assert_every_decision_replays(project)
    # The first decisions were made on older features, which no refresh would load.
    capsys.readouterr()
    replay(project, expected(released)["decisions"][0]["answer"]["scores"][0]["decision_id"])
    assert "spillover refresh" not in capsys.readouterr().err
    logged = read_decisions(project, date(1900, 1, 1), date.max)
    assert len(logged) == sum(len(sent["answer"]["scores"]) for sent in expected(released)["decisions"])
    assert logged["challenger_pd"].notna().all()


def test_the_endpoint_repeats_old_answers_and_gives_the_same_pds_anew(released):
    exchanges = expected(released)["decisions"]
    with in_process(Project.open(released)) as client:
        for sent in exchanges:
            again = client.post("/score", content=sent["body"], headers={"Idempotency-Key": sent["key"]})
            assert again.json() == sent["answer"]
        anew = client.post("/score", content=exchanges[-1]["body"]).json()
    then, now = ([score["pd"] for score in answer["scores"]] for answer in (exchanges[-1]["answer"], anew))
    np.testing.assert_allclose(now, then, **ROUNDING)


def test_mlflow_loads_every_version(released):
    client = Tracking(Project.open(released)).client
    rows = pd.read_csv(released / "to-score.csv")
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("number"), float))
    for version, scores in expected(released)["scores"].items():
        model = mlflow.pyfunc.load_model(client.get_model_version(MODEL_NAME, version).source)
        then = pd.DataFrame(scores)["pd"]
        np.testing.assert_allclose(model.predict(rows)["pd"], then, **ROUNDING)


def test_the_drift_screen_opens_a_month_that_the_release_stored(released):
    web, month = client(Project.open(released)), expected(released)["monitored"]["month"]
    cells = re.findall(r'href="(/drift/column[^"]+)"', web.get("/drift").text)
    assert len(cells) > 10 and all(month in cell for cell in cells)
    assert "An earlier release stored this month" in web.get(html.unescape(cells[-1])).text


def test_the_next_month_goes_on_from_there(released):
    lender, project, then = Lender(released), Project.open(released), expected(released)
    as_of, champion, versions = then["next_as_of"], then["status"]["champion"], list(then["scores"])

    lender.refresh(as_of)
    assert lender.status()["online_month"] > then["status"]["online_month"]
    monitored = lender.monitor(as_of)
    assert (monitored["version"], monitored["month"] > then["monitored"]["month"]) == (champion, True)
    assert f"monitor-{then['monitored']['month']}.html" in (project.reports / "index.html").read_text()
    assert "of the training window" in Path(monitored["evidently_report"]).read_text()

    retrained = lender.retrain(as_of, "logistic")
    assert (retrained["version"], retrained["gate"]["champion"]) == (str(len(versions) + 1), champion)
    lender.promote(retrained["version"], "model risk", "a drill")
    registered = Tracking(project).client.get_model_version_by_alias(MODEL_NAME, "champion")
    assert registered.tags["version"] == retrained["version"]
    assert promoting.rollback(project, "model risk")["champion"] == champion
    recalibrated, _ = recalibrating.recalibrate(project, "1", 0.05, "model risk")
    assert recalibrated.results["recalibrated"]["version"] == "1"

    cleaning.clean(project)
    assert_every_decision_replays(project, whole_requests=True)
    for version in versions:
        assert_scores_as_it_did(released, version, reasons=False)


@pytest.mark.parametrize(
    ("change", "differences"), [(1 + 2e-6, []), (1.001, ["pd"])], ids=["rounding", "a real difference"]
)
def test_replay_allows_for_another_processors_rounding_and_no_more(first_release, change, differences):
    project = Project.open(first_release)
    score = expected(first_release)["decisions"][-2]["answer"]["scores"][0]
    noisy = [reason | {"impact": reason["impact"] + 1e-4} for reason in score["reasons"]]
    with closing(sqlite3.connect(project.state / "decisions.db")) as log, log:
        log.execute("DROP TRIGGER no_update_of_decisions")
        query = "UPDATE decisions SET pd = pd * ?, reasons = ? WHERE decision_id = ?"
        log.execute(query, [change, json.dumps(noisy), score["decision_id"]])
    assert replay(project, score["decision_id"])["differences"] == differences
