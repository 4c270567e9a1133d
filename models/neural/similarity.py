"""The similarity graph of Homophily-GAT: each borrower's most similar training borrowers, found with Faiss."""

from functools import cached_property
from typing import Any

import numpy as np

# Whole numbers of this size multiply exactly in float32, so a search never depends on its batch.
GRID = 1024
CANDIDATES_PER_NEIGHBOUR = 4


class Borrowers:
    """Similarity is `mix` x the cosine of the numbers + (1 - `mix`) x the Jaccard index of the categories."""

    def __init__(self, inputs: np.ndarray, dummies: np.ndarray, mix: float) -> None:
        """Rows of `inputs` are distinct. `dummies` marks its categorical columns, positive when set."""
        self.inputs, self.dummies, self.mix = inputs, dummies, mix
        self.numbers, self.sets = self._parts(inputs)
        self._places = {_content(row): at for at, row in enumerate(inputs)}

    def search(self, inputs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the borrower equal to it and the `count` most similar others. -1 is none."""
        itself = np.array([self._places.get(_content(row), -1) for row in inputs])
        numbers, sets = self._parts(inputs)
        wanted = count * CANDIDATES_PER_NEIGHBOUR + 1
        found = self._index.search(self._vectors(numbers, sets), wanted)[1]
        similarity = np.empty(found.shape)
        for rank, others in enumerate(found.T):
            cosine = (numbers * self.numbers[others]).sum(axis=1)
            jaccard = (sets & self.sets[others]).sum(axis=1) / (sets | self.sets[others]).sum(axis=1).clip(1)
            absent = (others < 0) | (others == itself)
            similarity[:, rank] = np.where(absent, -np.inf, self.mix * cosine + (1 - self.mix) * jaccard)
        best = np.lexsort((found, -similarity.round(9)))[:, :count]
        return itself, np.take_along_axis(np.where(np.isinf(similarity), -1, found), best, 1)

    def _parts(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _unit(inputs[:, ~self.dummies].astype(float)), inputs[:, self.dummies] > 0

    def _vectors(self, numbers: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Jaccard is no inner product, so the sets' cosine picks the candidates that it then ranks."""
        joined = np.hstack([self.mix**0.5 * numbers, (1 - self.mix) ** 0.5 * _unit(sets.astype(float))])
        return np.ascontiguousarray((joined * GRID).round(), np.float32)

    @cached_property
    def _index(self) -> Any:
        import faiss

        index = faiss.IndexFlatIP(self.inputs.shape[1])
        index.add(self._vectors(self.numbers, self.sets))
        return index


def same_outcome(neighbours: np.ndarray, own: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The paper's filter: keep an edge only when both of its ends had the same outcome."""
    return np.where(outcomes[neighbours] == own[:, None], neighbours, -1)


def _content(row: np.ndarray) -> bytes:
    return row.astype(np.float32).tobytes()


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
