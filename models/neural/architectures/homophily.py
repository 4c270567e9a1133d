"""Homophily-GAT (Liu, Osterrieder et al.): attention over the most similar training borrowers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu

from spillover.features.dataset.examples import Examples
from spillover.models.base import TRAINING_ROWS, Labelled, option
from spillover.models.neural.batches import Batch
from spillover.models.neural.layers import Dropout, dense, uniform
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.network import Architecture
from spillover.models.neural.options import TrainingOptions
from spillover.models.neural.similarity import Borrowers, same_outcome

HEADS, HEAD_WIDTH = 8, 16
WIDTH = HEADS * HEAD_WIDTH
# Keeps a search linear in the size of the book.
MOST_BORROWERS = 20_000


@dataclass(frozen=True)
class HomophilyOptions(TrainingOptions):
    learning_rate: float = option(0.002, gt=0, le=1)
    dropout: float = option(0.3, ge=0, lt=1)
    epochs: int | None = option(10, ge=1)
    patience: int = option(3, ge=1)
    neighbours: int = option(5, ge=1, le=50)
    mix: float = option(0.7, ge=0, le=1)
    # `neighbours` filters only the edges beyond an applicant's own. `paper` filters a training row's own too.
    filter: Literal["neighbours", "paper", "none"] = "neighbours"


class TableGat(nn.Module):
    """A GAT layer for neighbours listed in a table: column 0 is the node itself, and -1 is no neighbour."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, WIDTH, bias=False)
        self.source, self.target = (uniform(HEADS, HEAD_WIDTH, fan_in=HEAD_WIDTH) for _ in range(2))
        self.bias = nn.Parameter(torch.zeros(WIDTH))

    def forward(self, nodes: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
        projected, flat = self.project(nodes).view(-1, HEADS, HEAD_WIDTH), table.clamp(min=0).flatten()
        score = (projected * self.source).sum(-1).index_select(0, flat).view(*table.shape, HEADS)
        score = leaky_relu(
            score + (projected.index_select(0, table[:, 0]) * self.target).sum(-1)[:, None], 0.2
        )
        attention = score.masked_fill(table[..., None] < 0, -torch.inf).softmax(dim=1)
        values = projected.index_select(0, flat).view(*table.shape, HEADS, HEAD_WIDTH)
        return (values * attention[..., None]).sum(dim=1).flatten(1) + self.bias, attention.mean(dim=2)


class HomophilyNetwork(Architecture):
    inputs: Tensor
    edges: Tensor
    dummies: Tensor

    def __init__(self, borrowers: Borrowers, edges: np.ndarray, dropout: float) -> None:
        super().__init__()
        for name, values in {
            "inputs": borrowers.inputs,
            "edges": edges,
            "dummies": borrowers.dummies,
        }.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        columns = borrowers.inputs.shape[1]
        self.numbers = nn.Sequential(nn.Linear(columns, WIDTH // 2), nn.LayerNorm(WIDTH // 2), nn.ReLU())
        self.categories = nn.Linear(columns, WIDTH // 2, bias=False)
        self.first, self.second, self.dropout = TableGat(), TableGat(), Dropout(dropout)
        self.readout = nn.Sequential(dense(2 * WIDTH, 64, dropout=dropout), nn.Linear(64, 1))

    def forward(self, batch: Batch) -> Tensor:
        return self.readout(self.propagate(batch)[0])

    def propagate(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each applicant's own and final embeddings, and the second layer's attention to its neighbours."""
        count, identity, near = len(batch), batch.extra[:, :1], batch.extra[:, 1:]
        far = self.edges[near].masked_fill(near[..., None] < 0, -1)
        # An edge back to a training applicant was kept because of its outcome, and would give that away.
        far = far.masked_fill(far == identity[..., None], -1)
        used, at = torch.cat([near[..., None], far], dim=2).clamp(min=0).unique(return_inverse=True)
        rows = torch.cat([batch.own, self.inputs[used]])
        nodes = torch.cat([self.numbers(rows * ~self.dummies), self.categories(rows * self.dummies)], dim=1)
        applicants = torch.arange(count, device=near.device)[:, None]
        around = at + count
        around[..., 1:].masked_fill_(far < 0, -1)
        egos = torch.cat([applicants, around[..., 0].masked_fill(near < 0, -1)], dim=1)
        hidden = self.dropout(elu(self.first(nodes, torch.cat([egos, around.flatten(0, 1)]))[0]))
        places = count + torch.arange(near.numel(), device=near.device).view_as(near)
        final, attention = self.second(
            hidden, torch.cat([applicants, places.masked_fill(near < 0, -1)], dim=1)
        )
        return torch.cat([nodes[:count], elu(final + hidden[:count])], dim=1), attention[:, 1:]


class HomophilyGat(NeuralModel):
    Options = HomophilyOptions
    roles = ("own",)
    reads = ()

    def prepare(self, train: Labelled) -> None:
        inputs = self._compared(train.examples)
        # Rows come in order of time, so these are the latest distinct borrowers.
        rows = np.sort(len(inputs) - 1 - np.unique(inputs[::-1], axis=0, return_index=True)[1])[
            -MOST_BORROWERS:
        ]
        self.stored = {
            "inputs": inputs[rows],
            "outcomes": train.defaults[rows],
            "rows": rows if train.places is None else train.places[rows],
        }
        self._index()
        edges = self.borrowers.search(inputs[rows], self.options.neighbours)[1]
        outcomes = self.stored["outcomes"]
        self.stored["edges"] = (
            edges if self.options.filter == "none" else same_outcome(edges, outcomes, outcomes)
        )

    def build(self) -> HomophilyNetwork:
        return HomophilyNetwork(self.borrowers, self.stored["edges"], self.options.dropout)

    def look_up(self, examples: Examples, defaults: np.ndarray | None) -> np.ndarray:
        """Each applicant's own place among the stored borrowers, then its nearest others."""
        itself, nearest = self.borrowers.search(self._compared(examples), self.options.neighbours)
        if defaults is not None and self.options.filter == "paper":
            nearest = same_outcome(nearest, defaults, self.stored["outcomes"])
        return np.column_stack([itself, nearest])

    @torch.no_grad()
    def similar_borrowers(self, examples: Examples) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        if not isinstance(network := self.gated_network.network, HomophilyNetwork):
            return None
        batch = self.tensors(examples).batch(torch.arange(len(examples)))
        near = batch.extra[:, 1:].numpy()
        attention = network.propagate(self.gated_network.gated(batch))[1]
        return (
            np.where(near < 0, -1, self.stored["rows"][near]),
            self.stored["outcomes"][near],
            attention.numpy(),
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_file(
            {name: np.ascontiguousarray(values) for name, values in self.stored.items()},
            folder / TRAINING_ROWS,
        )

    def restore(self, folder: Path) -> None:
        self.stored = load_file(folder / TRAINING_ROWS)
        self._index()

    def _compared(self, examples: Examples) -> np.ndarray:
        """A column with a direction must not choose the similar borrowers."""
        return self.preprocessor.centred(examples) * (self.directions == 0)

    def _index(self) -> None:
        self.borrowers = Borrowers(self.stored["inputs"], self.preprocessor.dummies, self.options.mix)
