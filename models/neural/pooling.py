"""The graph half of `blend`: several small networks that pool each family of neighbours, trained side by side."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from features.layout import Layout
from models.base import option
from models.neural.batches import Batch
from models.neural.layers import Linears, add_up, uniform
from models.neural.model import Network, NeuralModel
from models.neural.training import Schedule


@dataclass(frozen=True)
class PoolingOptions(Schedule):
    members: int = option(4, ge=1, le=64)
    width: int = option(32, ge=1, le=1024)
    neighbour_width: int = option(8, ge=1, le=256)


class PoolingNetwork(Network):
    def __init__(self, layout: Layout, inputs: int, options: PoolingOptions) -> None:
        super().__init__()
        members, width = options.members, options.width
        self.members, self.families = members, len(layout.families)
        messages = members * options.neighbour_width
        self.message = nn.Linear(len(layout.profile) + 1, messages)
        self.relation = uniform(len(layout.relations), messages, fan_in=16)
        self.own = Linears(members, inputs, width)
        self.around = Linears(members, self.families * options.neighbour_width, width)
        self.second = Linears(members, width, width)
        self.out = Linears(members, width, 1)
        self.straight = nn.Parameter(torch.zeros(inputs, members))
        self.dropout = nn.Dropout(options.dropout)

    def forward(self, batch: Batch) -> Tensor:
        hidden = self.own(batch.own)
        if self.families:
            described = torch.cat([batch.profiles, batch.weight[:, None]], dim=1)
            messages = silu(self.message(described) + self.relation.index_select(0, batch.relation))
            slot = batch.applicant * self.families + batch.family
            pooled = add_up(messages * batch.share[:, None], slot, len(batch) * self.families)
            by_member = (
                pooled.view(len(batch), self.families, self.members, -1).permute(2, 0, 1, 3).flatten(2)
            )
            hidden = hidden + self.around(by_member)
        hidden = self.dropout(silu(hidden))
        return self.out(hidden + silu(self.second(hidden)))[:, :, 0].T + batch.own @ self.straight


class Pooling(NeuralModel):
    Options = PoolingOptions

    def build(self) -> PoolingNetwork:
        return PoolingNetwork(self.layout, self.preprocessor.width, self.options)
