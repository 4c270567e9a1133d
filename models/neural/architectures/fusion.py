"""The fusion paper's model: a GNN for each monthly snapshot, fused with the tabular features."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu, pad

from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.rows import WINDOW_MONTHS
from spillover.models.base import option
from spillover.models.neural.additive_arithmetic import Channels
from spillover.models.neural.batches import Batch
from spillover.models.neural.ego_layers import EgoGat, EgoGin, EgoGraphs
from spillover.models.neural.layers import Columnwise, Dropout, Linears, add_up, dense
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.network import Architecture
from spillover.models.neural.options import TrainingOptions
from spillover.models.preprocess import Recipe

# Snapshot 0 holds each neighbour's latest records of any age, since statements are often annual.
SNAPSHOTS = WINDOW_MONTHS + 1
# Each modality is split into this many tokens. With a single key, attention's softmax would be constant.
TOKENS = 4
TOKEN_WIDTH = 16
TRADE = (names.PAYER, names.PAYEE)


@dataclass(frozen=True)
class FusionOptions(TrainingOptions):
    # Fusion has a set of weights for each snapshot, so it needs stronger regularisation than the others.
    weight_decay: float = option(0.3, ge=0)
    sparsity: float = option(0.3, ge=0)
    # On few defaults the additive network ranks better, and on many the GNN does. Neither is ever left out.
    additive: tuple[float, ...] = option((0.2, 0.5, 0.8), min_length=1)
    preprocessing: Literal["dense", "paper"] = "dense"
    gnn: Literal["gat", "gin"] = "gat"
    strategy: Literal[
        "unimodal", "simple-concat", "simple-attention", "hybrid-concat", "hybrid-attention"
    ] = "hybrid-attention"
    layers: Literal["payments", "ownership", "both"] = "both"
    directed: bool = True
    weighted: bool = True
    heads: int = option(2, ge=1, le=16)
    width: int = option(8, ge=1, le=512)
    epsilon: float = option(0.0, ge=0)


def _layers(spec: FeatureSpec, options: FusionOptions) -> list[int]:
    """Each relation's layer, or -1 if it is left out."""
    ownership, payments = {"both": (1, 0), "payments": (-1, 0), "ownership": (0, -1)}[options.layers]
    return [payments if relation in TRADE else ownership for relation in spec.relations]


def _kinds(spec: FeatureSpec, options: FusionOptions) -> list[int]:
    """A number for each relation. Without direction, a relation shares its reverse's."""
    kinds = [
        r if options.directed else "trade" if r in TRADE else r.split(":", 1)[-1] for r in spec.relations
    ]
    return [sorted(set(kinds)).index(kind) for kind in kinds]


