"""The graph half of `blend`: several small, sparse networks that pool each family of neighbours."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from spillover.features import names
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.neural.batches import Batch
from spillover.models.neural.layers import Dropout, Linears, add_up, by_type, uniform
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.network import Architecture
from spillover.models.neural.options import PoolingOptions


class PoolingNetwork(Architecture):
    """Its members learn side by side and independently. Their mean is steadier than any one of them.

    `rising` and `readable` hold a model of release 0.1.0 to the rule that a known default never lowers a PD.
    In a later one those inputs are zero here, and the additive network reads them.
    """

    rising: Tensor
    readable: Tensor

    def __init__(self, spec: FeatureSpec, rising: list[bool], options: PoolingOptions) -> None:
        super().__init__()
        inputs, readable = len(rising), [not names.counts_defaults(name) for name in spec.profile]
        self.register_buffer("rising", torch.tensor(rising), persistent=False)
        self.register_buffer("readable", torch.tensor(readable), persistent=False)
        members, width, inner = options.members, options.width, options.neighbour_width
        self.members, self.families = members, len(spec.families)
        self.message = nn.Linear(len(spec.profile), members * inner)
        self.relation = uniform(len(spec.relations), members * inner, fan_in=16)
        self.by_weight = uniform(len(spec.relations), members * inner, fan_in=64)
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
            relation, by_weight = (by_type(part, batch.relation) for part in (self.relation, self.by_weight))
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
        return PoolingNetwork(self.spec, self.preprocessor.rising, self.options)
