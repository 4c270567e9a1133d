"""PyG's stock relational GCN, as a yardstick for the papers' models."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.nn import RGCNConv

from features.layout import Layout
from models.base import option
from models.neural.batches import Batch
from models.neural.layers import dense
from models.neural.model import Network, NeuralModel
from models.neural.training import Schedule


class RgcnNetwork(Network):
    def __init__(self, layout: Layout, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.convolution = RGCNConv((len(layout.profile), inputs), width, max(len(layout.relations), 1))
        self.head = nn.Sequential(nn.ReLU(), dense(width, width, dropout=dropout), nn.Linear(width, 1))

    def forward(self, batch: Batch) -> Tensor:
        edges = torch.stack([torch.arange(len(batch.applicant), device=batch.own.device), batch.applicant])
        return self.head(self.convolution((batch.profiles, batch.own), edges, batch.relation))


class Rgcn(NeuralModel):
    @dataclass(frozen=True)
    class Options(Schedule):
        width: int = option(32, ge=1, le=2048)

    roles = ("own",)

    def build(self) -> RgcnNetwork:
        return RgcnNetwork(self.layout, self.preprocessor.width, self.options.width, self.options.dropout)
