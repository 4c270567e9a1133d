import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from spillover.cli.registry import _describe_shadow
from spillover.core.errors import InputError
from spillover.core.people import author
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.flows.steps import audit, promoting, registering
from spillover.flows.steps.recalibrating import recalibrate
from spillover.lender import Lender
from spillover.models.registry.tracking import MODEL_NAME, Tracking
from spillover.models.registry.versions import Registry
from spillover.monitoring.pages.home import write_home_page
from spillover.monitoring.promotion.contest import contest
from spillover.monitoring.reference import Reference
from spillover.monitoring.validation.rows import stored_rows
from spillover.serving.decision_log.decisions import Decision, DecisionLog, Exchange, read_decisions
from tests.support import AS_OF, copy_project, scoring, spillover
from tests.support.browser import open_page
from tests.support.pages import page_text
from tests.support.processes import eventually


def with_settings(project, text):
    path = project.root / "spillover.toml"
    path.write_text(f"{path.read_text()}\n{text}\n")
    return Project.open(project.root)


def without_column(project, column):
    path = project.root / "spillover.toml"
    text = path.read_text().replace(
        "[tables.applications]\n", f'[tables.applications]\nignore = ["{column}"]\n'
    )
    path.write_text(text)
    return Project.open(project.root)


def fail(*arguments):
    raise OSError("No space left on device")


def roles(project):
    state = Registry(project).ledger.state()
    return state.champion, state.challenger


def aliases(project):
    found = Tracking(project).client.get_registered_model(MODEL_NAME).aliases
    return {alias: str(number) for alias, number in found.items()}


@pytest.fixture(scope="module")
def contested(trained, tmp_path_factory):
    """Version 1 is champion. Version 2 is its twin with another floor, and version 3 has far too high a level."""
    project = copy_project(trained, tmp_path_factory.mktemp("contested") / "project")
    project = with_settings(project, "[rating]\npd_floor = 0.00031")
    recalibrate(project, "1", None, "analyst-1")
    recalibrate(project, "1", 0.3, "analyst-1")
    return project


@pytest.fixture
def rivals(contested, tmp_path):
    return copy_project(contested, tmp_path / "project")


def test_the_first_champion_is_unapproved_until_someone_promotes_it(project):
    assert audit.status(project)["approved_by"] is None
    assert promoting.promote(project, "1", "approver-1")["changed"]
    assert not promoting.promote(project, "1", "approver-1")["changed"]
    assert audit.status(project)["approved_by"] == "approver-1"
    with pytest.raises(InputError, match="No champion came before version 1"):
        promoting.rollback(project, "approver-1")


def test_a_failed_gate_needs_a_reason_and_the_trail_keeps_it(rivals):
    before = audit.trail(rivals)
    for reason in ("", "  "):
        with pytest.raises(InputError, match=r"calibration is significantly worse(?s:.*)--reason"):
            promoting.promote(rivals, "3", "approver-1", reason)
    assert audit.trail(rivals) == before
    assert promoting.promote(rivals, "3", "approver-1", "Board policy")["override"]
    *earlier, last = audit.trail(rivals)
    assert earlier == before
    assert (last["by"], last["what"]) == (
        "approver-1",
        "Version 3 becomes champion, overriding the gate. Reason: Board policy",
    )
    with (
        sqlite3.connect(rivals.state / "ledger.db") as database,
        pytest.raises(sqlite3.Error, match="append-only"),
    ):
        database.execute("DELETE FROM entries")


@pytest.mark.parametrize("name", ["", " ", "spillover", "two\nlines"])
def test_a_change_needs_a_persons_name(contested, name):
    with pytest.raises(InputError, match="--by"):
        promoting.promote(contested, "2", name)


def test_rollbacks_walk_back_and_mlflow_follows(rivals):
    assert not promoting.promote(rivals, "2", "approver-1")["override"]
    assert aliases(rivals) == {"champion": "2", "challenger": "3"}
    promoting.promote(rivals, "3", "approver-1", "Board policy")
    assert [promoting.rollback(rivals, "approver-2")["champion"] for _ in range(2)] == ["2", "1"]
    with pytest.raises(InputError, match="No champion came before"):
        promoting.rollback(rivals, "approver-2")
    assert aliases(rivals) == {"champion": "1"}


