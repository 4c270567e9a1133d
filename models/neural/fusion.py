"""The fusion paper's model: a GNN for each monthly snapshot, fused with the tabular features."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu, one_hot

from features import names
from features.examples import Examples
from features.layout import Layout
from features.rows import WINDOW_MONTHS
from models.base import option
from models.neural.batches import Batch
from models.neural.layers import Dropout, Linears, add_up, dense
from models.neural.model import Network, NeuralModel
from models.neural.stars import StarGat, StarGin, Stars
from models.neural.training import Schedule

# Snapshot 0 holds each neighbour's latest records of any age, since statements are often annual.
SNAPSHOTS = WINDOW_MONTHS + 1
# With a single key, attention's softmax would be constant.
TOKENS = 4
TOKEN_WIDTH = 16
TRADE = (names.PAYER, names.PAYEE)


@dataclass(frozen=True)
class FusionOptions(Schedule):
    # It has a set of weights for each snapshot, and so needs holding back more.
    weight_decay: float = option(0.3, ge=0)
    sparsity: float = option(0.3, ge=0)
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


class FusionNetwork(Network):
    layer_of: Tensor
    kind_of: Tensor
    tabular_inputs: Tensor

    def __init__(self, layout: Layout, tabular: list[bool], options: FusionOptions) -> None:
        super().__init__()
        self.options, self.layers = options, 2 if options.layers == "both" else 1
        trade = [names.family_of(relation) in TRADE for relation in layout.relations]
        # By whether a relation is trade: its layer, or -1 to leave it out.
        layer = {"both": (1, 0), "payments": (-1, 0), "ownership": (0, -1)}[options.layers]
        kinds = [
            r if options.directed else "trade" if r in TRADE else r.split(":", 1)[-1]
            for r in layout.relations
        ]
        self.kinds = max(len(set(kinds)), 1)
        for name, values in {
            "layer_of": [layer[is_trade] for is_trade in trade],
            "kind_of": [sorted(set(kinds)).index(kind) for kind in kinds],
            "tabular_inputs": tabular,
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.long), persistent=False)

        sizes = SNAPSHOTS, len(tabular), len(layout.profile) + self.kinds
        width, dropout = options.heads * options.width, options.dropout
        self.gnn: StarGat | StarGin = (
            StarGat(*sizes, 2, options.heads, options.width)
            if options.gnn == "gat"
            else StarGin(*sizes, width, options.epsilon)
        )
        self.dropout = Dropout(dropout)
        fused = SNAPSHOTS * self.layers * width
        if options.strategy != "unimodal":
            self.hybrid = options.strategy.startswith("hybrid")
            self.network_a = (
                dense(fused, TOKENS * TOKEN_WIDTH, dropout=dropout)
                if self.hybrid
                else Linears(SNAPSHOTS, self.layers * width, TOKEN_WIDTH)
            )
            self.network_b = dense(len(tabular), 64, TOKENS * TOKEN_WIDTH, dropout=dropout)
            fused = (TOKENS + (TOKENS if self.hybrid else SNAPSHOTS)) * TOKEN_WIDTH
        if options.strategy.endswith("attention"):
            self.from_network, self.from_table = CrossAttention(), CrossAttention()
        self.head = nn.Sequential(dense(fused, 32, dropout=dropout), nn.Linear(32, 1))

    def forward(self, batch: Batch) -> Tensor:
        embeddings, _ = self.embed(batch)
        if self.options.strategy == "unimodal":
            return self.head(embeddings.transpose(0, 1).flatten(1))
        network, table = self.tokens(batch, embeddings)
        if self.options.strategy.endswith("attention"):
            network, table = (
                network + self.from_table(network, table),
                table + self.from_network(table, network),
            )
        return self.head(torch.cat([network, table], dim=1).flatten(1))

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Snapshots x applicants x features and, for GAT, each edge's attention."""
        stars, edge = self.stars(batch)
        attention = None
        if isinstance(self.gnn, StarGat):
            embeddings, by_spoke = self.gnn(stars)
            attention = add_up(by_spoke.detach().mean(dim=1), edge, len(batch.applicant)) / (
                SNAPSHOTS * self.layers
            )
        else:
            share = batch.share[edge]
            embeddings = self.gnn(stars, share if self.options.weighted else torch.ones_like(share))
        return elu(embeddings).flatten(2), attention

    def stars(self, batch: Batch) -> tuple[Stars, Tensor]:
        """A spoke for each edge's latest profile and for each of its recent records, and each spoke's edge."""
        edges = torch.arange(len(batch.applicant), device=batch.own.device)
        described = torch.cat([batch.profiles, one_hot(self.kind_of[batch.relation], self.kinds)], dim=1)
        month, order = batch.record_month.byte().sort(stable=True)
        record_edge = batch.record_edge.index_select(0, order)
        rest = described[:, batch.records.shape[1] :].index_select(0, record_edge)
        spokes = torch.cat([described, torch.cat([batch.records.index_select(0, order), rest], dim=1)])
        edge, snapshot = torch.cat([edges, record_edge]), torch.cat([torch.zeros_like(edges), month.long()])
        layer = self.layer_of[batch.relation].index_select(0, edge)
        if self.layers == 1:
            spokes, edge, snapshot, layer = (values[layer >= 0] for values in (spokes, edge, snapshot, layer))
        strengths = torch.stack([batch.weight, (batch.share * 50).log1p()], dim=1) * self.options.weighted
        slot = (snapshot * len(batch) + batch.applicant.index_select(0, edge)) * self.layers + layer
        sizes = snapshot.bincount(minlength=SNAPSHOTS).tolist()
        return Stars(batch.own, spokes, strengths.index_select(0, edge), slot, sizes, self.layers), edge

    def tokens(self, batch: Batch, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The two modalities, each as applicants x tokens x width."""
        if self.hybrid:
            network = self.network_a(embeddings.transpose(0, 1).flatten(1)).view(
                len(batch), TOKENS, TOKEN_WIDTH
            )
        else:
            network = self.dropout(self.network_a(embeddings).relu()).transpose(0, 1)
        return network, self.network_b(batch.own * self.tabular_inputs).view(len(batch), TOKENS, TOKEN_WIDTH)

    def attention(self, batch: Batch) -> Tensor | None:
        return self.embed(batch)[1]

    def network_contribution(self, batch: Batch) -> Tensor:
        """The paper's C_N. C_T is the rest."""
        network, table = self.tokens(batch, self.embed(batch)[0])
        r_n, r_t = (
            r.flatten(1).norm(dim=1)
            for r in (self.from_network(table, network), self.from_table(network, table))
        )
        return r_n / (r_n + r_t + 1e-9)


class CrossAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(TOKEN_WIDTH, TOKEN_WIDTH) for _ in range(3))

    def weights(self, asking: Tensor, answering: Tensor) -> Tensor:
        scores = self.query(asking) @ self.key(answering).mT / TOKEN_WIDTH**0.5
        # A softmax over a short last axis is slow on a CPU.
        return scores.permute(2, 0, 1).softmax(dim=0).permute(1, 2, 0).contiguous()

    def forward(self, asking: Tensor, answering: Tensor) -> Tensor:
        return self.weights(asking, answering) @ self.value(answering)


class Fusion(NeuralModel):
    Options = FusionOptions
    reads = ("profiles", "records")
    recipe = "paper"

    def build(self) -> FusionNetwork:
        tabular = [self.layout.roles.get(name, "own") == "own" for name in self.preprocessor.sources]
        return FusionNetwork(self.layout, tabular or [True], self.options)

    def columns(self) -> list[str]:
        """Softmax hides the degree, so the applicant's node carries its network figures: those of its layers."""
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
        network, rows = self.whole.network, self.tensors(examples)
        if not isinstance(network, FusionNetwork) or not self.options.strategy.endswith("attention"):
            return None
        return np.concatenate(
            [
                network.network_contribution(self.whole.gated(rows.batch(part)))
                for part in torch.arange(len(rows)).split(1024)
            ]
        )
