"""What the neural models share: fitting, scoring, integrated gradients and files."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import Labelled, Model
from spillover.models.neural.batches import Batch, Scales, Tensors
from spillover.models.neural.training import device, optimise, predict, repeatable
from spillover.models.preprocess import Preprocessor, Recipe

# Gauss-Legendre points along the path from the typical application to this one.
POINTS, POINT_WEIGHTS = (
    torch.tensor(values / 2 + shift, dtype=torch.float32)
    for values, shift in zip(np.polynomial.legendre.leggauss(4), (0.5, 0), strict=True)
)
EXPLAINING_BATCH = 256


class Architecture(nn.Module):
    """Maps a `Batch` to logits, applicants x members. Most networks have one member."""

    def attention(self, batch: Batch) -> Tensor | None:
        """Each edge's part of its applicant's attention, for networks that attend to neighbours."""
        return None


class GatedNetwork(nn.Module):
    """An architecture with its input gates, scales and offset: everything that is saved as one state dict.

    The offset starts the logits at the book's default rate. Each input passes through a gate, which training
    pushes towards zero: a book has few defaults and many columns, and most columns say nothing.
    """

    offset: Tensor

    def __init__(self, network: Architecture, spec: FeatureSpec, inputs: int) -> None:
        super().__init__()
        self.network, self.scales = network, Scales(spec)
        self.own_gates, self.profile_gates = (
            nn.Parameter(torch.ones(n)) for n in (inputs, len(spec.profile))
        )
        self.register_buffer("offset", torch.zeros(1))

    def forward(self, batch: Batch) -> Tensor:
        return self.network(self.gated(batch)) + self.offset

    def gated(self, batch: Batch) -> Batch:
        own_gates, profile_gates = self.own_gates.abs(), self.profile_gates.abs()
        of_records = profile_gates[: batch.records.shape[1]]
        return replace(
            batch,
            own=batch.own * own_gates,
            profiles=batch.profiles * profile_gates,
            records=batch.records * of_records,
            members=batch.members * of_records,
        )

    def openness(self) -> Tensor:
        return self.own_gates.abs().sum() + self.profile_gates.abs().sum()


class NeuralModel(Model):
    # The columns of the table that it reads, and which other parts of a `Batch`.
    roles: ClassVar[tuple[str, ...]] = ("own", "network")
    reads: ClassVar[tuple[str, ...]] = ("profiles",)
    recipe: ClassVar[Recipe] = "dense"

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

    def fit(self, train: Labelled, validation: Labelled, seed: int) -> None:
        self.preprocessor = Preprocessor.fit(train, self.columns(), self.recipe)
        self.prepare(train)
        with repeatable(seed):
            self.gated_network = GatedNetwork(self.build(), self.spec, self.preprocessor.width)
            self.gated_network.scales.fit(train.examples)
            self.gated_network.offset[:] = torch.tensor(train.defaults.mean()).logit()
            self.gated_network.to(device())
            rows = self.tensors(train.examples, train.defaults)
            defaults = torch.tensor(train.defaults, dtype=torch.float32, device=device())
            optimise(
                self.gated_network,
                rows,
                defaults,
                self.tensors(validation.examples),
                validation.defaults,
                self.options,
            )
        # Scoring is always on a CPU, so that a PD is the same in training and in service.
        self.gated_network.cpu().requires_grad_(False)

    def tensors(self, examples: Examples, defaults: np.ndarray | None = None) -> Tensors:
        own = self.preprocessor.centred(examples, defaults)
        return Tensors(
            examples,
            own,
            self.gated_network.scales,
            self.look_up(examples, defaults),
            "records" in self.reads,
        )

    def logits(self, examples: Examples) -> np.ndarray:
        return predict(self.gated_network, self.tensors(examples))

    def attributions(self, examples: Examples) -> np.ndarray:
        """Integrated gradients (Aumann-Shapley values), with the applicant's links held as they are."""
        rows = self.tensors(examples)
        return np.concatenate(
            [self._integrate(rows, part) for part in torch.arange(len(rows)).split(EXPLAINING_BATCH)]
        )

    @torch.no_grad()
    def attention(self, examples: Examples) -> np.ndarray | None:
        rows = self.tensors(examples)
        parts = [
            self.gated_network.network.attention(self.gated_network.gated(rows.batch(part)))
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
        self.gated_network = GatedNetwork(self.build(), self.spec, self.preprocessor.width)
        self.gated_network.load_state_dict(load_file(folder / "network.safetensors"))
        self.gated_network.eval().requires_grad_(False)

    @property
    def inputs(self) -> set[str]:
        return {*self.preprocessor.sources, *(name for part in self.reads for name in self._factors(part))}

    def _factors(self, part: str) -> list[str]:
        spec = self.spec
        if part == "periods":
            return [names.EVENTS] if spec.event_kinds else []
        if part == "members":
            return [names.group(column.name) for column in spec.groups]
        return [names.neighbours(family) for family in spec.families]

    @torch.enable_grad()
    def _integrate(self, rows: Tensors, chosen: Tensor) -> np.ndarray:
        count, points = len(chosen), len(POINTS)
        batch = rows.batch(chosen.repeat(points))
        path = batch.scaled(POINTS.repeat_interleave(count))
        parts = ("own", *self.reads)
        inputs = [getattr(path, part).requires_grad_() for part in parts]
        total = self.gated_network(path).mean(dim=1) @ POINT_WEIGHTS.repeat_interleave(count)
        slopes = torch.autograd.grad(total, inputs, allow_unused=True, materialize_grads=True)
        moves = {
            part: (slope * getattr(batch, part)).numpy() for part, slope in zip(parts, slopes, strict=True)
        }
        totals = self.preprocessor.by_factor(
            moves.pop("own").reshape(points, count, -1).sum(axis=0), self.spec
        )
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
