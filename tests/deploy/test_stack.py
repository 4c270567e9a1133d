"""Compose's own commands, variables and health checks, outside containers and on loopback."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest

from spillover.core.project import Project
from spillover.simulation import write_project
from tests.deploy.stack import in_a_row, on_loopback, proxy
from tests.support import AS_OF, LENDER
from tests.support.processes import free_ports, program, running, wait_for
from tests.support.scoring import applications, as_json

PORTS = (5432, 6379, 4200, 5000, 8080, 3000)


def start_postgres(stack, deploy, service, port):
    """What the official image does with an empty volume."""
    folder = Path(stack.enter_context(TemporaryDirectory()))
    # PostgreSQL refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    if user:
        shutil.chown(folder, "nobody")
    create = [program("initdb"), "data", "-U", "postgres", "--auth-local=trust", "--auth-host=scram-sha-256"]
    subprocess.run([*create, "-E", "UTF8", "--no-locale", "--no-sync"], check=True, cwd=folder, **user)
    command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
    process = stack.enter_context(running(command, deploy / "postgres.out", cwd=folder, **user))
    wait_for(lambda: subprocess.run(service["healthcheck"]["test"][1:]).returncode == 0, process)
    script = ["psql", "-h", folder, "-p", str(port), "-U", "postgres", "-v", "ON_ERROR_STOP=1"]
    subprocess.run(
        [*script, "-f", deploy / "databases.sql"], check=True, env=os.environ | service["environment"]
    )


@pytest.mark.system
def test_the_stack_trains_on_schedule_scores_and_shows_it(deploy, services, monkeypatch):
    ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
    ports |= in_a_row(8400, 8443)
    folder = deploy.parent / "project"
    write_project(LENDER, folder)
    settings = folder / "spillover.toml"
    settings.write_text(f'{settings.read_text()}\n[training]\ncandidates = ["xgboost-graph"]\n')
    text = on_loopback(json.dumps(services), ports).replace('"/artifacts"', f'"{deploy}/artifacts"')
    services = json.loads(text.replace("/tmp/prefect-ui", f"{deploy}/prefect-ui"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")

    def environment(name):
        given = {key: value for key, value in services[name]["environment"].items() if value is not None}
        return given | {"HOME": str(deploy), "NO_PROXY": "127.0.0.1"}

    with ExitStack() as stack:

        def start(name, *more, cwd=folder):
            command, env = [*services[name]["command"], *more], environment(name)
            process = stack.enter_context(running(command, deploy / f"{name}.out", env, cwd=cwd))
            check = services[name]["healthcheck"]["test"][1:]
            wait_for(
                lambda: not subprocess.run(check, env=os.environ | env, capture_output=True).returncode,
                process,
            )
            return process

        start_postgres(stack, deploy, services["postgres"], ports[5432])
        start("redis", "--bind", "127.0.0.1", cwd=deploy)
        start("prefect", cwd=deploy)
        start("mlflow", cwd=deploy)
        worker = start("worker")
        pool = worker.out.read_text().partition("work pool ")[2].partition(".")[0]
        backfill = [
            "prefect",
            "deployment",
            "run",
            f"scheduled-retrain/{pool}",
            "--start-at",
            f"{AS_OF} 04:00 UTC",
        ]
        subprocess.run(backfill, env=os.environ | environment("worker"), check=True, cwd=deploy)
        wait_for(lambda: any(word in worker.out.read_text() for word in ("Finished", "Failed")), worker)
        assert f"Finished retrain as of {AS_OF}" in worker.out.read_text()

        start("endpoint")
        client = stack.enter_context(httpx.Client(trust_env=False, timeout=120))
        score = f"http://127.0.0.1:{ports[3000]}/score"
        request = {"applications": as_json(applications(Project.open(folder)).tail(1))}
        assert client.post(score, json=request).status_code == 401
        token = {"Authorization": f"Bearer {environment('endpoint')['SPILLOVER_API_TOKEN']}"}
        assert 0 < client.post(score, json=request, headers=token).json()["scores"][0]["pd"] < 1
        assert client.post(f"http://127.0.0.1:{ports[4200]}/api/deployments/filter").status_code == 401
        assert client.get(f"http://127.0.0.1:{ports[4200]}/").status_code == 200

        start("dashboards")
        with proxy(deploy, ports) as browser:
            home, _, mlflow, prefect = (f"https://localhost:{ports[port]}" for port in range(8443, 8447))
            browser.post(f"{home}/sign-in", data={"token": environment("dashboards")["SPILLOVER_UI_TOKEN"]})
            assert "xgboost-graph" in browser.get(home).text
            versions = browser.get(f"{mlflow}/ajax-api/2.0/mlflow/model-versions/search").json()
            assert [found["version"] for found in versions["model_versions"]] == ["1"]
            assert browser.get(f"{prefect}/ui-settings").json()["auth"] is None
            assert pool in [
                found["name"] for found in browser.post(f"{prefect}/api/deployments/filter").json()
            ]
        assert not (folder / ".spillover" / "ledger.db").exists()
