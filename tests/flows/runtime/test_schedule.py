"""`schedule`, with real Prefect servers and process workers."""

import os
import re
import signal
import socket
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.features.store.feature_version import shared_folder
from spillover.flows.runtime import failures
from spillover.flows.steps import audit
from tests.support import AS_OF, SPILLOVER, copy_project, spillover
from tests.support.processes import answers, ask_prefect, free_ports, running, wait_for
from tests.support.webhook import webhook

LOGIN = "someone:only-for-this-test"
QUICK = {"PREFECT_WORKER_QUERY_SECONDS": "1", "NO_PROXY": "127.0.0.1"}


def configure(project, settings):
    path = project.root / "spillover.toml"
    path.write_text(path.read_text().partition("\n[schedule]")[0] + f"\n[schedule]\n{settings}\n")
    return Project.open(project.root)


def bare_project(folder, settings=""):
    folder.mkdir(parents=True)
    (folder / "spillover.toml").write_text('[tables.applications]\npath = "loans.csv"\n')
    return configure(Project.open(folder), settings)


def children(process):
    return [child.pid for child in psutil.Process(process.pid).children()]


class Server:
    def __init__(self, client):
        self.client = client
        self.env = QUICK | {"PREFECT_API_URL": str(client.base_url), "PREFECT_API_AUTH_STRING": LOGIN}

    def post(self, path, **body):
        return ask_prefect(self.client, "POST", path, body)

    def get(self, path):
        return ask_prefect(self.client, "GET", path)

    def deploy(self, project):
        return spillover("schedule", "--json", cwd=project.root, env=self.env)

    def backfill(self, deployed, job, due):
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": due.isoformat()}}
        return self.post(f"deployments/{deployed['deployments'][job]['id']}/create_flow_run", state=state)[
            "id"
        ]

    def state(self, run):
        return self.get(f"flow_runs/{run}")["state"]

    def outcome(self, run):
        # Not CRASHED, which a run is between its death and the worker's next look.
        wait_for(lambda: self.state(run)["type"] in ("COMPLETED", "FAILED"))
        return self.state(run)

    def attempts(self, run):
        return self.post("flow_runs/filter", flow_runs={"parent_flow_run_id": {"any_": [run]}})


@pytest.fixture(scope="module")
def server(tmp_path_factory, system_tier):
    """A Prefect server, as a user would start their own."""
    home, (port,) = tmp_path_factory.mktemp("prefect"), free_ports(1)
    command = [Path(sys.executable).with_name("prefect"), "server", "start", "--no-ui"]
    env = {"PREFECT_HOME": str(home), "PREFECT_SERVER_API_AUTH_STRING": LOGIN}
    url = f"http://127.0.0.1:{port}/api"
    with (
        running(
            [*command, "--host", "127.0.0.1", "--port", port], home / "out", env=env, cwd=home
        ) as process,
        httpx.Client(base_url=url, auth=tuple(LOGIN.split(":")), timeout=120, trust_env=False) as client,
    ):
        wait_for(lambda: answers(f"{url}/health"), process)
        yield Server(client)


@contextmanager
def worker(project, *options, env=QUICK):
    """Gives the process, and a function that reads what it has printed."""
    out = project.root.parent / "worker.out"
    with running([SPILLOVER, "schedule", "--run", *options], out, env=env, cwd=project.root) as process:
        wait_for(lambda: "Waiting for runs" in out.read_text(), process)
        yield process, out.read_text


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ('retrain = "monthly"', "schedule.retrain: Give cron's five fields"),
        ('retrain = "0 0 4 2 * *"', "five fields"),
        ("refresh = true", "or false for never"),
        ('monitor = "0 3 31 2 *"', "Bad day-of-month"),
        ('timezone = "Paris"', "such as .Europe/Paris"),
    ],
)
def test_a_faulty_schedule_is_named(tmp_path, settings, told):
    with pytest.raises(InputError, match=told):
        _ = bare_project(tmp_path / "p", settings).settings


