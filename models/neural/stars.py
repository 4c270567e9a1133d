"""GAT and GIN over several snapshots, computed only for the applicant at the centre of each star.

Each equals PyG's layer run on the whole graph, with one layer for each snapshot and with node features
[own, 0] for applicants and [0, neighbour] for the rest. The tests hold them to that.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu
from torch_geometric.utils import scatter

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
        centres = torch.bmm(stars.own.expand(len(self.own), -1, -1), self.own)
        return centres, by_snapshot(stars.spokes, self.neighbour, stars.sizes)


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
        heads, width, layers = self.heads, self.width, stars.layers
        centres, spokes = self.project(stars)
        snapshots, applicants = centres.shape[:2]
        slots = snapshots * applicants * layers
        centres = centres.view(snapshots, applicants, heads, width)
        as_target = (centres * self.target).sum(-1).view(-1, heads)
        own_score = leaky_relu(as_target + (centres * self.source).sum(-1).view(-1, heads), 0.2)
        own_score = own_score.repeat_interleave(layers, 0)
        # Folding the attention vector into the projection scores a spoke without touching its wide embedding.
        folded = (self.project.neighbour.view(snapshots, -1, heads, width) * self.source).sum(-1)
        score = by_snapshot(stars.spokes, folded, stars.sizes) + by_snapshot(
            stars.strengths, self.edge, stars.sizes
        )
        score = leaky_relu(score + as_target.index_select(0, stars.slot // layers), 0.2)

        top = torch.maximum(scatter(score.detach(), stars.slot, 0, slots, "max"), own_score.detach())
        mass, own_mass = (score - top.index_select(0, stars.slot)).exp(), (own_score - top).exp()
        total = add_up(mass, stars.slot, slots) + own_mass
        attention = mass / total.index_select(0, stars.slot)
        around = add_up((spokes.view(-1, heads, width) * attention[..., None]).flatten(1), stars.slot, slots)
        itself = centres[:, :, None] * (own_mass / total).view(snapshots, applicants, layers, heads, 1)
        return around.view(snapshots, applicants, layers, -1) + itself.flatten(3) + self.bias, attention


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
