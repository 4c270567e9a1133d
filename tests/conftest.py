import gc
import os
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import spillover  # noqa: F401  (switches telemetry off before any library loads)
from tests.support import tiers

# Test workers share the cores, and spinning threads would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# How many modules were loaded when the garbage collector was last told to pass over them.
FROZEN_MODULES = pytest.StashKey[int]()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Importing the libraries makes millions of objects and little garbage, so the collector waits."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    """Each run collects garbage between its steps. Walking the libraries' objects would take a third of its time."""
    if len(sys.modules) > item.config.stash.get(FROZEN_MODULES, 0) + 100:
        item.config.stash[FROZEN_MODULES] = len(sys.modules)
        gc.collect()
        gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks each test with the tier that its fixtures need, before `-m` selects."""
    for item in items:
        if (tier := tiers.tier_of(item)) != "unit":
            item.add_marker(tier)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    tiers.current = tiers.tier_of(item)


@pytest.fixture(scope="session")
def integration_tier():
    """A fixture that trains asks for this one, which moves all its tests out of the unit tier."""


@pytest.fixture(scope="session")
def system_tier():
    """A fixture that starts a server or another program asks for this one, which moves its tests too."""


@pytest.fixture(scope="session")
def real_books(system_tier):
    """The folder of real books, which are not in the repository and take minutes to train on."""
    folder = Path(os.environ.get("SPILLOVER_BOOKS", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set SPILLOVER_BOOKS to a folder of real books")
    return folder


@pytest.fixture(scope="session")
def shared_project(tmp_path_factory, integration_tier):
    """`shared_project(name, build)` calls `build(folder)` once for all workers. Change only a copy."""
    from spillover.core.project import Project

    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def share(name, build):
        folder, built = base / name, base / f"{name}.built"
        with FileLock(base / f"{name}.lock"):
            if not built.exists():
                assert not folder.exists(), f"an earlier test failed to build the project `{name}`"
                build(folder)
                built.touch()
        return Project.open(folder)

    return share


@pytest.fixture(scope="session")
def trained(shared_project):
    """A small simulated project whose champion is a `blend`."""
    from spillover.core.project import Project
    from spillover.flows import monthly
    from spillover.simulation import write_project
    from tests.support import AS_OF, LENDER

    def build(folder):
        write_project(LENDER, folder)
        monthly.retrain(Project.open(folder), AS_OF, ["blend"])

    return shared_project("trained", build)


@pytest.fixture(scope="session")
def bank(shared_project):
    """A simulated bank with the firms of `tests.support.bank`, whose champion is an `xgboost-graph`."""
    from spillover.core.project import Project
    from spillover.flows import monthly
    from tests.support.bank import AS_OF, write_bank

    def build(folder):
        write_bank(folder)
        monthly.retrain(Project.open(folder), AS_OF, ["xgboost-graph"])

    return shared_project("bank", build)


@pytest.fixture(scope="session")
def demo(shared_project, system_tier):
    """A small `spillover demo`: both champions, a quiet month and then a downturn, rated and monitored."""
    from tests.support.demo import run_small_demo

    return shared_project("demo", run_small_demo)


@pytest.fixture
def project(trained, tmp_path):
    """A copy of `trained` that a test may change."""
    from tests.support import copy_project

    return copy_project(trained, tmp_path / "project")


@pytest.fixture
def folder(tmp_path):
    """An empty project, into which a test writes a small lender's files."""
    from tests.data.lender import Folder

    return Folder(tmp_path)