def test_a_verdict_against_a_replaced_champion_is_reached_again(rivals):
    promoting.promote(rivals, "2", "approver-1")
    assert [version["gate"]["stale"] for version in audit.status(rivals)["versions"]] == [True, False, True]
    old, new = Registry(rivals).get("3").results["gate"], promoting.preview(rivals, "3")
    assert (old["champion"], new["gate"]["champion"]) == ("1", "2")
    assert new["gate"]["rows"] == old["rows"]
    assert new["gate"]["auc"]["challenger"] == pytest.approx(old["auc"]["challenger"], abs=1e-6)
    assert "Against version 2" in page_text(new["report"])


@pytest.mark.system
def test_the_page_of_a_repeated_gate_works_in_a_browser(rivals):
    promoting.promote(rivals, "2", "approver-1")
    with open_page(promoting.preview(rivals, "3")["report"]) as page:
        assert "Against version 2" in page.inner_text("body")


def test_an_old_pass_does_not_carry_over_to_a_better_champion(project):
    recalibrate(project, "1", 0.3, "analyst-1")
    promoting.promote(project, "2", "approver-1", "Board policy")
    assert recalibrate(project, "1", 0.25, "analyst-1")[0].results["gate"]["passed"]
    promoting.rollback(project, "approver-1")
    with pytest.raises(InputError, match="did not pass the gate"):
        promoting.promote(project, "3", "approver-1")
    text = page_text(project.reports / "validation-3.html")
    assert "Since this report was written Failed against version 1" in text
    assert "GatePassed Against version 2" in text
    assert audit.status(project)["versions"][2]["gate"].items() >= {"passed": False, "stale": False}.items()


def test_a_failed_hosmer_lemeshow_test_is_a_finding(contested):
    assert "The Hosmer-Lemeshow test fails (p < 0.001)" in page_text(contested.reports / "validation-3.html")


def test_a_rejected_version_is_no_challenger_and_needs_a_reason_to_be_promoted(rivals):
    for version, reason, why in [("3", " ", "needs a reason"), ("1", "Poor", "spillover rollback")]:
        with pytest.raises(InputError, match=why):
            promoting.reject(rivals, version, "approver-1", reason)
    promoting.reject(rivals, "challenger", "approver-1", "Too <b>high")
    assert (roles(rivals), aliases(rivals)) == (("1", None), {"champion": "1"})
    assert audit.trail(rivals)[-1]["what"] == "Version 3 is rejected. Reason: Too <b>high"
    assert ": Too <b>high" in page_text(rivals.reports / "validation-3.html")
    with pytest.raises(InputError, match="approver-1 rejected version 3"):
        promoting.promote(rivals, "3", "approver-2")
    promoting.promote(rivals, "3", "approver-2", "Board policy")
    assert audit.status(rivals)["versions"][2]["rejected_by"] is None


def test_nobody_approves_a_version_that_they_had_a_hand_in(rivals, monkeypatch):
    rivals = with_settings(rivals, "[promotion]\nindependent_approval = true")
    monkeypatch.setenv("LOGNAME", "Approver-1")
    recalibrate(rivals, "2", 0.05, author(rivals.settings, None))
    for name in (" ANALYST-1", "approver-1"):
        with pytest.raises(InputError, match="independent_approval"):
            promoting.promote(rivals, "4", name, "No reason is enough")
    with pytest.raises(InputError, match="made by Approver-1"):
        Lender(rivals.root).promote(4, "approver-4", "Nor is another name")
    # No person ran the retrain of version 1.
    assert promoting.promote(rivals, "1", "analyst-1")["changed"]
    assert promoting.promote(rivals, "4", "approver-2", "Reviewed")["changed"]


def test_a_damaged_bundle_is_neither_promoted_nor_returned_to(rivals):
    registry = Registry(rivals)
    promoting.promote(rivals, "2", "approver-1")
    for number in "13":
        (registry.bundle_folder(registry.get(number)) / "bundle.json").write_text("{}")
    with pytest.raises(InputError, match="checksum"):
        promoting.promote(rivals, "3", "approver-1", "Board policy")
    with pytest.raises(InputError, match="checksum"):
        promoting.rollback(rivals, "approver-1")
    assert roles(rivals) == ("2", "3")


