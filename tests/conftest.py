import os
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import spillover  # noqa: F401  (switches telemetry off before any library loads)

# Test workers share the cores, and spinning threads would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_books():
    """The folder of real books, which are not in the repository."""
    folder = Path(os.environ.get("SPILLOVER_BOOKS", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set SPILLOVER_BOOKS to a folder of real books")
    return folder


def trained_once(tmp_path_factory, name, write, as_of, model):
    """A project that is built once for all workers. Change only a copy."""
    from spillover.core.project import Project
    from spillover.flows import monthly

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            write(folder)
            monthly.retrain(Project.open(folder), as_of, [model])
    return Project.open(folder)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A small simulated project whose champion is a `blend`."""
    from spillover.simulation import write_project
    from tests.support import AS_OF, LENDER

    return trained_once(tmp_path_factory, "trained", partial(write_project, LENDER), AS_OF, "blend")


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    """A simulated bank with the firms of `tests.bank.cases`, whose champion is an `xgboost-graph`."""
    from tests.bank import cases

    return trained_once(tmp_path_factory, "bank", cases.write_bank, cases.AS_OF, "xgboost-graph")


@pytest.fixture
def project(trained, tmp_path):
    """A copy of `trained` that a test may change."""
    from tests.support import copy_project

    return copy_project(trained, tmp_path / "project")
