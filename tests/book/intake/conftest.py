import pytest

from tests.book.intake.lender import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
