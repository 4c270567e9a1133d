"""What the tests of scoring share."""

import json
import os
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import httpx
import pandas as pd
from starlette.testclient import TestClient

from spillover.core.ledger import Entry, Ledger
from spillover.serving.endpoint.access import Access
from spillover.serving.endpoint.routes import AccessMiddleware, routes
from spillover.serving.endpoint.runtime import Runtime
from spillover.serving.files import score_file
from tests.support import AS_OF, SPILLOVER
from tests.support.tiers import require_system_tier

ONLINE_DAY = AS_OF.replace(day=14).isoformat()


def applications(project):
    return pd.read_csv(project.root / "applications.csv", dtype={"application_id": str, "firm_id": str})


def as_json(table):
    return json.loads(table.to_json(orient="records", double_precision=15))


def scored(project, table, folder, **options):
    """What `score` writes for these rows."""
    table.to_csv(folder / "in.csv", index=False)
    score_file(project, folder / "in.csv", folder / "out.csv", **options)
    return pd.read_csv(folder / "out.csv", dtype={"application_id": str}, keep_default_na=False)


def post(client, rows, path="/score", status=200, **options):
    # The standard library's writer, since httpx refuses to send NaN.
    answer = client.post(path, content=json.dumps({"applications": rows}), **options)
    assert answer.status_code == status, answer.text
    return answer.json()


def make_current(project, **changes):
    """What `promote` and `rollback` do to a running server."""
    ledger = Ledger(project)
    ledger.append(Entry("promote", "a test", replace(ledger.state(), **changes)))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def signing(token, explain_token):
    """An httpx `auth` that sends each route its token."""

    def sign(request):
        request.headers.update(bearer(explain_token if request.url.path == "/explain" else token))
        return request

    return sign


def client_of(runtime, address="127.0.0.1"):
    """Calls the routes inside this process, as if they were reached at `address`. It sends no token."""
    client = TestClient(AccessMiddleware(routes, lambda: runtime), base_url=f"http://{address}")
    client.runtime = runtime
    return client


@contextmanager
def in_process(project):
    access = Access.of(project)
    with closing(Runtime(project, access)) as runtime, client_of(runtime) as client:
        client.auth = signing(access.token.value, access.explain_token.value)
        yield client


@dataclass
class Server:
    process: subprocess.Popen
    # What `serve --json` printed.
    started: dict

    @property
    def url(self):
        return self.started["url"]

    def client(self, **options):
        """It sends the tokens that the server printed, unless `auth` is given."""
        auth = signing(self.started.get("token"), self.started.get("explain_token"))
        return httpx.Client(base_url=self.url, trust_env=False, timeout=60, **{"auth": auth} | options)


@contextmanager
def served(project, workers=1, **environment):
    """The real command, run in the project's folder."""
    require_system_tier("a server")
    command = [SPILLOVER, "serve", "--port", "0", "--json", "--workers", str(workers)]
    with subprocess.Popen(
        command, cwd=project.root, env=os.environ | environment, stdout=subprocess.PIPE
    ) as process:
        try:
            started = json.loads(process.stdout.readline())
            assert "url" in started, started
            yield Server(process, started)
        finally:
            process.terminate()
