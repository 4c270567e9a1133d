"""`spillover ui` itself, in a browser: both sign-ins, and the tools behind them."""

import json
import re
import signal
import socket
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from tests.support import SPILLOVER, servers, spillover
from tests.support.browser import open_page
from tests.support.processes import answers, ports_in_a_row, program, running, wait_for

pytestmark = pytest.mark.system

SETTINGS = '[tables.applications]\npath = "applications.csv"\n'
TEAM = """
[access.oidc]
issuer = "{issuer}"
client_id = "spillover"
scopes = ["profile", "email", "groups"]
viewer = ["risk"]
analyst = ["credit-analysts"]
approver = ["model-committee"]
"""


@contextmanager
def ui(root, out, *options, port=0, env=None):
    """Gives the process, and what it printed."""
    with running(
        [SPILLOVER, "ui", "--project", root, "--port", port, "--json", *options], out, env
    ) as process:
        wait_for(lambda: "}\n" in out.read_text(), process)
        yield process, json.loads(re.search(r"^\{.*", out.read_text(), re.M)[0])


def origin(address):
    return f"http://{urlsplit(address).netloc}"


def follow(page, name):
    """Opens a tool from the navigation, in this tab."""
    page.goto(
        page.get_by_role("navigation", name="Tools").get_by_role("link", name=name).get_attribute("href")
    )


def downloaded(page, shows):
    """Opens an artifact of the MLflow run that the page is on, and gives its download."""
    page.get_by_text(shows).first.wait_for()
    with page.expect_download() as download:
        page.locator("[data-component-id$='artifactview.tsx_337']").click()
    return Path(download.value.path()).read_text()


def test_one_link_opens_the_workbench_and_every_tool(demo, tmp_path, caplog):
    # An earlier test may have pointed this process's log at the demo's, and this client would log the link there.
    caplog.set_level("WARNING", "httpx")
    with (
        ui(demo.root, tmp_path / "ui.out", "--as", "approver-1") as (process, at),
        httpx.Client(trust_env=False, timeout=120) as web,
    ):
        evidently, mlflow, prefect = (origin(at[name]) for name in ("evidently", "mlflow", "prefect"))
        private = [f"{at['home']}index.html", at["data_docs"], f"{evidently}/api/projects"]
        private += [f"{mlflow}/version", f"{prefect}/api/health"]
        assert {web.get(address).status_code for address in private} == {401}
        assert not psutil.Process(process.pid).children()
        assert web.get(at["sign_in"]).status_code == 200
        assert {web.get(address).status_code for address in private} == {200}
        run = web.get(f"{mlflow}/ajax-api/2.0/mlflow/model-versions/search").json()["model_versions"][0][
            "run_id"
        ]
        info = web.get(f"{mlflow}/ajax-api/2.0/mlflow/runs/get", params={"run_id": run}).json()["run"]["info"]

        # Prefect's page looks for its icons where its server does not keep them, and a report's call is blocked.
        expected = rf"404.*{prefect}/\w+\.(ico|svg)|{at['home']}models\b.*Content Security Policy"
        with open_page(at["sign_in"], expected=expected) as page:
            page.set_default_timeout(120_000)
            assert page.url == at["home"] and "approver-1" in page.inner_text(".user")
            follow(page, "Data Docs")
            page.get_by_role("link", name="Succeeded").first.click()
            page.get_by_text("values must never be null").first.wait_for()
            page.goto(f"{at['home']}index.html")
            page.locator("a[href^='drift-']").first.click()
            page.get_by_text("Data Drift Summary").first.wait_for()
            assert page.evaluate("fetch('/models').then(() => 'answered', () => 'blocked')") == "blocked"
            page.goto(at["home"])
            follow(page, "Evidently")
            page.locator(".MuiMarkElement-root").first.wait_for()
            page.goto(at["home"])
            follow(page, "Prefect")
            page.get_by_role("link", name=re.compile("monitor as of")).first.click()
            page.get_by_text("Completed").first.wait_for()
            page.goto(at["home"])
            follow(page, "MLflow")
            page.get_by_role("link", name="spillover").first.wait_for()
            page.goto(f"{mlflow}/#/experiments/{info['experiment_id']}/runs/{run}/artifacts/model/MLmodel")
            assert "spillover.pyfunc" in downloaded(page, "spillover.pyfunc")

        tools = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0 and len(tools) == 3 and not any(tool.is_running() for tool in tools)
    assert at["token"] not in (demo.state / "spillover.log").read_text()


