import numpy as np
import pytest

from spillover.core.ledger import Ledger
from spillover.data import versions
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.training.dataset import Dataset
from spillover.models.training.sample import draw_sample
from tests.support import AS_OF


@pytest.fixture(scope="session")
def dataset(trained):
    state = Ledger(trained).state()
    sample = draw_sample(trained, versions.open_book(trained, state.book), AS_OF)
    return Dataset(trained, FeatureVersion.open(trained, state.generation), sample)


@pytest.fixture(scope="session")
def windows(dataset):
    return dataset.window("train"), dataset.window("validation")


@pytest.fixture(scope="session")
def some(dataset):
    """Sixty test applications."""
    return dataset.examples.take(dataset.rows_of("test")[np.arange(60)])
