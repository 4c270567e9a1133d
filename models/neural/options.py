"""The options that an ensemble is loaded with. They need no torch, whose import takes a second."""

from dataclasses import dataclass

from spillover.models.base import option


@dataclass(frozen=True)
class TrainingOptions:
    learning_rate: float = option(0.01, gt=0, le=1)
    weight_decay: float = option(0.1, ge=0)
    dropout: float = option(0.2, ge=0, lt=1)
    # The L1 penalty on the input gates. It is divided by the square root of the number of training rows.
    sparsity: float = option(0.15, ge=0)
    # By default 20, or 10 with an additive network, falling to 6 on a large book, whose epochs have more steps.
    epochs: int | None = option(None, ge=1)
    patience: int = option(5, ge=1)
    # The additive network's share of the logit, from 0 to 1. Validation chooses among these.
    additive: tuple[float, ...] = option((0.0,), min_length=1)

    def __post_init__(self) -> None:
        if not all(0 <= share <= 1 for share in self.additive):
            raise ValueError("each share in `additive` must be from 0 to 1")


@dataclass(frozen=True)
class PoolingOptions(TrainingOptions):
    members: int = option(4, ge=1, le=64)
    width: int = option(32, ge=1, le=1024)
    neighbour_width: int = option(8, ge=1, le=256)
