"""Runs as Prefect's API shows them, whether they were recorded without a server or ran under one."""

import subprocess
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import httpx
import psutil
import pytest

from spillover import InputError, Lender
from spillover.flows.runtime import history
from spillover.flows.runtime.environment import prefect_home
from spillover.models.registry.mlflow_database import database
from spillover.models.registry.tracking import MODEL_NAME, Tracking
from tests.support import AS_OF, SPILLOVER, copy_project, spillover
from tests.support.processes import answers, free_port, running, wait_for

KILLED = """
import os, signal, spillover
from spillover.flows.steps import refreshing
refreshing.accept_for_refresh = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
spillover.Lender().refresh("2031-01-01")
"""


@pytest.mark.system
def test_every_run_is_named_and_has_its_tasks_with_or_without_a_server(trained, tmp_path):
    # Prefect takes braces in a name for a template.
    project = copy_project(trained, tmp_path / "Bank é {50%}")
    home, port = prefect_home(project), free_port()
    url = f"http://127.0.0.1:{port}/api"

    assert subprocess.run([sys.executable, "-c", KILLED], cwd=project.root).returncode < 0
    refreshed = spillover("refresh", "--as-of", AS_OF, cwd=project.root)
    with pytest.raises(InputError) as refused:
        Lender(project.root).retrain("1990-01-01")
    month = Lender(project.root).monitor(AS_OF)["month"]

    start = [Path(sys.executable).with_name("prefect"), "server", "start", "--no-ui", "--host", "127.0.0.1"]
    with (
        running(
            [*start, "--port", port], tmp_path / "out", env={"PREFECT_HOME": str(home)}, cwd=home
        ) as server,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):

        def find(kind, **body):
            return client.post(f"{kind}/filter", json=body).raise_for_status().json()

        def tasks(run):
            return find("task_runs", flow_runs={"id": {"any_": [run["id"]]}}, sort="EXPECTED_START_TIME_ASC")

        def outline(run):
            return [(of["name"], of["state_type"]) for of in (run, *tasks(run))]

        wait_for(lambda: answers(f"{url}/health"), server)
        env = {"PREFECT_API_URL": url, "NO_PROXY": "127.0.0.1"}
        spillover("refresh", "--as-of", AS_OF, cwd=project.root, env=env)
        killed, refresh, failed, monitor, served = find("flow_runs", sort="START_TIME_ASC")
        # The server takes in its engine's task runs a moment later.
        wait_for(
            lambda: [of["state_type"] for of in tasks(served)] == ["COMPLETED"] * len(tasks(refresh)), server
        )

        validate = f"validate {', '.join(project.settings.tables.given)}"
        assert outline(killed) == [
            ("Bank é {50%}: refresh as of 2031-01-01", "CRASHED"),
            (validate, "CRASHED"),
        ]
        assert outline(refresh)[:2] == [
            (f"Bank é {{50%}}: refresh as of {AS_OF}", "COMPLETED"),
            (validate, "COMPLETED"),
        ]
        assert outline(served) == outline(refresh)
        assert (served["flow_id"], served["parameters"]) == (refresh["flow_id"], refresh["parameters"])
        assert outline(failed)[0] == ("Bank é {50%}: retrain as of 1990-01-01", "FAILED")
        assert tasks(failed)[-1]["state"]["message"] == f"InputError: {refused.value}"
        assert ("measure version 1", "COMPLETED") in outline(monitor)
        assert [(of["key"], of["flow_run_id"]) for of in find("artifacts")] == [
            (f"monitor-{month}", monitor["id"])
        ]
        # The times are the steps' own, and not those at which the recorder caught up.
        first = tasks(refresh)[0]
        began, ended = (datetime.fromisoformat(first[end]) for end in ("start_time", "end_time"))
        assert first["total_run_time"] == pytest.approx((ended - began).total_seconds(), abs=0.01)
        assert refresh["start_time"] < first["start_time"] < first["end_time"] < refresh["end_time"]
    assert "Warning: Prefect" not in refreshed.stderr


@pytest.mark.integration
def test_a_recorder_that_fails_is_reported_and_stops_no_work(project, capsys):
    (prefect_home(project) / "prefect.db.lock").mkdir(parents=True)
    with history.recorder(project) as recorder, recorder.flow_run("refresh", "a run", {}):
        # More than a pipe holds.
        recorder.table([{"text": "x" * 200_000}], "key", "")
        assert recorder.task_run("add up", sum, [1, 2]) == 3
    assert "Prefect's history lacks this run" in capsys.readouterr().err


@pytest.mark.system
def test_a_killed_retrain_leaves_no_process_and_the_next_fills_mlflow(project, tmp_path):
    database(project).unlink()
    arguments = ["retrain", "--model", "logistic", "--as-of", AS_OF]
    with running([SPILLOVER, *arguments], tmp_path / "out", cwd=project.root) as command:
        wait_for(lambda: "validating" in command.out.read_text(), command)
        helpers = psutil.Process(command.pid).children()
        command.kill()
        wait_for(lambda: not any(map(is_alive, helpers)))
    assert len(helpers) > 1
    assert spillover(*arguments, "--json", cwd=project.root)["version"] == "2"
    assert (
        Tracking(project).client.get_model_version_by_alias(MODEL_NAME, "challenger").tags["version"] == "2"
    )


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
