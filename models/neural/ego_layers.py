"""GAT and GIN over several snapshots, computed only for the applicant at the centre of each ego graph.

An ego graph is an applicant and the edges to its direct neighbours. Each edge sends the applicant one message
for each snapshot in which that neighbour has a record.

Each equals PyG's layer run on the whole graph, with one layer for each snapshot and with node features
[own, 0] for applicants and [0, neighbour] for the rest. The tests hold them to that.

Applicants and messages run along the last axis, since a CPU is slow to broadcast over a short one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, pad

from spillover.models.neural.layers import Linears, uniform

# An edge's strength is two inputs: its weight, and its share of the applicant's total.
STRENGTHS = 2


@dataclass(frozen=True)
class EgoGraphs:
    """A batch's messages, in order of snapshot. A layer is a kind of network: payments or ownership."""

    # Applicants x their own inputs.
    own: Tensor
    # For each snapshot, messages x the columns of the neighbour's record.
    records: Sequence[Tensor]
    # Messages x the other inputs: the neighbour's figures, the edge's relation, and last its strengths.
    about: Tensor
    # Where each message is summed: (snapshot x layers + layer) x applicants + applicant.
    slot: Tensor
    layers: int

    def centres(self, weights: Tensor) -> Tensor:
        """Project the applicants by `weights` (snapshots x inputs x outputs): outputs x snapshots x 1 x applicants."""
        outputs = weights.permute(2, 0, 1).flatten(0, 1) @ self.own.T
        return outputs.view(weights.shape[2], len(weights), 1, len(self.own))

    def messages(self, weights: Tensor) -> Tensor:
        """Project the messages by `weights` (snapshots x inputs x outputs): outputs x messages."""
        first, other = weights.mT.tensor_split([self.records[0].shape[1]], dim=2)
        about = self.about.split([len(part) for part in self.records])
        parts = zip(first.unbind(), self.records, other.unbind(), about, strict=True)
        return torch.cat([torch.addmm(b @ y.T, a, x.T) for a, x, b, y in parts], dim=1)

    def of_centre(self, values: Tensor) -> Tensor:
        """For each message, the values of its applicant in its snapshot."""
        slots = values.expand(-1, -1, self.layers, -1).flatten(1)
        return slots.gather(1, self.slot.expand(len(values), -1))

    def summed(self, values: Tensor) -> Tensor:
        """Sum outputs x messages for each applicant, giving outputs x snapshots x layers x applicants."""
        shape = len(self.records), self.layers, len(self.own)
        totals = values.new_zeros(len(values), shape[0] * shape[1] * shape[2])
        return totals.scatter_add_(1, self.slot.expand_as(values), values).unflatten(1, shape)


class EgoGat(nn.Module):
    def __init__(self, snapshots: int, own: int, neighbour: int, heads: int, width: int) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.own, self.neighbour = (uniform(snapshots, n, heads * width, fan_in=n) for n in (own, neighbour))
        self.source, self.target = (uniform(snapshots, 1, heads, width, fan_in=width) for _ in range(2))
        # Attention starts out following the edge's share, which saves a small book from having to learn that.
        self.edge = nn.Parameter(torch.zeros(snapshots, STRENGTHS, heads).index_fill(1, torch.tensor(-1), 1))
        self.bias = nn.Parameter(torch.zeros(heads * width, snapshots, 1, 1))

    def forward(self, egos: EgoGraphs) -> Tensor:
        """The applicants' embeddings, as width x snapshots x layers x applicants."""
        centres, messages, mass = self._terms(egos)
        total = egos.summed((messages.unflatten(0, (self.heads, -1)) * mass[:, None]).flatten(0, 1)).add_(
            centres
        )
        scale = (1 + egos.summed(mass)).reciprocal()
        return (total.unflatten(0, (self.heads, -1)) * scale[:, None]).flatten(0, 1) + self.bias

    def attention(self, egos: EgoGraphs) -> Tensor:
        """Each message's attention weight, as heads x messages."""
        mass = self._terms(egos)[2]
        return mass / (1 + egos.summed(mass).flatten(1)[:, egos.slot])

    def _terms(self, egos: EgoGraphs) -> tuple[Tensor, Tensor, Tensor]:
        """The projected centres and messages, and each message's softmax numerator relative to the self-loop's."""
        heads, width = self.heads, self.heads * self.width

        def folded(weights: Tensor, vector: Tensor) -> Tensor:
            """With the attention vector in the projection, a score needs no pass over the wide embedding."""
            return (weights.unflatten(2, (heads, -1)) * vector).sum(-1)

        weights = [self.own, folded(self.own, self.target), folded(self.own, self.target + self.source)]
        centres, as_target, itself = egos.centres(torch.cat(weights, dim=2)).split([width, heads, heads])
        weights = [
            _unweighted(self.neighbour),
            torch.cat([folded(self.neighbour, self.source), self.edge], dim=1),
        ]
        messages, score = egos.messages(torch.cat(weights, dim=2)).split([width, heads])
        score = leaky_relu(score + egos.of_centre(as_target), 0.2) - egos.of_centre(leaky_relu(itself, 0.2))
        # The cap keeps `exp` finite. Long before it, the softmax has given this message all the weight.
        return centres, messages, score.clamp(max=60).exp()


class EgoGin(nn.Module):
    """MLP((1 + epsilon) x_i + sum of w_ij x_j). The MLP's first, linear, step is taken before the sum."""

    def __init__(self, snapshots: int, own: int, neighbour: int, width: int, epsilon: float) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.own, self.neighbour = (uniform(snapshots, n, width, fan_in=n) for n in (own, neighbour))
        self.bias = nn.Parameter(torch.zeros(width, snapshots, 1, 1))
        self.second = Linears(snapshots, width, width)

    def forward(self, egos: EgoGraphs, weight: Tensor) -> Tensor:
        around = egos.summed(egos.messages(_unweighted(self.neighbour)) * weight)
        summed = around + (1 + self.epsilon) * egos.centres(self.own) + self.bias
        return self.second(summed.relu().flatten(2).permute(1, 2, 0)).permute(2, 0, 1).view(summed.shape)


def _unweighted(neighbour: Tensor) -> Tensor:
    """The neighbour weights with zeros for the strengths, which steer attention but are no part of a message."""
    return pad(neighbour, (0, 0, 0, STRENGTHS))