def test_recalibration_sets_the_level_scale_and_floor_and_keeps_the_ranking(project):
    project = with_settings(
        project, "[rating]\npd_floor = 0.01\ngrades = { low = 0.03, mid = 0.1, high = 1 }"
    )
    registry = Registry(project)
    version, promoted = recalibrate(project, None, 0.06, "analyst-1")
    old, new = stored_rows(project, registry.get("1")), stored_rows(project, version)
    assert (promoted, roles(project)) == (False, ("1", "2"))
    assert new.loc[new["split"] == "validation", "pd"].mean() == pytest.approx(0.06)
    assert new["pd"].min() == pytest.approx(0.01)
    assert (new["grade"] == pd.cut(new["pd"], [0, 0.03, 0.1, 1], labels=["low", "mid", "high"])).all()
    assert (np.diff(new["pd"].iloc[np.lexsort((new["pd"], old["pd"]))]) > -1e-6).all()
    assert len(Reference.load(registry.evidence(version)).grades) == 3
    assert recalibrate(project, "1", 0.06, "analyst-1")[0].version == "2"
    with pytest.raises(InputError, match="already has this calibration"):
        recalibrate(project, "2", None, "analyst-1")
    with pytest.raises(InputError, match=r"Write 4% as 0\.04"):
        recalibrate(project, "1", 4, "analyst-1")


def test_automatic_promotion_takes_only_a_challenger_that_passes(project):
    project = with_settings(project, "[promotion]\nautomatic = true\n[rating]\npd_floor = 0.00031")
    assert not recalibrate(project, "1", 0.3, "analyst-1")[1]
    assert recalibrate(project, "1", None, "analyst-1")[1]
    assert roles(project) == ("3", None)
    assert audit.status(project)["approved_by"] is None
    assert promoting.rollback(project, "approver-1")["champion"] == "1"


def test_a_backfill_has_no_rows_that_the_champion_did_not_learn_from(project):
    project = with_settings(project, "[promotion]\nautomatic = true")
    features, windows = (
        Registry(project).ledger.state().generation,
        Registry(project).get().results["windows"],
    )
    # As of this day, the last mature month is the champion's last validation month.
    as_of = (pd.Timestamp(windows["test"]["first"]).replace(day=1) + pd.DateOffset(months=12, days=15)).date()
    result = monthly.retrain(project, as_of, ["logistic"], by="analyst-1")
    assert [version["made_by"] for version in audit.status(project)["versions"]] == [[], ["analyst-1"]]
    assert result["gate"]["status"] == "insufficient_data"
    assert (result["gate"]["rows"], result["gate"]["left_out"]) == (0, result["rows"]["test"])
    assert (result["promoted"], Registry(project).ledger.state().generation) == (False, features)


def test_another_horizon_is_not_comparable(project):
    path = project.root / "spillover.toml"
    path.write_text(path.read_text().replace("horizon_months = 12", "horizon_months = 11"))
    result = monthly.retrain(Project.open(project.root), AS_OF, ["logistic"])
    assert (result["gate_passed"], result["gate"]["status"]) == (False, "not_comparable")
    assert "within 12 months" in result["gate"]["summary"]


def test_features_that_the_champion_cannot_read_go_online_with_their_version(project):
    ledger = Registry(project).ledger
    readable, project = ledger.state().generation, without_column(project, "amount")
    for _ in range(2):
        result = monthly.retrain(project, AS_OF, ["logistic"])
        assert (result["gate"]["status"], ledger.state().generation) == ("not_comparable", readable)
    promoting.promote(project, "2", "approver-1", "The column is gone")
    assert ledger.state().generation == Registry(project).get("2").generation != readable
    with pytest.raises(InputError, match="reads `amount` of applications"):
        promoting.rollback(project, "approver-1")
    with pytest.raises(InputError, match="reads `amount` of applications"):
        promoting.promote(project, "1", "approver-1", "No reason is enough")


def test_a_run_shows_nothing_before_its_commit_and_is_mended_after_it(project, monkeypatch):
    def retrain():
        return monthly.retrain(project, AS_OF + timedelta(days=1), ["logistic"])

    before, page = audit.trail(project), project.reports / "validation-2.html"
    for step in ("write_report", "mend"):
        assert audit.trail(project) == before
        with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
            patched.setattr(registering, step, fail)
            retrain()
        assert (page.exists(), aliases(project)) == (False, {"champion": "1"})
    result = retrain()
    assert (result["version"], result["report"], roles(project)) == ("2", str(page), ("1", "2"))
    assert (page.exists(), aliases(project)) == (True, {"champion": "1", "challenger": "2"})
    assert list(pd.read_parquet(result["predictions"])) == ["application_id", "split", "default", "logistic"]


