import numpy as np
import pytest

from book import versions
from book.ledger import Ledger
from features.generation import Generation
from models.dataset import Dataset, draw_sample
from tests.support import AS_OF


@pytest.fixture(scope="session")
def dataset(trained):
    state = Ledger(trained).state()
    sample = draw_sample(trained, versions.load(trained, state.book), AS_OF)
    return Dataset(trained, Generation.open(trained, state.generation), sample)


@pytest.fixture(scope="session")
def windows(dataset):
    return dataset.window("train"), dataset.window("validation")


@pytest.fixture(scope="session")
def some(dataset):
    """Sixty test applications."""
    return dataset.examples.take(dataset.rows_of("test")[np.arange(60)])
