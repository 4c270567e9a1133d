"""MIXR (Zhao, Wei et al.): a firm's own risk from its events, and conducted risk from groups and relations."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, leaky_relu
from torch_geometric.utils import softmax

from spillover.features import names
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import Labelled, option
from spillover.models.neural.additive_arithmetic import Channels
from spillover.models.neural.batches import Batch
from spillover.models.neural.hypergraph import Hyperedges
from spillover.models.neural.layers import Dropout, TypedLinear, add_up, by_type
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.network import Architecture
from spillover.models.neural.options import TrainingOptions


@dataclass(frozen=True)
class MixrOptions(TrainingOptions):
    width: int = option(64, ge=1, le=1024)
    output_width: int = option(12, ge=1, le=256)
    event_width: int = option(20, ge=1, le=256)
    without: Literal["nothing", "intra-risk", "hypergraph", "relations"] = "nothing"


class EventEncoder(nn.Module):
    """Embedding each event and summing by period is one linear map of the period's decayed counts."""

    def __init__(self, kinds: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(kinds, width, bias=False)
        self.lstm = nn.LSTM(width, width, batch_first=True)

    def forward(self, periods: Tensor) -> Tensor:
        return self.lstm(self.embed(periods).flip(1))[0][:, -1]


class HierarchicalAttention(nn.Module):
    """Attention over each relation's neighbours, then over the relations."""

    weighted: Tensor

    def __init__(self, relations: int, width: int) -> None:
        super().__init__()
        self.relations = relations
        self.score, self.message = (
            TypedLinear(relations, 2 * width, width),
            TypedLinear(relations, width, width),
        )
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.prior, self.own_part = nn.Parameter(torch.ones(relations)), nn.Parameter(torch.ones(1))
        self.register_buffer("weighted", torch.zeros(relations, dtype=torch.bool))

    def forward(self, own: Tensor, neighbours: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The applicants' new states, and each edge's attention."""
        pairs, slot = (batch.applicant * self.relations + batch.relation).unique(return_inverse=True)
        applicant, relation = pairs // self.relations, pairs % self.relations
        score = leaky_relu(self.score(torch.cat([own[batch.applicant], neighbours], dim=1), batch.relation))
        weighted = self.weighted[batch.relation, None]
        shares = batch.share / add_up(batch.share, slot, len(pairs)).clamp(min=1e-9)[slot]
        alpha = torch.where(weighted, shares[:, None], softmax(score, slot, num_nodes=len(pairs)))
        messages = torch.where(weighted, self.message(neighbours, batch.relation), neighbours)
        by_relation = add_up(alpha * messages, slot, len(pairs))
        gate = (
            (self.query(own)[applicant] * self.key(by_relation)).sum(-1)
            * by_type(self.prior, relation)
            / own.shape[1] ** 0.5
        )
        beta = softmax(gate, applicant, num_nodes=len(own))
        conducted = add_up(beta[:, None] * self.value(by_relation), applicant, len(own))
        return conducted + self.own_part * gelu(own), alpha.mean(dim=1) * beta[slot]


class MixrNetwork(Architecture):
    def __init__(self, spec: FeatureSpec, inputs: int, options: MixrOptions) -> None:
        super().__init__()
        self.without, width, output = options.without, options.width, options.output_width
        has_events = bool(spec.event_kinds) and self.without != "intra-risk"
        self.events = EventEncoder(len(spec.event_kinds), options.event_width) if has_events else None
        self.intra = nn.Linear(inputs + has_events * options.event_width, width)
        self.dropout = Dropout(options.dropout)
        self.hyperedges = Hyperedges(spec, width)
        self.type_weights = nn.Parameter(torch.full((self.hyperedges.types, 1), 0.3))
        self.hyper = nn.Linear(width, output, bias=False)
        self.is_firm = spec.profile.index(names.IS_FIRM) if names.IS_FIRM in spec.profile else None
        self.applicant, self.neighbour = nn.Linear(width, output), TypedLinear(2, len(spec.profile), output)
        self.hierarchy = HierarchicalAttention(max(len(spec.relations), 1), output)
        self.out = nn.Linear(output, 1)

    def forward(self, batch: Batch) -> Tensor:
        own = self.encode(batch)
        risk = gelu(self.applicant(own)) if self.without == "relations" else self.conduct(own, batch)[0]
        if self.without != "hypergraph":
            risk = risk + self.hyper(((own[:, None] - self.hyperedges(batch)) * self.type_weights).sum(dim=1))
        return self.out(risk)

    def encode(self, batch: Batch) -> Tensor:
        parts = [batch.own] if self.events is None else [batch.own, self.events(batch.periods)]
        return self.dropout(self.intra(torch.cat(parts, dim=1)))

    def conduct(self, own: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        # Profiles are centred, so the `is_firm` figure is positive for a firm and negative for a person.
        is_firm = (
            batch.relation * 0 if self.is_firm is None else (batch.profiles[:, self.is_firm] >= 0).long()
        )
        return self.hierarchy(self.applicant(own), self.neighbour(batch.profiles, is_firm), batch)

    def attention(self, batch: Batch) -> Tensor | None:
        return None if self.without == "relations" else self.conduct(self.encode(batch), batch)[1]


class Mixr(NeuralModel):
    Options = MixrOptions
    reads = ("profiles", "periods", "members")
    _weighted: tuple[int, ...] = ()

    def columns(self) -> list[str]:
        left_out = {
            "nothing": (),
            "intra-risk": (names.EVENTS, names.EVENT_RECENCY),
            "hypergraph": (names.GROUP,),
            "relations": (names.NETWORK,),
        }[self.options.without]
        return [name for name in super().columns() if not name.startswith(left_out)]

    def channels(self) -> Channels:
        cut = self.options.without == "relations"
        return Channels([-1] * len(self.spec.relations)) if cut else super().channels()

    def prepare(self, train: Labelled) -> None:
        edges = train.examples.edges.cells
        by_relation = (edges["weight"][edges["relation"] == at] for at in range(len(self.spec.relations)))
        self._weighted = tuple(at for at, weights in enumerate(by_relation) if (weights != weights[:1]).any())

    def build(self) -> MixrNetwork:
        network = MixrNetwork(self.spec, self.preprocessor.width, self.options)
        network.hierarchy.weighted[list(self._weighted)] = True
        return network
