"""The ensemble's network when it is wholly additive: `pooling` to train, and NumPy's arrays to score.

It sums in double precision and rounds to single, so a row's figures are the same to the bit in any batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.special import expit

from spillover.features.dataset.examples import Examples
from spillover.models.base import Labelled
from spillover.models.neural.additive_arithmetic import (
    AdditiveArithmetic,
    Channels,
    CurveArithmetic,
    Operations,
)
from spillover.models.neural.inputs import WEIGHTS, NetworkInputs
from spillover.models.preprocess import Preprocessor

# Rows at a time, so that their pieces stay in the processor's cache.
CHUNK = 256
State = dict[str, np.ndarray]


def _add_up(values: np.ndarray, slot: np.ndarray, slots: int) -> np.ndarray:
    if values.ndim == 1:
        return np.bincount(slot, values, slots)
    return np.array([np.bincount(slot, column, slots) for column in values.T]).T


NUMPY = Operations(
    np,
    silu=lambda values: values * expit(values),
    sigmoid=expit,
    addmm=lambda bias, left, right: bias + left @ right,
    add_up=_add_up,
    by_type=np.ndarray.take,
    fill_blanks=lambda values: np.copyto(values, 0, where=np.isnan(values)),
)


class Additive(NetworkInputs):
    exact_in_any_batch = True

    def fit(self, train: Labelled, validation: Labelled | None, seed: int) -> None:
        from spillover.models.neural.architectures.pooling import Pooling

        trained = Pooling(self.spec, self.options)
        trained.fit(train, validation, seed)
        state = {
            name: value.contiguous().numpy() for name, value in trained.gated_network.state_dict().items()
        }
        self._keep(trained.preprocessor, state)

    def logits(self, examples: Examples) -> np.ndarray:
        return self._each(lambda batch: np.add(*self._network.sums(batch)) + self._state["offset"], examples)

    def attributions(self, examples: Examples) -> np.ndarray:
        return self._each(
            lambda batch: self._by_factor(self._network.terms(batch), batch, len(batch.own)), examples
        )

    def save(self, folder: Path) -> None:
        self.preprocessor.save(folder)
        save_file(self._state, folder / WEIGHTS)

    def load(self, folder: Path) -> None:
        self._keep(Preprocessor.load(folder), load_file(folder / WEIGHTS))

    def _keep(self, preprocessor: Preprocessor, state: State) -> None:
        self.preprocessor, self._state = preprocessor, state
        self._find_own_profile()
        self._network = _Network(
            _within(state, "additive"), self.directions, self.spec.profile_directions, self.channels()
        )

    def _each(self, score: Callable[["_Batch"], np.ndarray], examples: Examples) -> np.ndarray:
        own, profiles = self.preprocessor.centred(examples), self._own_profiles(examples)
        edges, applicant, parts = examples.edges, examples.edges.owners, []
        for start in range(0, max(len(examples), 1), CHUNK):
            rows = slice(start, min(start + CHUNK, len(examples)))
            theirs = slice(edges.starts[rows.start], edges.starts[rows.stop])
            cells = edges.cells[theirs]
            used, node = np.unique(cells["node"], return_inverse=True)
            batch = _Batch(
                own[rows].astype(float),
                self._standard(profiles[rows]),
                self._standard(examples.neighbours.profiles[used]),
                node,
                applicant[theirs] - start,
                cells["relation"],
                self.spec.relation_families[cells["relation"]],
                cells["share"].astype(float),
            )
            parts.append(score(batch))
        return np.concatenate(parts).astype(np.float32).astype(float)

    def _standard(self, profiles: np.ndarray) -> np.ndarray:
        return NUMPY.standard(profiles.astype(float), self._state["scales.profile"])


@dataclass(frozen=True)
class _Batch:
    """As a `Batch`, but `profiles` has each neighbour once, since the copies of an application share theirs."""

    own: np.ndarray
    own_profile: np.ndarray
    profiles: np.ndarray
    node: np.ndarray
    applicant: np.ndarray
    relation: np.ndarray
    family: np.ndarray
    share: np.ndarray

    def by_edge(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.node, axis=0)


class _Curves(CurveArithmetic):
    operations = NUMPY

    def __init__(self, state: State, directions: np.ndarray) -> None:
        vars(self).update(state)
        self.inputs, self.columns = len(directions), np.arange(len(directions))
        self.directions = directions.astype(float)
        self._slopes = super().slopes()

    def slopes(self) -> np.ndarray:
        return self._slopes


class _Network(AdditiveArithmetic):
    operations, whole = NUMPY, True

    def __init__(self, state: State, own: np.ndarray, profile: np.ndarray, channels: Channels) -> None:
        vars(self).update({name: value for name, value in state.items() if "." not in name})
        self.own, self.profile = (
            _Curves(_within(state, "own"), own),
            _Curves(_within(state, "profile"), profile),
        )
        self.hidden, self.free_profile = SimpleNamespace(**_within(state, "hidden")), profile == 0
        self.channel, self.weighted = channels.marks.astype(float), channels.weighted


def _within(state: State, module: str) -> State:
    """A module's part of a state dict, in double precision."""
    parts = ((name.partition("."), value) for name, value in state.items())
    return {name: value.astype(float) for (outer, _, name), value in parts if outer == module}