def test_a_team_signs_in_with_its_roles_and_sees_a_remote_mlflow(tmp_path):
    port, *_, provider_port = ports_in_a_row(5)
    # To a browser, `localhost` is another site than 127.0.0.1.
    home, issuer = f"http://127.0.0.1:{port}", f"http://localhost:{provider_port}"
    script = Path(servers.__file__).with_name("provider.cjs")
    start = [program("node"), script, provider_port, f"{home}/sign-in/callback", "s3cret"]
    (tmp_path / "spillover.toml").write_text(SETTINGS + TEAM.format(issuer=issuer))
    assert (
        "SPILLOVER_OIDC_CLIENT_SECRET" in spillover("ui", "--project", tmp_path, "--port", 0, status=2).stderr
    )

    def sign_in(page, name):
        page.get_by_role("link", name="Sign in").click()
        page.fill("[name=login]", name)
        page.fill("[name=password]", "any")
        page.get_by_role("button").click()
        page.get_by_role("button", name="Continue").click()
        page.wait_for_url(re.compile("127.0.0.1"))

    def leave_provider(page):
        page.get_by_role("link", name="sign out of your organisation").click()
        page.get_by_role("button", name="Yes, sign me out").click()
        page.wait_for_url("**/success*")

    with servers.mlflow() as tracking, httpx.Client(trust_env=False, timeout=60) as web:
        api = f"{tracking.url}/api/2.0"
        run = web.post(f"{api}/mlflow/runs/create", json={"experiment_id": "0"}).json()["run"]["info"][
            "run_id"
        ]
        web.put(f"{api}/mlflow-artifacts/artifacts/0/{run}/artifacts/card.txt", content="A model card")
        env = {"SPILLOVER_OIDC_CLIENT_SECRET": "s3cret", "SPILLOVER_UI_TOKEN": "shared"}
        env |= {"SPILLOVER_MLFLOW_URL": tracking.url, "NO_PROXY": "127.0.0.1,localhost"}
        with ui(tmp_path, tmp_path / "ui.out", port=port, env=env) as (_, at):
            assert web.get(f"{home}/sign-in").status_code == 502
            assert (
                web.get(f"{home}/?token=shared", headers={"Authorization": "Bearer shared"}).status_code
                == 401
            )
            with (
                running(start, tmp_path / "provider.out") as provider,
                open_page(f"{home}/healthz", expected="status of 40[13]") as page,
            ):
                wait_for(lambda: answers(f"{issuer}/.well-known/openid-configuration"), provider)
                assert page.goto(f"{home}/sign-in/callback?code=made-up&state=made-up").status == 401
                sign_in(page, "seller-1")
                assert "seller-1 has no role" in page.inner_text("main")
                leave_provider(page)

                assert page.goto(f"{home}/drift").status == 401
                sign_in(page, "viewer-1")
                assert page.url == f"{home}/drift" and "viewer-1" in page.inner_text(".user")
                closed = [at["mlflow"], at["evidently"], at["prefect"], at["data_docs"], f"{home}/firms"]
                assert {page.goto(address).status for address in closed} == {403}
                page.get_by_role("button", name="Sign out").click()
                leave_provider(page)

                assert page.goto(origin(at["mlflow"])).status == 401
                sign_in(page, "analyst-1")
                page.goto(f"{origin(at['mlflow'])}/#/experiments/0/runs/{run}/artifacts/card.txt")
                assert downloaded(page, "A model card") == "A model card"


def test_ui_names_a_port_that_is_taken(tmp_path):
    (tmp_path / "spillover.toml").write_text(SETTINGS)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = spillover("ui", "--project", tmp_path, "--port", taken.getsockname()[1], status=2)
    assert "--port" in done.stderr
