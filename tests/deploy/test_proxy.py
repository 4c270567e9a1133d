"""The real nginx.conf in front of `spillover ui` and an MLflow server."""

import re
import sys

import pytest

from tests.deploy.stack import proxy
from tests.support import SPILLOVER
from tests.support.processes import answers, free_ports, program, running, wait_for


@pytest.mark.system
def test_the_dashboards_need_a_password_and_cannot_be_changed(deploy, make_secrets, project):
    program("nginx")
    make_secrets("first")
    login = ("second", make_secrets("second"))
    ports = dict(zip((5000, 8443, 8444, 8445), free_ports(4), strict=True))
    inside, out = f"http://127.0.0.1:{ports[5000]}", deploy / "ui.out"
    server = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", ports[5000], "-w", 1]
    env = {"SPILLOVER_MLFLOW_URL": inside, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    env["SPILLOVER_UI_TOKEN"] = token = re.findall("UI_TOKEN=(.*)", (deploy / ".env").read_text())[0]
    home, evidently, mlflow = (f"https://localhost:{ports[port]}" for port in (8443, 8444, 8445))

    with (
        running(server, deploy / "mlflow.out", env, cwd=deploy) as tracking,
        running([SPILLOVER, "ui", "--port", "0"], out, env, cwd=project.root) as ui,
    ):
        wait_for(lambda: "Ctrl-C" in out.read_text(), ui)
        wait_for(lambda: answers(f"{inside}/health"), tracking)
        ports[8400], ports[8401], _ = re.findall(r"http://127.0.0.1:(\d+)/", out.read_text())
        assert token not in out.read_text() and not answers(f"http://127.0.0.1:{ports[8400]}/")
        assert answers(f"http://127.0.0.1:{ports[8401]}/healthz")
        with proxy(deploy, ports) as client:
            api = f"{mlflow}/ajax-api/2.0/mlflow/experiments"
            for address in (home, f"{evidently}/api/projects", mlflow, f"{api}/search?max_results=1"):
                assert client.get(address).status_code == 401
                assert client.get(address, auth=("first", login[1])).status_code == 401
                assert client.get(address, auth=login).status_code == 200

            # As from another machine, under a name that `ui` and MLflow would refuse.
            client.auth = login
            client.headers.update({"Host": "risk.example", "Origin": "https://risk.example"})
            page = client.get(home).text
            assert f'href="https://risk.example:{ports[8444]}/projects/' in page
            assert f'href="https://risk.example:{ports[8445]}/#/models' in page
            assert "http://127.0.0.1" not in page

            assert client.post(f"{api}/create", json={"name": "new"}).status_code == 403
            assert client.post(f"{evidently}/api/projects", json={"name": "new"}).status_code == 403
            assert client.put(f"{mlflow}/api/2.0/mlflow-artifacts/artifacts/search").status_code == 403
            assert client.get(f"{mlflow}/ajax-api/3.0/mlflow/assistant/none").status_code == 403
            found = client.post(f"{api}/search", json={"max_results": 5}).json()["experiments"]
            assert "Default" in [experiment["name"] for experiment in found]
    assert " second [" in (deploy / "nginx.out").read_text()