def test_a_worker_that_would_have_no_work_is_refused(tmp_path):
    project = bare_project(tmp_path / "p")
    done = spillover("schedule", "--run", "--queue", "gpu", cwd=project.root, status=2)
    assert "gpu = true" in done.stderr


def test_deploying_again_updates_and_a_copy_stays_apart(server, tmp_path):
    project = bare_project(tmp_path / "a" / "Bank é 50%", "gpu = true")
    first = server.deploy(project)
    ids = {job: found["id"] for job, found in first["deployments"].items()}
    stored = {job: server.get(f"deployments/{found}") for job, found in ids.items()}
    assert {
        job: (of["schedules"][0]["schedule"]["cron"], of["work_queue_name"]) for job, of in stored.items()
    } == {
        "refresh": ("0 2 * * *", "default"),
        "monitor": ("0 3 2 * *", "default"),
        "retrain": ("0 4 2 * *", "gpu"),
        "rate": ("0 5 2 * *", "default"),
    }
    assert stored["retrain"]["job_variables"]["env"]["DO_NOT_TRACK"] == "1"

    server.post(f"deployments/{ids['retrain']}/pause_deployment")
    second = server.deploy(configure(project, 'refresh = "30 5 * * 1-5"\nmonitor = false'))
    other = server.deploy(copy_project(project, tmp_path / "b" / project.root.name))

    assert other["work_pool"] != second["work_pool"] == first["work_pool"]
    in_pool = server.post("deployments/filter", work_pools={"name": {"any_": [first["work_pool"]]}})
    assert {of["id"]: [one["schedule"]["cron"] for one in of["schedules"]] for of in in_pool} == {
        ids["refresh"]: ["30 5 * * 1-5"],
        ids["monitor"]: [],
        ids["retrain"]: ["0 4 2 * *"],
        ids["rate"]: ["0 5 2 * *"],
    }
    assert {(of["parameters"]["folder"], of["work_queue_name"]) for of in in_pool} == {
        (str(project.root), "default")
    }
    assert [job for job, found in second["deployments"].items() if found["paused"]] == ["retrain"]


def test_a_server_that_is_down_or_refuses_is_named(server, tmp_path):
    project = bare_project(tmp_path / "p")
    wrong = server.env | {"PREFECT_API_AUTH_STRING": "someone:wrong"}
    assert "PREFECT_API_AUTH_STRING" in spillover("schedule", cwd=project.root, env=wrong, status=2).stderr
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = QUICK | {"PREFECT_API_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/api"}
        assert "No Prefect server" in spillover("schedule", cwd=project.root, env=down, status=2).stderr


def test_a_late_run_waits_its_turn_survives_a_kill_and_keeps_its_date_and_queue(server, project):
    project = configure(project, 'gpu = true\ntimezone = "Asia/Tokyo"\n')
    # In UTC it is still the month before.
    due = datetime(AS_OF.year, AS_OF.month, 1, 4, tzinfo=ZoneInfo("Asia/Tokyo")).astimezone(UTC)
    deployed = server.deploy(project)
    retrain = server.backfill(deployed, "retrain", due - timedelta(hours=1))
    monitor = server.backfill(deployed, "monitor", due)
    (port,) = free_ports(1)

    options = ("--queue", "default", "--health-port", port)

    with project.lock(), worker(project, *options, env=server.env) as (process, printed):
        wait_for(lambda: "Waiting for another run" in printed(), process)
        assert server.attempts(monitor) == []
        assert answers(f"http://127.0.0.1:{port}/health")
        # As in a power cut.
        for pid in (process.pid, *children(process)):
            os.kill(pid, signal.SIGKILL)
    with worker(project, *options, env=server.env) as (process, printed):
        assert server.outcome(monitor)["type"] == "COMPLETED", printed()

    assert [run["parameters"]["as_of"] for run in server.attempts(monitor)] == [str(AS_OF)]
    assert [run["name"] for run in (server.get(f"flow_runs/{monitor}"), *server.attempts(monitor))] == [
        f"{project.root.name}: {flow} as of {AS_OF}" for flow in ("scheduled-monitor", "monitor")
    ]
    assert list(project.reports.glob(f"*{AS_OF - timedelta(days=1):%Y-%m}*.html"))
    assert server.state(retrain)["type"] == "SCHEDULED"


