"""The sign-in, the guard and the roles, with no server. `test_server.py` goes through them in a browser."""

import time

import httpx
import pytest
from pydantic import ValidationError
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.settings.access import Access, Oidc
from spillover.core.tokens import Token
from spillover.workbench.access.by_oidc import user_of
from spillover.workbench.access.by_token import TokenSignIn
from spillover.workbench.access.guard import guarded
from spillover.workbench.access.sessions import Sessions
from spillover.workbench.tools import catalogue
from spillover.workbench.visit import User
from tests.support import workbench

BROWSER, BEARER = {"Accept": "text/html"}, {"Authorization": "Bearer s3cret"}
TEAM = {"issuer": "https://id.example", "client_id": "spillover", "viewer": ["risk"], "approver": ["board"]}


async def greet(scope, receive, send):
    await PlainTextResponse(f"{scope['user'].name}, {scope['user'].role}")(scope, receive, send)


@pytest.fixture
def client():
    sign_in = TokenSignIn(Sessions(8400, hours=1, secure=False), Token("s3cret"), "user-1")
    return TestClient(guarded(sign_in.protect(greet, "http://testserver"), ["testserver"]))


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "spillover.toml").write_text('[tables.applications]\npath = "applications.csv"\n')
    return Project.open(tmp_path)


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", {}),
        ("?token=", {}),
        ("?token=wrong%E9", {}),
        ("", {"Authorization": "Bearer wrong"}),
        ("", {"Cookie": "spillover-8400="}),
        ("", {"Cookie": "spillover-8400=s3cret"}),
    ],
)
def test_a_stranger_gets_only_the_sign_in_page(client, query, headers):
    answer = client.get(f"/validation-1.html{query}", headers=headers)
    assert answer.status_code == 401 and "Sign in" in answer.text and not client.cookies


def test_a_browser_keeps_its_page_and_loses_the_token(client):
    answer = client.get("/validation-1.html?token=s3cret&tab=2", headers=BROWSER)
    assert (answer.text, answer.url.raw_path) == ("user-1, approver", b"/validation-1.html?tab=2")
    cookie = answer.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "s3cret" not in cookie


def test_a_program_may_use_the_link_or_a_bearer(client):
    assert client.get("/healthz").text == "ok"
    assert client.post("/", headers=BEARER).text == "user-1, approver"
    assert client.get("/?token=s3cret", follow_redirects=False).text == "user-1, approver"
    assert client.get("/").text == "user-1, approver"


@pytest.mark.parametrize("target", ["//other.test", "/\\other.test", "https://other.test", "/\t/other.test"])
def test_signing_in_never_leads_to_another_site(client, target):
    answer = client.post("/sign-in", data={"token": "s3cret", "next": target}, follow_redirects=False)
    first, second, *_ = answer.headers["location"]
    assert first == "/" and second not in "/\\\t"


