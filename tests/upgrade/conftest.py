import pytest

from tests.upgrade.released import ARCHIVES, FIRST, unpack


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name.removesuffix(".tar.xz"))
def released(request, tmp_path, integration_tier):
    """The folder of each release's project in turn, as that release left it."""
    return unpack(request.param, tmp_path / "lender")


@pytest.fixture
def first_release(tmp_path, integration_tier):
    return unpack(FIRST, tmp_path / "lender")
