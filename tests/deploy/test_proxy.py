"""The real nginx.conf, with its ports and paths moved, in front of the real `spillover ui`."""

import re
import ssl

import httpx

from tests.deploy.tools import answers, free_ports, program, running, wait_for
from tests.support import SPILLOVER


def start_proxy(deploy, inner, outer):
    text = (deploy / "nginx.conf").read_text()
    moved = dict(zip(("8400", "8401", "8402", "8443", "8444", "8445"), [*inner, *outer], strict=True))
    text = re.sub(r"\b84\d\d\b", lambda found: str(moved[found[0]]), text)
    text = text.replace("/tmp/", f"{deploy}/").replace("/run/secrets", str(deploy / "secrets"))
    (deploy / "moved.conf").write_text(text.replace("listen ", "listen 127.0.0.1:"))
    # One process, which stays the user who can read the secrets.
    command = [program("nginx"), "-e", "stderr", "-c", deploy / "moved.conf", "-g", "master_process off;"]
    return running(command, deploy / "nginx.out")


def test_the_dashboards_need_a_password_and_work_with_one(deploy, make_secrets, project):
    program("nginx")
    make_secrets("first")
    login = ("second", make_secrets("second"))
    out = deploy / "ui.out"
    trust = ssl.create_default_context(cafile=deploy / "secrets" / "tls.crt")

    with running([SPILLOVER, "ui", "--port", "0"], out, cwd=project.root) as ui:
        wait_for(lambda: "Ctrl-C" in out.read_text(), ui)
        inner, outer = re.findall(r"http://127.0.0.1:(\d+)/", out.read_text()), free_ports(3)
        wait_for(lambda: answers(f"http://127.0.0.1:{inner[2]}/health"), ui)
        home, evidently, mlflow = (f"https://localhost:{port}" for port in outer)
        with (
            start_proxy(deploy, inner, outer) as proxy,
            httpx.Client(verify=trust, trust_env=False, timeout=120) as client,
        ):
            wait_for((deploy / "nginx.pid").exists, proxy)
            for address in (home, evidently, mlflow):
                assert client.get(address).status_code == 401
                assert client.get(address, auth=("first", login[1])).status_code == 401
                assert client.get(address, auth=login).status_code == 200

            # As from another machine, under a name that `ui` itself would refuse.
            client.auth = login
            page = client.get(home, headers={"Host": "risk.example"}).text
            assert f'href="https://risk.example:{outer[1]}/projects/' in page
            assert f'href="https://risk.example:{outer[2]}/#/models' in page
            assert "http://127.0.0.1" not in page

            api, origin = f"{mlflow}/ajax-api/2.0/mlflow/experiments", {"Origin": "https://risk.example"}
            assert client.post(f"{api}/search", json={"max_results": 5}, headers=origin).json()["experiments"]
            assert client.post(f"{api}/create", json={"name": "new"}).status_code == 403
            assert client.get(f"{evidently}/api/projects").status_code == 200
    assert " second [" in (deploy / "nginx.out").read_text()