def test_a_session_ends_with_its_time_or_a_sign_out(client, monkeypatch):
    assert client.post("/sign-in", data={"token": "wrong"}).status_code == 401
    client.post("/sign-in", data={"token": "s3cret"})
    copied = {"Cookie": f"spillover-8400={client.cookies['spillover-8400']}"}
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda now=time.time(): now + 3601)  # noqa: B008
        assert client.get("/", headers=copied).status_code == 401
    assert client.get("/", headers=copied).status_code == 200
    client.post("/sign-out")
    assert client.get("/", headers=copied).status_code == 401


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {"Sec-Fetch-Site": "same-origin", "Sec-Fetch-Mode": "navigate"}, 200),
        ("POST", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"}, 403),
        ("DELETE", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("GET", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "cors"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
        ("POST", {"Origin": "http://testserver"}, 200),
        ("POST", {"Origin": "http://testserver:8401"}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("GET", {"Host": "other.test"}, 400),
    ],
)
def test_another_site_or_port_may_only_link_here(client, method, headers, status):
    assert client.request(method, "/", headers=BEARER | headers).status_code == status


def test_a_viewer_gets_only_the_reports_that_hold_totals(empty):
    empty.reports.mkdir()
    names = ["monitor-2021-12.html", "portfolio.html", "drift-2021-12.html", "validation-1.html", "new.csv"]
    for name in names:
        (empty.reports / name).write_text(name)
    viewer, analyst = workbench.client(empty, "viewer"), workbench.client(empty, "analyst")
    assert [viewer.get(f"/{name}").status_code for name in names] == [200, 403, 403, 403, 403]
    assert viewer.get("/monitor-x/%2e%2e/portfolio.html").status_code == 403
    assert [analyst.get(f"/{name}").text for name in names] == names
    assert analyst.get("/%2e%2e/spillover.toml").status_code == 404
    assert "spillover refresh" in analyst.get("/data-docs/index.html").text


def test_the_tools_pass_on_only_an_analysts_reads(empty, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    tools, reached = {tool.name: tool for tool in catalogue.tools(empty)}, []

    def record(request):
        reached.append(request)
        return httpx.Response(200, headers={"Set-Cookie": "a=b"}, stream=httpx.ByteStream(b"{}"))

    def ask(name, method, path, role="analyst"):
        upstream = httpx.AsyncClient(base_url="http://localhost", transport=httpx.MockTransport(record))
        monkeypatch.setattr(tools[name].upstream, "client", lambda: upstream)

        async def app(scope, receive, send):
            await tools[name]({**scope, "user": User("user-1", frozenset([role]))}, receive, send)

        return TestClient(app).request(method, path, headers=BEARER | {"Cookie": "spillover-8400=key"})

    refused = [
        ("Evidently", "GET", "/api/projects", "viewer"),
        ("Evidently", "POST", "/api/v2/projects"),
        ("MLflow", "POST", "/api/2.0/mlflow/registered-models/alias"),
        ("MLflow", "POST", "/api/2.0/mlflow-artifacts/mpu/create/search"),
        ("MLflow", "GET", "/ajax-api/2.0/mlflow/gateway-proxy"),
        ("MLflow", "GET", "/x/%2e%2e/ajax-api/2.0/mlflow/gateway-proxy"),
        ("Prefect", "POST", "/api/deployments/1/create_flow_run"),
        ("Prefect", "POST", "/api/block_documents/filter"),
        ("Prefect", "DELETE", "/api/work_pools/filter"),
    ]
    assert {ask(*request).status_code for request in refused} == {403} and not reached
    answer = ask("MLflow", "POST", "/ajax-api/2.0/mlflow/runs/search")
    assert answer.status_code == 200 and "set-cookie" not in answer.headers
    assert not {"cookie", "authorization"} & set(reached[0].headers)


def test_names_and_roles_come_from_the_claims():
    claims = {
        "preferred_username": "login-1",
        "email": "user-1@bank.example",
        "realm": {"roles": ["risk", "board"]},
    }
    user = user_of(claims, Oidc(**TEAM, roles_claim="realm.roles"))
    assert (user.name, user.role, user.can("analyst")) == ("login-1", "approver", True)
    assert user.aliases == ("login-1", "user-1@bank.example", "user-1")
    url = "https://bank.example/groups"
    assert user_of(claims | {url: "risk"}, Oidc(**TEAM, roles_claim=url)).role == "viewer"


@pytest.mark.parametrize(
    ("claims", "name_claim", "cause"),
    [
        ({"groups": "risk-alumni"}, "sub", "no role"),
        ({"groups": None}, "sub", "sent no claim `groups`"),
        ({}, "preferred_username", "no usable name"),
        ({"sub": "Spillover"}, "sub", "no usable name"),
        ({"email": "user-1@bank.example", "email_verified": False}, "email", "not verified"),
    ],
)
def test_nobody_gets_in_without_a_name_and_a_role(claims, name_claim, cause):
    with pytest.raises(InputError, match=cause):
        user_of({"sub": "7", "groups": ["risk"]} | claims, Oidc(**TEAM, name_claim=name_claim))


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "http://risk.example"},
        {"url": "https://risk.example/spillover"},
        {"oidc": TEAM | {"issuer": "http://id.example"}},
        {"oidc": TEAM | {"viewer": [], "approver": []}},
    ],
)
def test_unsafe_or_useless_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        Access(**settings)
