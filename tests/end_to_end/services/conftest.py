import pytest

from spillover.core.project import Project
from spillover.core.settings.services import VARIABLES
from tests.support import servers


@pytest.fixture(scope="module")
def postgres(system_tier):
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="module")
def redis(system_tier):
    with servers.redis() as server:
        yield server


@pytest.fixture(scope="module")
def mlflow(system_tier):
    with servers.mlflow() as server:
        yield server


@pytest.fixture
def use(monkeypatch):
    """Sets these addresses and no others, and opens the project anew, as the next command would."""
    # Set by the code under test, and restored with the rest.
    for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_HTTP_REQUEST_MAX_RETRIES"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)

    def reopen(project, **addresses):
        for key, name in VARIABLES.items():
            monkeypatch.setenv(name, getattr(addresses.get(key), "url", addresses.get(key, "")))
        opened = Project.open(project.root)
        assert opened.settings
        return opened

    return reopen
