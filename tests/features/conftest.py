import numpy as np
import pytest

from features import planning
from features.assemble import Applications
from tests.features.books import archive_of, empty_project


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    """Materialise a book, and give its archive with a layout that reads every figure."""
    monkeypatch.setattr(planning, "FEWEST_PARTIES", 1)

    def prepare(book, **options):
        archive = archive_of(empty_project(tmp_path / "project"), book, **options)
        rows = book.applications
        return archive, planning.plan_layout(archive, Applications.of(rows), np.zeros(len(rows)))

    return prepare
