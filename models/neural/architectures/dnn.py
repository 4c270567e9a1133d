"""A feed-forward network on the firm's own features: the fusion paper's deep baseline."""

from dataclasses import dataclass

from torch import Tensor, nn

from spillover.models.base import option
from spillover.models.neural.batches import Batch
from spillover.models.neural.layers import dense
from spillover.models.neural.model import NeuralModel
from spillover.models.neural.network import Architecture
from spillover.models.neural.options import TrainingOptions
from spillover.models.preprocess import Recipe


class DnnNetwork(Architecture):
    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(dense(inputs, 2 * width, width, dropout=dropout), nn.Linear(width, 1))

    def forward(self, batch: Batch) -> Tensor:
        return self.layers(batch.own)


class Dnn(NeuralModel):
    @dataclass(frozen=True)
    class Options(TrainingOptions):
        width: int = option(32, ge=1, le=2048)

    roles = ("own",)
    reads = ()

    @property
    def recipe(self) -> Recipe:
        return "paper"

    def build(self) -> DnnNetwork:
        return DnnNetwork(self.preprocessor.width, self.options.width, self.options.dropout)
