import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import book  # noqa: F401  (switches telemetry off before any library loads)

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