class FusionNetwork(Architecture):
    layer_of: Tensor
    kind_of: Tensor
    tabular_inputs: Tensor

    def __init__(self, spec: FeatureSpec, tabular: list[bool], options: FusionOptions) -> None:
        super().__init__()
        self.options, self.layers = options, 2 if options.layers == "both" else 1
        kinds = _kinds(spec, options)
        self.kinds = max(len(set(kinds)), 1)
        for name, values in {
            "layer_of": _layers(spec, options),
            "tabular_inputs": tabular,
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.long), persistent=False)
        one_hot = torch.eye(self.kinds)[kinds]
        self.register_buffer("kind_of", one_hot, persistent=False)

        sizes = SNAPSHOTS, len(tabular), len(spec.profile) + self.kinds
        width, dropout = options.heads * options.width, options.dropout
        self.gnn: EgoGat | EgoGin = (
            EgoGat(*sizes, options.heads, options.width)
            if options.gnn == "gat"
            else EgoGin(*sizes, width, options.epsilon)
        )
        self.dropout = Dropout(dropout)
        fused, columns = SNAPSHOTS * self.layers * width, partial(dense, dropout=dropout, linear=Columnwise)
        if options.strategy != "unimodal":
            self.hybrid = options.strategy.startswith("hybrid")
            self.network_a = (
                columns(fused, TOKENS * TOKEN_WIDTH)
                if self.hybrid
                else Linears(SNAPSHOTS, self.layers * width, TOKEN_WIDTH)
            )
            self.network_b = columns(len(tabular), 64, TOKENS * TOKEN_WIDTH)
            fused = (TOKENS + (TOKENS if self.hybrid else SNAPSHOTS)) * TOKEN_WIDTH
        if options.strategy.endswith("attention"):
            self.from_network, self.from_table = CrossAttention(), CrossAttention()
        self.head = nn.Sequential(columns(fused, 32), Columnwise(32, 1))

    def forward(self, batch: Batch) -> Tensor:
        embeddings = self.embed(batch)
        if self.options.strategy == "unimodal":
            return self.head(embeddings.flatten(0, 2)).T
        network, table = self.tokens(batch, embeddings)
        if self.options.strategy.endswith("attention"):
            network, table = (
                network + self.from_table(network, table),
                table + self.from_network(table, network),
            )
        return self.head(torch.cat([network, table]).flatten(0, 1)).T

    def embed(self, batch: Batch) -> Tensor:
        """The GNN's embedding of each applicant, as width x snapshots x layers x applicants."""
        egos, edge = self.egos(batch)
        if isinstance(self.gnn, EgoGat):
            embeddings = self.gnn(egos)
        else:
            share = batch.share[edge]
            embeddings = self.gnn(egos, share if self.options.weighted else torch.ones_like(share))
        return elu(embeddings)

    def egos(self, batch: Batch) -> tuple[EgoGraphs, Tensor]:
        """A message for each edge's latest profile and for each of its recent records, and each message's edge."""
        latest, rest = batch.profiles.tensor_split([batch.records.shape[1]], dim=1)
        records = [latest, *batch.records.split(batch.month_sizes.tolist())]
        edge = torch.cat([torch.arange(len(latest), device=latest.device), batch.record_edge])
        snapshot = torch.repeat_interleave(pad(batch.month_sizes, (1, 0), value=len(latest)))
        layer = self.layer_of.index_select(0, batch.relation)
        if self.layers == 1:
            kept = layer[edge] >= 0
            records = [
                part[keep] for part, keep in zip(records, kept.split([*map(len, records)]), strict=True)
            ]
            edge, snapshot = edge[kept], snapshot[kept]
        strengths = torch.stack([batch.weight, (batch.share * 50).log1p()], dim=1) * self.options.weighted
        about = torch.cat([rest, self.kind_of.index_select(0, batch.relation), strengths], dim=1)
        slot = snapshot * (self.layers * len(batch)) + (layer * len(batch) + batch.applicant).index_select(
            0, edge
        )
        return EgoGraphs(batch.own, records, about.index_select(0, edge), slot, self.layers), edge

    def tokens(self, batch: Batch, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The two modalities, each as tokens x width x applicants."""
        if self.hybrid:
            network = self.network_a(embeddings.flatten(0, 2)).unflatten(0, (TOKENS, -1))
        else:
            network = self.dropout(
                self.network_a(embeddings.permute(1, 3, 2, 0).flatten(2)).relu()
            ).mT.contiguous()
        return network, self.network_b((batch.own * self.tabular_inputs).T).unflatten(0, (TOKENS, -1))

    def attention(self, batch: Batch) -> Tensor | None:
        if not isinstance(self.gnn, EgoGat):
            return None
        egos, edge = self.egos(batch)
        by_message = self.gnn.attention(egos).mean(dim=0) / (SNAPSHOTS * self.layers)
        return add_up(by_message, edge, len(batch.applicant))

    def network_contribution(self, batch: Batch) -> Tensor:
        """The network's share of each applicant's cross-attention output: the paper's C_N."""
        network, table = self.tokens(batch, self.embed(batch))
        r_n, r_t = (
            r.flatten(0, 1).norm(dim=0)
            for r in (self.from_network(table, network), self.from_table(network, table))
        )
        return r_n / (r_n + r_t + 1e-9)


class CrossAttention(nn.Module):
    """Over tokens x width x applicants. Tokens are so few that sums of products beat a batch of matrices."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = (Columnwise(TOKEN_WIDTH, TOKEN_WIDTH) for _ in range(3))

    def weights(self, asking: Tensor, answering: Tensor) -> Tensor:
        scores = (self.query(asking)[:, None] * self.key(answering)).sum(dim=2)
        return (scores / TOKEN_WIDTH**0.5).softmax(dim=1)

    def forward(self, asking: Tensor, answering: Tensor) -> Tensor:
        return (self.weights(asking, answering)[:, :, None] * self.value(answering)).sum(dim=1)


class Fusion(NeuralModel):
    Options = FusionOptions
    reads = ("profiles", "records")

    @property
    def recipe(self) -> Recipe:
        return self.options.preprocessing

    def channels(self) -> Channels:
        kinds, layers = _kinds(self.spec, self.options), _layers(self.spec, self.options)
        kept = [kind if layer >= 0 else -1 for kind, layer in zip(kinds, layers, strict=True)]
        return Channels(kept, self.options.weighted)

    def build(self) -> FusionNetwork:
        tabular = [self.spec.roles.get(name, "own") == "own" for name in self.preprocessor.sources]
        return FusionNetwork(self.spec, tabular or [True], self.options)

    def columns(self) -> list[str]:
        """The applicant's inputs include the network figures of its layers, since softmax hides the degree."""
        options = self.options

        def allowed(name: str) -> bool:
            if not name.startswith(names.NETWORK):
                return True
            relation = names.relation_of(name)
            layer = "payments" if relation in TRADE else "ownership"
            return (
                (options.layers == "both" or (bool(relation) and options.layers == layer))
                and (options.directed or relation in ("", names.CO_OWNED))
                and (options.weighted or names.measure_of(name) in ("degree", "defaults"))
            )

        return [name for name in super().columns() if allowed(name)]

    @torch.no_grad()
    def network_contribution(self, examples: Examples) -> np.ndarray | None:
        network, rows = self.gated_network.network, self.tensors(examples)
        if not isinstance(network, FusionNetwork) or not self.options.strategy.endswith("attention"):
            return None
        return np.concatenate(
            [
                network.network_contribution(self.gated_network.gated(rows.batch(part)))
                for part in torch.arange(len(rows)).split(1024)
            ]
        )
