import numpy as np

from spillover.features.dataset.examples import LINK, RECENT, Examples, Neighbours
from spillover.features.dataset.feature_spec import Column, FeatureSpec
from spillover.features.ragged import Ragged


def tabular(frame):
    """The examples of a book that has only these columns."""
    numbers, categories, count = (
        frame.select_dtypes("number"),
        frame.select_dtypes(exclude="number"),
        len(frame),
    )
    columns = ([Column(name, "applications", name) for name in part] for part in (numbers, categories))
    return Examples(
        FeatureSpec(*columns, [], [], [], [], [], [], [], has_statements=False),
        numbers.to_numpy(np.float32),
        categories.to_numpy(object, na_value=None),
        np.zeros((count, 5, 0), np.float32),
        np.zeros((count, 0, 0), np.float32),
        np.zeros(count, bool),
        np.zeros(count, bool),
        Ragged.of_bytes([b""] * count, LINK),
        Neighbours(np.empty(0, object), np.zeros((0, 1)), Ragged.of_bytes([], RECENT), np.zeros((0, 0))),
    )
