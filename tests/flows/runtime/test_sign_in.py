"""The dashboards' sign-in. `test_monitor.py` goes through it in a browser."""

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from spillover.core.tokens import Token
from spillover.flows.runtime.sign_in import SignIn


@pytest.fixture
def client():
    return TestClient(SignIn(Token("s3cret"), 8400).guard(PlainTextResponse("a report")))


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
    answer = client.get("/validation-1.html?token=s3cret&tab=2", headers={"Accept": "text/html"})
    assert (answer.text, answer.url.raw_path) == ("a report", b"/validation-1.html?tab=2")
    cookie = answer.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "s3cret" not in cookie


def test_a_program_may_use_the_link_or_a_bearer(client):
    assert client.get("/", headers={"Authorization": "Bearer s3cret"}).text == "a report"
    assert client.get("/?token=s3cret", follow_redirects=False).text == "a report"
    assert client.get("/").text == "a report"


def test_the_health_check_is_open_and_shows_nothing(client):
    assert client.get("/healthz").text == "ok"
