import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import cycle
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from spillover.serving.decision_log.decisions import read_decisions
from tests.support import copy_project, spillover
from tests.support.processes import eventually
from tests.support.scoring import make_current, post, scored, served, signing

BIN = Path(sys.executable).parent
TOKEN = "a secret for this test"
SIGNED = {"auth": signing(TOKEN, TOKEN)}


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory, system_tier):
    project = copy_project(trained, tmp_path_factory.mktemp("server") / "project")
    (project.root / "features").mkdir()
    for mine in ("models.py", "service.py", "features/__init__.py"):
        (project.root / mine).write_text("raise SystemExit('this is the user\\'s own code')")
    with served(project, 2, SPILLOVER_API_TOKEN=TOKEN) as server:
        # A worker that is started later must not read these again.
        (project.root / "spillover.toml").write_text("half written")
        (project.root / "reasons").mkdir()
        (project.root / "reasons" / "en.toml").write_text("half written")
        yield server


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_serves_from_a_folder_with_the_users_own_code(server, trained, new, tmp_path):
    with server.client(**SIGNED) as client:
        found = [post(client, [row])["scores"][0]["pd"] for row in new]
    assert found == pytest.approx(list(scored(trained, pd.DataFrame(new), tmp_path)["pd"]), abs=1e-5)


def test_its_workers_listen_on_one_port_on_loopback(server):
    parent = psutil.Process(server.process.pid)
    listening = [
        f"http://{one.laddr.ip}:{one.laddr.port}"
        for process in (parent, *parent.children(recursive=True))
        for one in process.net_connections("all")
        if one.status == psutil.CONN_LISTEN
    ]
    assert listening == [server.url] * 2 and server.url.startswith("http://127.0.0.1:")


def test_workers_share_their_keys_and_counts_and_one_that_is_killed_is_replaced(server, new):
    def ask(_):
        with server.client(**SIGNED) as client:
            return post(client, new[:1], headers={"Idempotency-Key": "one loan"})

    def counted():
        with server.client(**SIGNED) as client:
            families = text_string_to_metric_families(client.get("/metrics").text)
        totals = Counter()
        for sample in (sample for family in families for sample in family.samples):
            totals[sample.name, sample.labels.get("route")] += sample.value
        return totals["spillover_requests_total", "/score"], totals["spillover_decisions_total", None]

    requests, decisions = counted()
    with ThreadPoolExecutor(16) as callers:
        first, *others = callers.map(ask, range(16))
    assert others == [first] * 15 and counted() == (requests + 16, decisions + 1)

    parent = psutil.Process(server.process.pid)
    killed = parent.children()[0]
    killed.kill()
    eventually(lambda: not killed.is_running())
    assert ask(0) == first and counted() == (requests + 17, decisions + 1)
    eventually(lambda: sum(bool(worker.net_connections()) for worker in parent.children()) == 2)


def test_only_the_probes_are_open_and_bentomls_pages_are_gone(server):
    with server.client(auth=None) as anyone, server.client(**SIGNED) as client:
        assert [anyone.get(path).status_code for path in ("/readyz", "/livez")] == [200, 200]
        assert anyone.get("/readyz", headers={"Host": "example.com"}).status_code == 403
        for path in ("/", "/metrics", "/openapi.json", "/docs.json"):
            assert anyone.get(path).status_code == 401
            assert "html" not in client.get(path).raise_for_status().headers["content-type"]
        for path in ("/schema.json", "/static_content/index.css", "/assets/", "/score/"):
            assert client.get(path).status_code == 404


def test_a_token_from_the_environment_is_never_printed(server):
    assert TOKEN not in str(server.started) and "$SPILLOVER_API_TOKEN" in server.started["curl"]


@pytest.mark.system
def test_the_printed_curl_works_and_nobody_else_gets_in(trained, new, tmp_path):
    project = copy_project(trained, tmp_path / "the lender's $book")
    with served(project) as server, server.client(auth=None) as anyone:
        for path in ("/score", "/explain"):
            post(anyone, new[:1], path, 401)
        answer = subprocess.check_output(
            server.started["curl"], shell=True, env=os.environ | {"NO_PROXY": "*"}
        )
    assert 0 < json.loads(answer)["scores"][0]["pd"] < 1
    assert (
        server.started["token"] not in server.started["curl"] + (project.state / "spillover.log").read_text()
    )


def test_schemathesis_finds_no_server_error(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [BIN / "schemathesis", "run", f"{server.url}/openapi.json", "--checks", checks, "--seed", "1"]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--max-examples", "25", "--no-color"]
    command += ["--suppress-health-check", "all", "--phases", "coverage,fuzzing"]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | {"NO_PROXY": "*"}
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_start_that_cannot_work_says_why(server, trained):
    taken = server.url.rpartition(":")[2]
    assert "--port" in spillover("serve", "--port", taken, "--project", trained.root, status=2).stderr


@pytest.mark.system
def test_load_through_a_promotion_a_rollback_and_a_kill_loses_no_decision(contested, new, tmp_path):
    expected = {v: scored(contested, pd.DataFrame(new), tmp_path, version=v)["pd"] for v in ("1", "2")}
    answers, killed = [], []

    def call(first):
        with server.client() as client:
            for at, _ in zip(cycle(range(first, len(new) - 3, 4)), range(5000), strict=False):
                try:
                    answers.append((at, post(client, new[at : at + 3])))
                except httpx.TransportError:
                    assert killed
                    return

    def reaches(version):
        eventually(lambda: [answer["model_version"] for _, answer in answers[-20:]] == [version] * 20)

    with served(contested, 2) as server, ThreadPoolExecutor(4) as callers:
        workers = psutil.Process(server.process.pid).children()
        calls = [callers.submit(call, first) for first in range(4)]
        try:
            reaches("1")
            make_current(contested, champion="2", challenger=None)
            reaches("2")
            make_current(contested, champion="1", challenger="2")
            reaches("1")
        finally:
            killed.append(True)
            server.process.kill()
        for finished in calls:
            finished.result()

    logged = read_decisions(contested, date(2020, 7, 1), date(2020, 8, 1)).set_index("decision_id")
    for at, answer in answers:
        version, pds = answer["model_version"], [score["pd"] for score in answer["scores"]]
        assert pds == pytest.approx(list(expected[version][at : at + 3]), abs=1e-5)
        kept = logged.loc[[score["decision_id"] for score in answer["scores"]]]
        assert list(kept["pd"]) == pds and set(kept["model_version"]) == {version}
    eventually(lambda: all(map(has_ended, workers)))
    with pytest.raises(httpx.ConnectError), server.client() as client:
        client.get("/readyz")
