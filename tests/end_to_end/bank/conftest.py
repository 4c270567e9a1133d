import pytest

from spillover.flows import monthly
from tests.support import copy_project
from tests.support.bank import AS_OF
from tests.support.scoring import in_process


@pytest.fixture(scope="session")
def rivals(bank, tmp_path_factory):
    """The bank with a `logistic` challenger, and what its retrain printed. Only the decision log may change."""
    project = copy_project(bank, tmp_path_factory.mktemp("bank-rivals") / "project")
    return project, monthly.retrain(project, AS_OF, ["logistic"])


@pytest.fixture(scope="module")
def client(rivals):
    with in_process(rivals[0]) as client:
        yield client
