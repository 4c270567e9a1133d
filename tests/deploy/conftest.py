import shutil
import subprocess

import pytest
import yaml

from tests.deploy.stack import ROOT, compose_config
from tests.support.processes import program


@pytest.fixture
def deploy(tmp_path):
    """A copy of `deploy/`, with no secrets yet."""
    return shutil.copytree(
        ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns(".env", "secrets")
    )


@pytest.fixture
def make_secrets(deploy, system_tier):
    program("openssl")
    return lambda: subprocess.run([deploy / "make-secrets", "localhost"], capture_output=True, check=True)


@pytest.fixture
def services(deploy, make_secrets):
    """As Compose reads them."""
    make_secrets()
    with (deploy / ".env").open("a") as file:
        file.write(f"SPILLOVER_PROJECT={deploy.parent}\nSPILLOVER_USER=1000:1000\n")
    done = compose_config(deploy)
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]
