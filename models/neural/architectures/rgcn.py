"""PyG's stock relational GCN, as a yardstick for the papers' models."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.nn import RGCNConv

from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import option
from spillover.models.neural.batches import Batch
from spillover.models.neural.layers import dense
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.network import Architecture
from spillover.models.neural.options import TrainingOptions


class RgcnNetwork(Architecture):
    def __init__(self, spec: FeatureSpec, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.convolution = RGCNConv((len(spec.profile), inputs), width, max(len(spec.relations), 1))
        self.head = nn.Sequential(nn.ReLU(), dense(width, width, dropout=dropout), nn.Linear(width, 1))

    def forward(self, batch: Batch) -> Tensor:
        edges = torch.stack([torch.arange(len(batch.applicant), device=batch.own.device), batch.applicant])
        return self.head(self.convolution((batch.profiles, batch.own), edges, batch.relation))


class Rgcn(NeuralModel):
    @dataclass(frozen=True)
    class Options(TrainingOptions):
        width: int = option(32, ge=1, le=2048)

    roles = ("own",)

    def build(self) -> RgcnNetwork:
        return RgcnNetwork(self.spec, self.preprocessor.width, self.options.width, self.options.dropout)
