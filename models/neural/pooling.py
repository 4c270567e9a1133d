"""The graph half of `blend`: several small, sparse networks that pool each family of neighbours."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from features import names
from features.layout import Layout
from models.base import option
from models.neural.batches import Batch
from models.neural.layers import Dropout, Linears, add_up, uniform
from models.neural.model import Network, NeuralModel
from models.neural.training import Schedule


@dataclass(frozen=True)
class PoolingOptions(Schedule):
    members: int = option(4, ge=1, le=64)
    width: int = option(32, ge=1, le=1024)
    neighbour_width: int = option(8, ge=1, le=256)


class PoolingNetwork(Network):
    """Its members learn side by side and independently. Their mean is steadier than any one of them.

    Known defaults reach the logit only through positive weights, so that one never lowers a PD.
    """

    rising: Tensor
    readable: Tensor

    def __init__(self, layout: Layout, rising: list[bool], options: PoolingOptions) -> None:
        super().__init__()
        inputs, readable = len(rising), [not names.counts_defaults(name) for name in layout.profile]
        self.register_buffer("rising", torch.tensor(rising), persistent=False)
        self.register_buffer("readable", torch.tensor(readable), persistent=False)
        members, width, inner = options.members, options.width, options.neighbour_width
        self.members, self.families = members, len(layout.families)
        self.message = nn.Linear(len(layout.profile), members * inner)
        self.relation = uniform(len(layout.relations), members * inner, fan_in=16)
        self.by_weight = uniform(len(layout.relations), members * inner, fan_in=64)
        # One risk for each neighbour, whatever its family, so that every edge teaches what a weak firm is.
        self.risk = uniform(members, inner, fan_in=inner)
        self.own, self.around = (
            Linears(members, inputs, width),
            Linears(members, self.families * inner, width),
        )
        self.second, self.out = Linears(members, width, width), Linears(members, width, 1)
        self.straight = nn.Parameter(torch.zeros(inputs, members))
        self.contagion = nn.Parameter(torch.full((self.families, members), 0.5))
        self.dropout = Dropout(options.dropout)

    def forward(self, batch: Batch) -> Tensor:
        straight = torch.where(self.rising[:, None], softplus(10 * self.straight) / 10, self.straight)
        hidden, logits = self.own(batch.own * ~self.rising), batch.own @ straight
        if self.families:
            relation, by_weight = (
                part.index_select(0, batch.relation) for part in (self.relation, self.by_weight)
            )
            messages = silu(
                self.message(batch.profiles * self.readable) + relation + by_weight * batch.weight[:, None]
            )
            slot = batch.applicant * self.families + batch.family
            pooled = add_up(messages * batch.share[:, None], slot, len(batch) * self.families)
            pooled = pooled.view(len(batch), self.families, *self.risk.shape)
            hidden = hidden + self.around(pooled.permute(2, 0, 1, 3).flatten(2))
            logits = logits + ((pooled * self.risk).sum(dim=3) * self.contagion).sum(dim=1)
        hidden = self.dropout(silu(hidden))
        return logits + self.out(hidden + silu(self.second(hidden)))[:, :, 0].T


class Pooling(NeuralModel):
    Options = PoolingOptions

    def build(self) -> PoolingNetwork:
        return PoolingNetwork(self.layout, self.preprocessor.rising, self.options)
