"""A figure is one named number for each party, listed only where it is not zero."""

import numpy as np

# A name, the parties that have the figure, and their values.
Figure = tuple[str, np.ndarray, np.ndarray]


def sparse_figures(dense: dict[str, np.ndarray]) -> list[Figure]:
    """From arrays with a value for every party."""
    return [(name, (at := np.flatnonzero(values)), values[at]) for name, values in dense.items()]


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Zero where there is no whole."""
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
