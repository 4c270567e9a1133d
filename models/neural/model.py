"""What the neural models share: fitting, scoring, integrated gradients and files."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.models.base import Labelled, Model
from spillover.models.devices import resolve
from spillover.models.neural.additive import AdditiveNetwork, Channels
from spillover.models.neural.batches import Tensors
from spillover.models.neural.network import Architecture, GatedNetwork
from spillover.models.neural.training import optimise, predict, repeatable
from spillover.models.preprocess import Preprocessor, Recipe

# Gauss-Legendre points along the path from the typical application to this one.
POINTS, POINT_WEIGHTS = (
    torch.tensor(values / 2 + shift, dtype=torch.float32)
    for values, shift in zip(np.polynomial.legendre.leggauss(4), (0.5, 0), strict=True)
)
EXPLAINING_BATCH = 256


class NeuralModel(Model):
    uses_gpu = True
    # The columns of the table that it reads, and which other parts of a `Batch`.
    roles: ClassVar[tuple[str, ...]] = ("own", "network")
    reads: ClassVar[tuple[str, ...]] = ("profiles",)

    @property
    def recipe(self) -> Recipe:
        return "dense"

    @abstractmethod
    def build(self) -> Architecture:
        """A new network, sized by `self.spec` and `self.preprocessor`."""

    def columns(self) -> list[str]:
        return self.spec.columns_in(*self.roles)

    def channels(self) -> Channels:
        """The relations through which the additive network reads neighbours."""
        count = len(self.spec.relations)
        return Channels(range(count) if "profiles" in self.reads else [-1] * count)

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
        own_profile = None
        if network.additive is not None and network.additive.whole:
            columns, places = self._own_profile
            own_profile = np.full((len(own), len(self.spec.profile)), np.nan, np.float32)
            own_profile[:, columns] = np.arcsinh(examples.table[:, places])
        return Tensors(
            examples,
            own,
            network.scales,
            self.look_up(examples, defaults),
            "records" in self.reads and network.network is not None,
            own_profile,
        )

    @property
    def directions(self) -> np.ndarray:
        """For each column of `Batch.own`. Whether a value is blank has no direction."""
        return self.spec.directions(self.preprocessor.sources or [""]) * ~self.preprocessor.dummies

    def logits(self, examples: Examples) -> np.ndarray:
        return predict(self.gated_network, self.tensors(examples))

    def attributions(self, examples: Examples) -> np.ndarray:
        """The curves' own values, and integrated gradients (Aumann-Shapley values) of the rest.

        The applicant's links are held as they are.
        """
        rows = self.tensors(examples)
        return np.concatenate(
            [self._integrate(rows, part) for part in torch.arange(len(rows)).split(EXPLAINING_BATCH)]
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
            folder / "network.safetensors",
        )

    def load(self, folder: Path) -> None:
        self.preprocessor = Preprocessor.load(folder)
        self.restore(folder)
        state = load_file(folder / "network.safetensors")
        # Release 0.1.0 had no additive network, whatever today's options say.
        self.gated_network = self._assemble(self.options.additive if "additive.share" in state else [0.0])
        self.gated_network.load_state_dict(state)
        self.gated_network.eval().requires_grad_(False)

    @property
    def inputs(self) -> set[str]:
        return {*self.preprocessor.sources, *(name for part in self.reads for name in self._factors(part))}

    def _assemble(self, shares: Sequence[float]) -> GatedNetwork:
        """Only the parts that one of these shares of the additive network needs."""
        read = set(self.preprocessor.sources) & set(self.spec.columns)
        columns = [at for at, name in enumerate(self.spec.profile) if name in read]
        # The columns of a profile that the model reads of the applicant too, and their places in the table.
        self._own_profile = columns, [self.spec.places[self.spec.profile[at]] for at in columns]
        deep, additive = self.build() if min(shares) < 1 else None, None
        own, profile = self.directions, self.spec.profile_directions
        if max(shares) > 0 or own.any() or profile.any():
            additive = AdditiveNetwork(own, profile, self.channels(), whole=max(shares) > 0)
        return GatedNetwork(deep, self.spec, self.preprocessor.width, additive)

    def _factors(self, part: str) -> list[str]:
        spec = self.spec
        if part == "periods":
            return [names.EVENTS] if spec.event_kinds else []
        if part == "members":
            return [names.group(column.name) for column in spec.groups]
        return [names.neighbours(family) for family in spec.families]

    @torch.enable_grad()
    def _integrate(self, rows: Tensors, chosen: Tensor) -> np.ndarray:
        count, points, network = len(chosen), len(POINTS), self.gated_network
        batch = rows.batch(chosen.repeat(points))
        path = batch.scaled(POINTS.repeat_interleave(count))
        parts = ("own", "own_profile", *self.reads)
        inputs = [getattr(path, part).requires_grad_() for part in parts]
        total = network.without_curves(path) @ POINT_WEIGHTS.repeat_interleave(count)
        slopes = torch.autograd.grad(total, inputs, allow_unused=True, materialize_grads=True)
        moves = {
            part: (slope * getattr(batch, part)).numpy() for part, slope in zip(parts, slopes, strict=True)
        }
        if network.additive is not None:
            for part, terms in network.additive.terms(rows.batch(chosen)).items():
                if part in moves:
                    # The batch begins with one whole copy of the chosen rows.
                    moves[part][: len(terms)] += terms.numpy()
        own, own_profile = (moves.pop(part).reshape(points, count, -1).sum(axis=0) for part in parts[:2])
        totals = self.preprocessor.by_factor(own, self.spec)
        totals[:, self._own_profile[1]] += own_profile[:, self._own_profile[0]]
        for part, move in moves.items():
            places = np.array([self.spec.places[name] for name in self._factors(part)], int)
            if not move.size:
                continue
            if part in ("profiles", "records"):
                edge = batch.record_edge if part == "records" else slice(None)
                at = batch.applicant[edge].numpy() % count, places[batch.family[edge].numpy()]
                np.add.at(totals, at, move.sum(axis=1))
            else:
                totals[:, places] += move.reshape(points, count, len(places), -1).sum(axis=(0, 3))
        return totals
