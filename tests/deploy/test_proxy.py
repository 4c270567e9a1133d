"""The real nginx.conf in front of `spillover ui`."""

import pytest

from tests.deploy.stack import in_a_row, on_loopback, proxy
from tests.support import SPILLOVER
from tests.support.processes import program, running, wait_for


@pytest.mark.system
def test_the_workbench_is_reached_over_tls_under_its_public_name(deploy, make_secrets):
    program("nginx")
    make_secrets()
    ports, out = in_a_row(8400, 8443), deploy / "ui.out"
    env = dict(line.split("=") for line in (deploy / ".env").read_text().split())
    env["SPILLOVER_UI_URL"] = home = on_loopback(env["SPILLOVER_UI_URL"], ports)
    token, tools = env["SPILLOVER_UI_TOKEN"], [f"https://localhost:{ports[n]}" for n in (8444, 8445, 8446)]
    (deploy / "spillover.toml").write_text('[tables.applications]\npath = "applications.csv"\n')

    command = [SPILLOVER, "ui", "--port", ports[8400], "--as", "user-1"]
    with running(command, out, env, cwd=deploy) as ui, proxy(deploy, ports) as client:
        wait_for(lambda: "Ctrl-C" in out.read_text(), ui)
        assert [client.get(address).status_code for address in (home, *tools)] == [401] * 4
        assert client.get(home, headers={"Host": "other.test"}).status_code == 400
        sign_in = f"{home}/sign-in"
        assert client.post(sign_in, data={"token": token}, headers={"Origin": tools[0]}).status_code == 403
        answer = client.post(sign_in, data={"token": token}, headers={"Origin": home})
        assert "Secure" in answer.headers["set-cookie"]

        page = client.get(f"{home}/?id=F17").text
        assert all(f'href="{tool}/' in page for tool in tools) and "127.0.0.1" not in page
        refusals = [client.delete(tool).text for tool in tools]
        assert refusals == [f"{name} is read-only here." for name in ("Evidently", "MLflow", "Prefect")]
    log = (deploy / "nginx.out").read_text()
    assert " user-1 [" in log and "F17" not in log and token not in log + out.read_text()
