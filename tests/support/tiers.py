"""The tiers of tests, which `docs/architecture.md` describes."""

import pytest

# From the slowest. A test with neither marker is in the unit tier.
MARKERS = ("system", "integration")
# The tier of the test that is running or being set up, which `conftest.py` keeps current.
current = "system"


def tier_of(test):
    """The slowest tier that the test's markers or fixtures ask for."""
    for name in MARKERS:
        if test.get_closest_marker(name) or f"{name}_tier" in test.fixturenames:
            return name
    return "unit"


def require_system_tier(what):
    if current != "system":
        pytest.fail(f"This test uses {what}, which `make test` must not need. Add @pytest.mark.system.")
