"""The deployments that a release made, on a real Prefect server that has that release's database."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from spillover import Lender
from spillover.core.files import digest
from spillover.core.project import STATE_FOLDER
from tests.support import spillover
from tests.support.processes import answers, ask_prefect, free_port, running, wait_for
from tests.upgrade.released import expected

pytestmark = pytest.mark.system
PREFECT = Path(sys.executable).with_name("prefect")


@pytest.fixture
def pool(first_release):
    """The work pool's name, after the deployments are made to look as if the release had run at this path."""
    state = first_release / STATE_FOLDER
    name = f"spillover-lender-{digest([first_release, (state / 'schedule-id').read_text()])[:8]}"
    with closing(sqlite3.connect(state / "prefect" / "prefect.db")) as database, database:
        old = expected(first_release)["deployed"]["work_pool"]
        database.execute("UPDATE work_pool SET name = ? WHERE name = ?", [name, old])
        query = "UPDATE deployment SET name = ?, parameters = json_set(parameters, '$.folder', ?)"
        database.execute(query, [name, str(first_release)])
    return name


def ids(deployed):
    return {job: found["id"] for job, found in deployed["deployments"].items()}


def test_the_projects_own_server_migrates_an_older_prefects_database_and_keeps_its_deployments(
    first_release, pool, tmp_path
):
    home = first_release / STATE_FOLDER / "prefect"

    def revision():
        with closing(sqlite3.connect(home / "prefect.db")) as database:
            return database.execute("SELECT version_num FROM alembic_version").fetchone()

    released = revision()
    downgrade = [PREFECT, "server", "database", "downgrade", "--yes", "--revision=-2"]
    with running(downgrade, tmp_path / "out", env={"PREFECT_HOME": str(home)}, cwd=tmp_path) as process:
        assert process.wait() == 0, process.out.read_text()
    assert (older := revision()) != released

    assert "spillover schedule" in spillover("status", cwd=first_release).stderr
    deployed = spillover("schedule", "--json", cwd=first_release, env={"PREFECT_API_URL": ""})
    earlier = ids(expected(first_release)["deployed"])
    assert (deployed["work_pool"], ids(deployed)) == (pool, earlier | {"rate": ids(deployed)["rate"]})
    assert revision() != older
    assert "spillover schedule" not in spillover("status", cwd=first_release).stderr


def test_a_run_that_was_planned_before_the_upgrade_runs_on_a_users_own_server(first_release, pool, tmp_path):
    then, port = expected(first_release), free_port()
    url, home = f"http://127.0.0.1:{port}/api", first_release / STATE_FOLDER / "prefect"
    start = [PREFECT, "server", "start", "--no-ui", "--no-services", "--host", "127.0.0.1", "--port", port]
    env = {"PREFECT_API_URL": url, "NO_PROXY": "127.0.0.1", "PREFECT_HOME": str(tmp_path / "worker")}
    with (
        running(start, tmp_path / "server.out", env={"PREFECT_HOME": str(home)}, cwd=tmp_path) as server,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        wait_for(lambda: answers(f"{url}/health"), server)
        due = {"type": "SCHEDULED", "state_details": {"scheduled_time": f"{then['next_as_of']}T02:00:00Z"}}
        path = f"deployments/{ids(then['deployed'])['refresh']}/create_flow_run"
        run = ask_prefect(client, "POST", path, {"state": due})["id"]

        spillover("schedule", cwd=first_release, env=env)
        work = [PREFECT, "worker", "start", "--install-policy", "never", "--pool", pool, "--run-once"]
        with running(work, tmp_path / "worker.out", env=env, cwd=tmp_path) as worker:
            wait_for(lambda: worker.poll() is not None)
        assert client.get(f"flow_runs/{run}").json()["state_type"] == "COMPLETED", worker.out.read_text()
    assert Lender(first_release).status()["online_month"] > then["status"]["online_month"]
