import shutil
import subprocess

import pytest

from tests.deploy.tools import ROOT, program


@pytest.fixture
def deploy(tmp_path):
    """A copy of `deploy/`, with no secrets yet."""
    return shutil.copytree(
        ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns(".env", "secrets")
    )


@pytest.fixture
def make_secrets(deploy):
    """Adds a user, and gives the last word printed, which is a new user's password."""
    program("openssl")

    def run(user):
        command = [deploy / "make-secrets", "localhost", user]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1]

    return run
