import subprocess
import tarfile

import httpx
import pandas as pd
import pytest

from tests.support import spillover
from tests.support.environments import environment_without_spillover, plain_variables
from tests.support.processes import answers, free_port, running, wait_for
from tests.support.scoring import post, scored, signing

TOKEN = "a secret for this test"


def build(project):
    """Builds a Bento in a folder that holds a book and a secret, and gives its tag and its file."""
    (project.root / ".env").write_text(f"SPILLOVER_API_TOKEN={TOKEN}")
    built = spillover("bento", "--json", cwd=project.root, env={"SPILLOVER_API_TOKEN": TOKEN})
    return built["tag"], built["out"]


def test_a_bento_holds_only_code(project, new):
    _, out = build(project)
    with tarfile.open(out) as archive:
        assert not [file.name for file in archive if file.issym()]
        held = {file.name: archive.extractfile(file).read() for file in archive if file.isfile()}
    assert not [name for name in held if name.endswith((".csv", ".parquet", ".db", ".env", ".ubj"))]
    (needs,) = (content.decode() for name, content in held.items() if name.endswith("requirements.txt"))
    assert all(client in needs for client in ("psycopg[binary]==", "hiredis==", "\nredis=="))
    assert b"BENTOML_DO_NOT_TRACK" in next(held[name] for name in held if name.endswith("bento.yaml"))
    for secret in (TOKEN, new[0]["firm_id"], str(project.root)):
        assert not any(secret.encode() in content for content in held.values())


@pytest.mark.system
def test_a_bento_serves_a_project_where_spillover_is_not_installed(project, new, tmp_path):
    tag, out = build(project)
    python, port = environment_without_spillover(tmp_path / "environment"), free_port()
    given = {"BENTOML_HOME": str(tmp_path / "home"), "SPILLOVER_PROJECT": str(project.root), "PYTHONPATH": ""}
    there = {"env": plain_variables() | given, "cwd": tmp_path, "capture_output": True}
    assert b"No module named" in subprocess.run([python, "-c", "import spillover"], **there).stderr
    subprocess.run([python, "-m", "bentoml", "import", out], check=True, **there)

    command = [python, "-m", "bentoml", "serve", tag, "--host", "127.0.0.1", "--port", port]
    url = f"http://127.0.0.1:{port}"
    with (
        running(command, tmp_path / "out", env=given, cwd=tmp_path) as process,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        wait_for(lambda: answers(f"{url}/readyz"), process)
        post(client, new, status=401)
        client.auth = signing((project.state / "api.token").read_text(), None)
        found = [score["pd"] for score in post(client, new)["scores"]]
        assert "googletagmanager" not in client.get("/").text
    assert found == pytest.approx(list(scored(project, pd.DataFrame(new), tmp_path)["pd"]), abs=1e-5)
