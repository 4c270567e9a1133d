"""Which token opens which route, and where the tokens come from."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.serving.endpoint.access import Access
from tests.support.scoring import bearer, client_of, post

LOCAL, AWAY = "127.0.0.1", "192.0.2.1"
API = {"SPILLOVER_API_TOKEN": "a"}
BOTH = API | {"SPILLOVER_EXPLAIN_TOKEN": "b"}


@pytest.fixture
def empty(tmp_path):
    settings = '[tables.applications]\npath = "loans.csv"\n[serving]\nhosts = ["Risk"]\n'
    (tmp_path / "spillover.toml").write_text(settings)
    return Project.open(tmp_path)


@pytest.mark.parametrize(
    ("variables", "address", "path", "headers", "status"),
    [
        ({}, LOCAL, "/score", {}, 401),
        ({}, LOCAL, "/score", {"Authorization": "Bearer "}, 401),
        ({}, LOCAL, "/explain", {}, 401),
        ({}, AWAY, "/score", {"Host": "localhost"}, 401),
        ({"SPILLOVER_API_TOKEN": " "}, LOCAL, "/score", bearer(" "), 401),
        (API, LOCAL, "/score", bearer("a") | {"Host": "localhost:3000"}, 200),
        (API, LOCAL, "/score", bearer("a") | {"Host": "[::1]:3000"}, 200),
        (API, LOCAL, "/score", bearer("a") | {"Host": "127.0.0.1.example.com"}, 403),
        (API, LOCAL, "/score", bearer("a") | {"Content-Type": "text/plain"}, 415),
        (API, LOCAL, "/score", {}, 401),
        (API, LOCAL, "/score", {"Authorization": b"Bearer \xe9"}, 401),
        (API, LOCAL, "/score", {"Authorization": "Basic a"}, 401),
        (API, LOCAL, "/explain", {}, 401),
        (API, LOCAL, "/explain", bearer("a"), 200),
        (API, LOCAL, "/explain", bearer("a") | {"X-Forwarded-For": AWAY}, 401),
        (API, AWAY, "/score", bearer("a"), 200),
        (API, AWAY, "/explain", bearer("a"), 401),
        (API, LOCAL, "/score", bearer("a") | {"Host": "risk"}, 200),
        (API, LOCAL, "/explain", bearer("a") | {"Host": "risk"}, 401),
        (BOTH, LOCAL, "/explain", bearer("a"), 401),
        (BOTH, AWAY, "/explain", bearer("a"), 401),
        (BOTH, AWAY, "/explain", bearer("b"), 200),
        (BOTH, AWAY, "/score", bearer("b"), 401),
    ],
)
def test_who_may_call(client, new, empty, monkeypatch, variables, address, path, headers, status):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(client.runtime, "access", Access.of(empty))
    answer = post(client_of(client.runtime, address), new[:1], path, status, headers=headers)
    assert ("scores" in answer) == (status == 200)


def test_each_generated_token_opens_only_its_own_route(client, new, empty, monkeypatch):
    monkeypatch.setattr(client.runtime, "access", Access.of(empty))
    anyone = client_of(client.runtime)
    for file, own, other in (("api.token", "/score", "/explain"), ("explain.token", "/explain", "/score")):
        headers = bearer((empty.state / file).read_text())
        post(anyone, new[:1], own, headers=headers)
        post(anyone, new[:1], other, 401, headers=headers)
        assert file in post(anyone, new[:1], own, 401)["error"]


def test_a_server_beyond_loopback_keeps_explain_from_the_api_token(client, new, empty, monkeypatch):
    monkeypatch.setenv("SPILLOVER_API_TOKEN", "a")
    monkeypatch.setattr(client.runtime, "access", Access.of(empty, "0.0.0.0"))
    post(client_of(client.runtime), new[:1], "/explain", 401, headers=bearer("a"))


def test_generated_tokens_are_private_shared_by_replicas_and_replaced_when_emptied(empty):
    with ThreadPoolExecutor(4) as replicas:
        (first,) = {access.token.value for access in replicas.map(Access.of, [empty] * 4)}
    file = empty.state / "api.token"
    assert file.read_text() == first and len(first) >= 32 and not file.stat().st_mode & 0o077
    assert first not in repr(Access.of(empty))
    file.write_text("\n")
    assert Access.of(empty).token.value not in ("", first)


def test_one_token_for_both_routes_is_refused(empty, monkeypatch):
    for name in BOTH:
        monkeypatch.setenv(name, "a")
    with pytest.raises(InputError, match="must differ"):
        Access.of(empty)
