import pytest

from spillover.flows import monthly
from tests.support import AS_OF, copy_project
from tests.support.scoring import ONLINE_DAY, applications, as_json, in_process


@pytest.fixture(scope="session")
def rivals(trained, shared_project):
    """Version 1, a `blend`, is champion, and version 2, a `logistic`, challenger. Change only a copy."""
    return shared_project(
        "rivals", lambda folder: monthly.retrain(copy_project(trained, folder), AS_OF, ["logistic"])
    )


@pytest.fixture
def contested(rivals, tmp_path):
    return copy_project(rivals, tmp_path / "contested")


@pytest.fixture(scope="module")
def client(trained, tmp_path_factory):
    with in_process(copy_project(trained, tmp_path_factory.mktemp("served") / "project")) as client:
        yield client


@pytest.fixture
def new(trained):
    """Applications by known firms, in the month of the online snapshot."""
    return as_json(applications(trained).tail(40).drop(columns="default_date").assign(date=ONLINE_DAY))
