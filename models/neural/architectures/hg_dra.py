"""HG-DRA: a hypergraph network and dynamic relational attention (DRAG), fused through Mish."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, mish
from torch_geometric.utils import softmax

from spillover.features import names
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import option
from spillover.models.neural.additive_arithmetic import Channels
from spillover.models.neural.batches import Batch
from spillover.models.neural.hypergraph import Hyperedges
from spillover.models.neural.layers import Dropout, TypedLinear, add_up, by_type, dense, uniform
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.network import Architecture
from spillover.models.neural.options import TrainingOptions


@dataclass(frozen=True)
class HgDraOptions(TrainingOptions):
    heads: int = option(2, ge=1, le=16)
    head_width: int = option(8, ge=1, le=256)
    depth: int = option(2, ge=1, le=3)
    without: Literal["nothing", "hgnn", "attention", "own-features"] = "nothing"


class DynamicAttention(nn.Module):
    """GATv2's attention of each query over its candidates, with separate weights for each type of query."""

    def __init__(self, types: int, heads: int, head_width: int, slope: float) -> None:
        super().__init__()
        self.heads, self.head_width, self.slope = heads, head_width, slope
        width = heads * head_width
        self.query, self.key, self.value = (TypedLinear(types, width, width) for _ in range(3))
        self.vector = uniform(max(types, 1), heads, head_width, fan_in=head_width)

    def forward(
        self,
        queries: Tensor,
        candidates: Tensor,
        slot: Tensor,
        kind: Tensor | None = None,
        bias: Tensor | float = 0.0,
    ) -> tuple[Tensor, Tensor]:
        """Candidate `i` competes for query `slot[i]`. Gives each query's result and each candidate's weight."""
        kind = slot.new_zeros(len(queries)) if kind is None else kind
        theirs, shape = kind[slot], (len(candidates), self.heads, self.head_width)
        mixed = leaky_relu(
            self.query(queries, kind).index_select(0, slot) + self.key(candidates, theirs), self.slope
        )
        score = (mixed.view(shape) * by_type(self.vector, theirs)).sum(-1) + bias
        weights = softmax(score, slot, num_nodes=len(queries))
        values = self.value(candidates, theirs).view(shape) * weights[..., None]
        return leaky_relu(add_up(values.flatten(1), slot, len(queries))), weights.mean(dim=1)


class DragLayer(nn.Module):
    def __init__(self, relations: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.relations = relations
        self.over_neighbours = DynamicAttention(relations, heads, head_width, 0.2)
        self.over_relations = DynamicAttention(1, heads, head_width, 0.01)
        self.itself = nn.Linear(heads * head_width, heads * head_width)
        # DRAG has no edge weights, so amounts and holdings enter the score through this term.
        self.by_share = nn.Parameter(torch.ones(heads))

    def forward(self, own: Tensor, neighbours: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        pairs, slot = (batch.applicant * self.relations + batch.relation).unique(return_inverse=True)
        applicant, bias = pairs // self.relations, batch.share.clamp(min=1e-3).log()[:, None] * self.by_share
        by_relation, alpha = self.over_neighbours(
            own[applicant], neighbours, slot, pairs % self.relations, bias
        )
        everyone = torch.arange(len(own), device=own.device)
        candidates = torch.cat([by_relation, leaky_relu(self.itself(own))])
        state, beta = self.over_relations(own, candidates, torch.cat([applicant, everyone]))
        return state, alpha * beta[slot]


class HgDraNetwork(Architecture):
    def __init__(self, spec: FeatureSpec, inputs: int, options: HgDraOptions) -> None:
        super().__init__()
        self.without, width = options.without, options.heads * options.head_width
        self.own = nn.Linear(inputs, width)
        self.hyperedges, self.hgnn = Hyperedges(spec, width), nn.Linear(width, width)
        steps = [len(spec.profile)] + [width] * (options.depth - 1)
        self.neighbour_steps = nn.ModuleList(nn.Linear(step, width) for step in steps)
        relations = max(len(spec.relations), 1)
        self.layers = nn.ModuleList(DragLayer(relations, options.heads, options.head_width) for _ in steps)
        self.over_layers = DynamicAttention(1, options.heads, options.head_width, 0.01)
        self.project = nn.Linear(3 * width, width)
        self.indicators = dense(inputs, 2 * width, width, dropout=options.dropout)
        self.mix = nn.Parameter(torch.zeros(1))
        self.dropout, self.out = Dropout(options.dropout), nn.Linear(width, 1)

    def forward(self, batch: Batch) -> Tensor:
        own = self.own(batch.own)
        clusters = relations = torch.zeros_like(own)
        if self.without != "hgnn" and self.hyperedges.types:
            clusters = self.hgnn(self.dropout(self.hyperedges(batch).mean(dim=1).relu()))
        if self.without != "attention":
            relations = self.drag(own, batch)[0]
        fused = mish(self.project(self.dropout(torch.cat([clusters, relations, own], dim=1))))
        return self.out(torch.lerp(fused, self.indicators(batch.own), self.mix.sigmoid()))

    def drag(self, own: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        states, attention, neighbours = [own], [], batch.profiles
        for step, layer in zip(self.neighbour_steps, self.layers, strict=True):
            neighbours = leaky_relu(step(neighbours))
            state, weights = layer(states[-1], neighbours, batch)
            states.append(state)
            attention.append(weights)
        slot = torch.arange(len(own), device=own.device).repeat(len(states))
        return self.over_layers(own, torch.cat(states), slot)[0], torch.stack(attention).mean(dim=0)

    def attention(self, batch: Batch) -> Tensor | None:
        return None if self.without == "attention" else self.drag(self.own(batch.own), batch)[1]


class HgDra(NeuralModel):
    Options = HgDraOptions
    reads = ("profiles", "members")

    def columns(self) -> list[str]:
        if self.options.without == "own-features":
            return self.spec.columns_in("network")
        left_out = {"nothing": (), "hgnn": (names.GROUP,), "attention": (names.NETWORK,)}[
            self.options.without
        ]
        return [name for name in super().columns() if not name.startswith(left_out)]

    def channels(self) -> Channels:
        cut = self.options.without == "attention"
        return Channels([-1] * len(self.spec.relations)) if cut else super().channels()

    def build(self) -> HgDraNetwork:
        return HgDraNetwork(self.spec, self.preprocessor.width, self.options)