def test_a_run_that_dies_while_starting_is_tried_again_and_then_reported(server, tmp_path):
    project = bare_project(tmp_path / "p", "retries = 1")
    with webhook() as hook, worker(project, env=server.env | {"SPILLOVER_WEBHOOK": hook.url}) as (process, _):
        (deployed,) = server.post(
            "deployments/filter",
            flows={"name": {"any_": ["scheduled-retrain"]}},
            deployments={"name": {"any_": [re.search(r"work pool (\S+)\.", process.out.read_text())[1]]}},
        )
        run = server.post(f"deployments/{deployed['id']}/create_flow_run", job_variables={"command": "false"})
        wait_for(lambda: hook.bodies, process)
    names = [state["name"] for state in server.get(f"flow_run_states/?flow_run_id={run['id']}")]
    assert (names.count("AwaitingRetry"), hook.bodies[0]["flow"]) == (1, "retrain")


def test_any_process_worker_retries_a_fault_but_not_bad_input_and_reports_both(server, tmp_path):
    project = bare_project(tmp_path / "p", "gpu = true\nretries = 1\nretry_minutes = 0")
    deployed = server.deploy(project)
    prefect = [Path(sys.executable).with_name("prefect"), "worker", "start", "--install-policy", "never"]
    command = [*prefect, "--pool", deployed["work_pool"], "--limit", "1"]
    env = server.env | {"PREFECT_HOME": str(tmp_path / "prefect")}

    with (
        webhook() as hook,
        running(command, tmp_path / "out", env=env | {"SPILLOVER_WEBHOOK": hook.url}, cwd=tmp_path),
    ):
        refused = server.backfill(deployed, "retrain", datetime.now(UTC))
        assert "loans.csv" in server.outcome(refused)["message"]
        # SQLite cannot open a folder, as it cannot open a file on a disk that has gone away.
        (project.state / "ledger.db").mkdir()
        broken = server.backfill(deployed, "refresh", datetime.now(UTC))
        assert server.outcome(broken)["type"] == "FAILED"

    assert (len(server.attempts(refused)), len(server.attempts(broken))) == (1, 2)
    assert "OperationalError" in (project.state / "spillover.log").read_text()
    assert [body["flow"] for body in hook.bodies] == ["retrain", "refresh"]


@pytest.mark.system
def test_it_runs_alone_beside_the_users_own_code_and_leaves_nothing_behind(project):
    project = configure(project, 'refresh = "* * * * *"\nmonitor = false\nretrain = false')
    (project.root / "features").mkdir()
    for name in ("models.py", "features/__init__.py", "flows.py"):
        (project.root / name).write_text("raise SystemExit('the lender\\'s own code was imported')")
    champion = Ledger(project).state().champion
    (unneeded := shared_folder(project) / "unneeded.parquet").touch()
    failures.record(project, "refresh", AS_OF, "The export was late.")
    assert [run["error"] for run in audit.status(project)["failed_runs"]] == ["The export was late."]

    with worker(project) as (process, printed):
        wait_for(lambda: "Finished refresh" in printed() or "Failed" in printed(), process)
        started = children(process)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0

    assert "Finished refresh" in printed() and "Traceback" not in printed(), printed()
    assert Ledger(project).state().champion == champion
    assert not unneeded.exists() and not list(failures.outstanding(project))
    assert started and not any(map(psutil.pid_exists, started))
