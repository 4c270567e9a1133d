"""What the neural models share: fitting, scoring, integrated gradients and files."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from spillover.features.dataset.examples import Examples
from spillover.models.base import Labelled
from spillover.models.devices import resolve
from spillover.models.neural.additive import AdditiveNetwork
from spillover.models.neural.additive_arithmetic import POINT_WEIGHTS, POINTS
from spillover.models.neural.batches import Tensors
from spillover.models.neural.inputs import WEIGHTS, NetworkInputs
from spillover.models.neural.network import Architecture, GatedNetwork
from spillover.models.neural.training import optimise, predict, repeatable
from spillover.models.preprocess import Preprocessor, Recipe

EXPLAINING_BATCH = 256


class NeuralModel(NetworkInputs):
    uses_gpu = True

    @property
    def recipe(self) -> Recipe:
        return "dense"

    @abstractmethod
    def build(self) -> Architecture:
        """A new network, sized by `self.spec` and `self.preprocessor`."""

    def columns(self) -> list[str]:
        return self.spec.columns_in(*self.roles)

    def prepare(self, train: Labelled) -> None:
        """Fit whatever the network needs before it is built."""

    def restore(self, folder: Path) -> None:
        """Load what `prepare` fitted."""

    def look_up(self, examples: Examples, defaults: np.ndarray | None) -> np.ndarray | None:
        """Fills `Batch.extra`. `defaults` comes with the training rows only."""
        return None

    def fit(self, train: Labelled, validation: Labelled | None, seed: int) -> None:
        self.preprocessor = Preprocessor.fit(train, self.columns(), self.recipe)
        self.prepare(train)
        where = torch.device(resolve(train.device))
        with repeatable(seed, where):
            self.gated_network = network = self._assemble(self.options.additive)
            network.scales.fit(train.examples)
            network.offset[:] = torch.tensor(np.average(train.defaults, weights=train.weights)).logit()
            network.to(where)
            rows = self.tensors(train.examples, train.defaults, train.clusters)
            if network.additive is not None:
                network.additive.fit(rows)
            watched = None if validation is None else (self.tensors(validation.examples), validation)
            optimise(network, rows, train, watched, self.options, seed)
        # Scoring is always on a CPU, so that a PD is the same in training and in service.
        self.gated_network.cpu().requires_grad_(False)

    def tensors(
        self, examples: Examples, defaults: np.ndarray | None = None, clusters: np.ndarray | None = None
    ) -> Tensors:
        own, network = self.preprocessor.centred(examples, defaults, clusters), self.gated_network
        whole = network.additive is not None and network.additive.whole
        return Tensors(
            examples,
            own,
            network.scales,
            self.look_up(examples, defaults),
            "records" in self.reads and network.network is not None,
            self._own_profiles(examples) if whole else None,
        )

    def logits(self, examples: Examples) -> np.ndarray:
        return predict(self.gated_network, self.tensors(examples))

    def attributions(self, examples: Examples) -> np.ndarray:
        """The curves' own values, and integrated gradients (Aumann-Shapley values) of the rest.

        The applicant's links are held as they are.
        """
        rows = self.tensors(examples)
        return np.concatenate(
            [self._attribute(rows, part) for part in torch.arange(len(rows)).split(EXPLAINING_BATCH)]
        )

    @torch.no_grad()
    def attention(self, examples: Examples) -> np.ndarray | None:
        if (network := self.gated_network.network) is None:
            return None
        rows = self.tensors(examples)
        parts = [
            network.attention(self.gated_network.gated(rows.batch(part)))
            for part in torch.arange(len(rows)).split(1024)
        ]
        return None if parts[0] is None else np.concatenate(parts)  # type: ignore[arg-type]

    def save(self, folder: Path) -> None:
        self.preprocessor.save(folder)
        save_file(
            {name: value.contiguous() for name, value in self.gated_network.state_dict().items()},
            folder / WEIGHTS,
        )

    def load(self, folder: Path) -> None:
        self.preprocessor = Preprocessor.load(folder)
        self.restore(folder)
        state = load_file(folder / WEIGHTS)
        # Release 0.1.0 had no additive network, whatever today's options say.
        self.gated_network = self._assemble(self.options.additive if "additive.share" in state else [0.0])
        self.gated_network.load_state_dict(state)
        self.gated_network.eval().requires_grad_(False)

    def _assemble(self, shares: Sequence[float]) -> GatedNetwork:
        """Only the parts that one of these shares of the additive network needs."""
        self._find_own_profile()
        deep, additive = self.build() if min(shares) < 1 else None, None
        own, profile = self.directions, self.spec.profile_directions
        if max(shares) > 0 or own.any() or profile.any():
            additive = AdditiveNetwork(own, profile, self.channels(), whole=max(shares) > 0)
        return GatedNetwork(deep, self.spec, self.preprocessor.width, additive)

    def _attribute(self, rows: Tensors, chosen: Tensor) -> np.ndarray:
        network, totals = self.gated_network, np.zeros((len(chosen), len(self.spec.factors)))
        if network.additive is not None:
            batch = rows.batch(chosen)
            totals += self._by_factor(network.additive.terms(batch), batch, len(chosen))
        return totals if network.network is None else totals + self._integrate(rows, chosen)

    @torch.enable_grad()
    def _integrate(self, rows: Tensors, chosen: Tensor) -> np.ndarray:
        points, weights = (
            torch.tensor(values.repeat(len(chosen)), dtype=torch.float32)
            for values in (POINTS, POINT_WEIGHTS)
        )
        batch = rows.batch(chosen.repeat(len(POINTS)))
        path = batch.scaled(points)
        parts = ("own", "own_profile", *self.reads)
        inputs = [getattr(path, part).requires_grad_() for part in parts]
        total = self.gated_network.deep_part(path) @ weights
        slopes = torch.autograd.grad(total, inputs, allow_unused=True, materialize_grads=True)
        moves = {part: slope * getattr(batch, part) for part, slope in zip(parts, slopes, strict=True)}
        return self._by_factor(moves, batch, len(chosen))
