"""A feed-forward network on the firm's own features: the fusion paper's deep baseline."""

from dataclasses import dataclass

from torch import Tensor, nn

from models.base import option
from models.neural.batches import Batch
from models.neural.layers import dense
from models.neural.model import Network, NeuralModel
from models.neural.training import Schedule


class DnnNetwork(Network):
    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(dense(inputs, 2 * width, width, dropout=dropout), nn.Linear(width, 1))

    def forward(self, batch: Batch) -> Tensor:
        return self.layers(batch.own)


class Dnn(NeuralModel):
    @dataclass(frozen=True)
    class Options(Schedule):
        width: int = option(32, ge=1, le=2048)

    roles = ("own",)
    reads = ()
    recipe = "paper"

    def build(self) -> DnnNetwork:
        return DnnNetwork(self.preprocessor.width, self.options.width, self.options.dropout)
