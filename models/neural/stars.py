"""GAT and GIN over several snapshots, computed only for the applicant at the centre of each star.

Each equals PyG's layer run on the whole graph, with one layer for each snapshot and with node features
[own, 0] for applicants and [0, neighbour] for the rest. The tests hold them to that.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from models.neural.layers import Linears, add_up, uniform


@dataclass(frozen=True)
class Stars:
    """Spokes in order of snapshot. A slot is one applicant in one layer of one snapshot."""

    own: Tensor
    spokes: Tensor
    strengths: Tensor
    # (snapshot x applicants + applicant) x layers + layer
    slot: Tensor
    # How many spokes each snapshot has.
    sizes: list[int]
    layers: int


class Projection(nn.Module):
    """Each snapshot's linear map, applied to the centres (snapshots x applicants x width) and the spokes."""

    def __init__(self, snapshots: int, own: int, neighbour: int, width: int) -> None:
        super().__init__()
        self.own = uniform(snapshots, own, width, fan_in=own)
        self.neighbour = uniform(snapshots, neighbour, width, fan_in=neighbour)

    def forward(self, stars: Stars) -> tuple[Tensor, Tensor]:
        (centres,) = for_each_snapshot(stars.own, self.own)
        return centres, by_snapshot(stars.spokes, self.neighbour, stars.sizes)


def for_each_snapshot(rows: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
    """Snapshots x rows x outputs for each of the weights, all from one product."""
    joined = torch.cat(weights, dim=2)
    outputs = (rows @ joined.transpose(0, 1).flatten(1)).view(len(rows), len(joined), -1).transpose(0, 1)
    return outputs.split([weight.shape[2] for weight in weights], dim=2)


def by_snapshot(rows: Tensor, weights: Tensor, sizes: list[int]) -> Tensor:
    return torch.cat(
        [part @ weight for part, weight in zip(rows.split(sizes), weights.unbind(), strict=True)]
    )


class StarGat(nn.Module):
    def __init__(
        self, snapshots: int, own: int, neighbour: int, strengths: int, heads: int, width: int
    ) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.project = Projection(snapshots, own, neighbour, heads * width)
        self.source, self.target = (uniform(snapshots, 1, heads, width, fan_in=width) for _ in range(2))
        # Attention starts out following the last strength, which saves a small book from having to learn that.
        self.edge = nn.Parameter(torch.zeros(snapshots, strengths, heads).index_fill(1, torch.tensor(-1), 1))
        self.bias = nn.Parameter(torch.zeros(snapshots, 1, 1, heads * width))

    def forward(self, stars: Stars) -> tuple[Tensor, Tensor]:
        """Snapshots x applicants x layers x width, and each spoke's attention by head."""
        heads, width, layers, applicants = self.heads, self.width, stars.layers, len(stars.own)
        snapshots = len(self.bias)
        slots = snapshots * applicants * layers

        def folded(weights: Tensor, vector: Tensor) -> Tensor:
            """With the attention vector in the projection, a score needs no pass over the wide embedding."""
            return (weights.view(snapshots, -1, heads, width) * vector).sum(-1)

        own, neighbour = self.project.own, self.project.neighbour
        centres, as_target, own_score = for_each_snapshot(
            stars.own, own, folded(own, self.target), folded(own, self.target + self.source)
        )
        weights = torch.cat([neighbour, folded(neighbour, self.source)], dim=2)
        spokes, score = by_snapshot(stars.spokes, weights, stars.sizes).split([heads * width, heads], dim=1)
        score = score + by_snapshot(stars.strengths, self.edge, stars.sizes)
        score = leaky_relu(score + as_target.flatten(0, 1).index_select(0, stars.slot // layers), 0.2)
        # Measured from the applicant's own score, whose mass is then 1. The cap is far past saturation.
        own_score = leaky_relu(own_score, 0.2).flatten(0, 1).index_select(0, stars.slot // layers)
        mass = (score - own_score).clamp(max=60).exp()
        own_part = 1 / (1 + add_up(mass, stars.slot, slots))
        attention = mass * own_part.index_select(0, stars.slot)
        # Spreading the heads by a product is much faster on a CPU than broadcasting over a short last axis.
        spread = torch.eye(heads, device=mass.device).repeat_interleave(width, dim=1)
        around = add_up(spokes * (attention @ spread), stars.slot, slots).view(
            snapshots, applicants, layers, -1
        )
        return torch.addcmul(
            around + self.bias, centres[:, :, None], (own_part @ spread).view_as(around)
        ), attention


class StarGin(nn.Module):
    """MLP((1 + epsilon) x_i + sum of w_ij x_j). The MLP's first, linear, step is taken before the sum."""

    def __init__(self, snapshots: int, own: int, neighbour: int, width: int, epsilon: float) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.project = Projection(snapshots, own, neighbour, width)
        self.bias = nn.Parameter(torch.zeros(snapshots, 1, 1, width))
        self.second = Linears(snapshots, width, width)

    def forward(self, stars: Stars, weight: Tensor) -> Tensor:
        centres, spokes = self.project(stars)
        snapshots, applicants, width = centres.shape
        around = add_up(spokes * weight[:, None], stars.slot, snapshots * applicants * stars.layers)
        summed = (
            around.view(snapshots, applicants, -1, width)
            + (1 + self.epsilon) * centres[:, :, None]
            + self.bias
        )
        return self.second(summed.relu().flatten(1, 2)).view_as(summed)
