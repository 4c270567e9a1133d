import numpy as np
import pytest

from spillover.features.dataset import feature_selection as planning
from spillover.features.dataset.assemble import Applications
from tests.features.books import empty_project, offline_of


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    """Materialise a book, and give its archive with a layout that reads every figure."""
    monkeypatch.setattr(planning, "FEWEST_PARTIES", 1)

    def prepare(book, **options):
        offline = offline_of(empty_project(tmp_path / "project"), book, **options)
        rows = book.applications
        return offline, planning.select_features(offline, Applications.of(rows), np.zeros(len(rows)))

    return prepare