def test_a_rollback_that_mlflow_misses_still_succeeds_and_is_mirrored_later(rivals, monkeypatch):
    promoting.promote(rivals, "2", "approver-1")
    with monkeypatch.context() as patched:
        patched.setattr("spillover.models.registry.mirror.mirror", fail)
        assert promoting.rollback(rivals, "approver-2")["champion"] == "1"
    assert aliases(rivals)["champion"] == "2"
    promoting.promote(rivals, "1", "approver-2")
    assert aliases(rivals)["champion"] == "1"


@pytest.mark.system
def test_the_commands(rivals):
    refused = spillover("promote", "3", "--by", "approver-1", "--project", rivals.root, status=2)
    assert "--reason" in refused.stderr
    assert "Gate passed" in spillover("promote", "2", "--by", "approver-1", "--project", rivals.root).stdout
    assert "failed against 1 (stale)" in spillover("status", "--project", rivals.root).stdout
    assert spillover("rollback", "--by", "approver-2", "--json", "--project", rivals.root)["champion"] == "1"
    spillover("reject", "--by", "approver-3", "--reason", "Too high", "--project", rivals.root)
    entries = spillover("audit", "--json", "--project", rivals.root)["entries"]
    assert [(entry["action"], entry["by"]) for entry in entries[-3:]] == [
        ("promote", "approver-1"),
        ("rollback", "approver-2"),
        ("reject", "approver-3"),
    ]


def test_status_loads_no_heavy_library(contested):
    script = (
        "import sys; from spillover.cli.main import app; app(sys.argv[1:], standalone_mode=False); "
        "assert not {'mlflow', 'pandas', 'torch', 'prefect'} & sys.modules.keys()"
    )
    arguments = [sys.executable, "-c", script, "status", "--json", "--project", contested.root]
    status = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert (status["champion"], status["challenger"]) == ("1", "3")
    assert status["versions"][0].items() >= {"version": "1", "model": "blend", "as_of": str(AS_OF)}.items()


def test_the_gate_shows_what_the_challenger_did_in_shadow_until_its_rejection(rivals):
    assert promoting.preview(rivals, "3")["shadow"] is None
    rows = scoring.applications(rivals).tail(30).drop(columns="default_date").assign(date=scoring.ONLINE_DAY)
    with scoring.in_process(rivals) as client:
        scoring.post(client, scoring.as_json(rows.head(5).assign(amount=1)))
        pds = [score["pd"] for score in scoring.post(client, scoring.as_json(rows))["scores"]]
        eventually(lambda: read_decisions(rivals, AS_OF, date.max)["challenger_pd"].notna().all())
        promoting.reject(rivals, "3", "approver-1", "Too high")
        further = scoring.as_json(rows.head(1).assign(application_id="after the rejection"))

        def is_answered_without_a_shadow():
            scoring.post(client, further)
            return read_decisions(rivals, AS_OF, date.max)["challenger_version"].isna().any()

        shadow = promoting.preview(rivals, "3")["shadow"]
        eventually(is_answered_without_a_shadow)
    assert contest(rivals, Registry(rivals).get("3")).shadow["mean_pd"]["challenger"] > np.mean(pds)
    assert (shadow["scored"], shadow["unscored"], shadow["now_accepted"]) == (30, 0, 0)
    assert shadow["mean_pd"]["champion"] == pytest.approx(np.mean(pds))
    assert shadow["mean_pd"]["challenger"] > np.mean(pds) and shadow["now_declined"] > 0
    assert promoting.preview(rivals, "2")["shadow"] is None


def test_the_gate_warns_of_requests_that_the_challenger_could_not_score(rivals):
    who = "A1", "F1", AS_OF.isoformat()
    decision = Decision("1", "2022-01-01T00:00:00Z", *who, "1", "", "", 0.1, "E", "3", {}, [], [], b"")
    with closing(DecisionLog(rivals)) as log:
        log.append(Exchange(b"", b""), [decision])
        log.append_shadows([(1, None, "No column `amount`.")])
    (line,) = _describe_shadow(promoting.preview(rivals, "3")["shadow"])
    assert "could not score 1 " in line and line.endswith("No column `amount`.")


def test_the_home_page_follows_the_champion(rivals):
    home = write_home_page(rivals)
    assert "approved by approver-1" not in home.read_text()
    promoting.promote(rivals, "2", "approver-1")
    assert "approved by approver-1" in home.read_text()
