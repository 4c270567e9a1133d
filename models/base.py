"""What every model does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec

# A model that keeps training rows saves them under this name, and the file never leaves the project.
TRAINING_ROWS = "borrowers.safetensors"


@dataclass(frozen=True)
class Labelled:
    """The `examples` of a window with their `defaults`, and their `weights` in a sampled book."""

    examples: Examples
    defaults: np.ndarray
    # For a sample of a window: each row's place in the whole window.
    places: np.ndarray | None = None
    # How many of the population's loans each row stands for, above zero. None where all count alike.
    weights: np.ndarray | None = None
    # Each row's day and firm's key, and whether its default also labels a loan of an earlier window.
    days: np.ndarray | None = None
    firms: np.ndarray | None = None
    purged: np.ndarray | None = None
    # Where to learn from these rows: a value of `[training] device`, for `devices.resolve`.
    device: str = "auto"

    OPTIONAL = ("weights", "days", "firms", "purged")

    def __len__(self) -> int:
        return len(self.defaults)

    @property
    def clusters(self) -> np.ndarray | None:
        """Of borrower-months, the firms: a firm's rows share their outcome, so no fold may part them."""
        return self.firms if self.examples.spec.portfolio else None

    def take(self, rows: np.ndarray) -> "Labelled":
        given = {name: of[rows] for name in self.OPTIONAL if (of := getattr(self, name)) is not None}
        return Labelled(self.examples.take(rows), self.defaults[rows], device=self.device, **given)

    def followed_by(self, later: "Labelled") -> "Labelled":
        given = {
            name: np.append(of, getattr(later, name))
            for name in ("defaults", *self.OPTIONAL)
            if (of := getattr(self, name)) is not None
        }
        return Labelled(Examples.concat([self.examples, later.examples]), device=self.device, **given)


@dataclass(frozen=True)
class NoOptions:
    pass


class Model(ABC):
    """A row's logit and attributions never depend on the other rows that come with it."""

    # A frozen dataclass, which `[models.NAME]` in the settings fills.
    Options: ClassVar[type] = NoOptions
    # Whether `fit` would use a GPU if `Labelled.device` led to one.
    uses_gpu: ClassVar[bool] = False
    # Whether a row's figures are the same to the bit in any batch, which 32-bit products of matrices are not.
    # Only then does the endpoint score several callers' requests in one call.
    exact_in_any_batch = False
    # Set by a `fit` that goes on to learn from `validation` too: the model as fitted on `train` alone, which gives
    # every validation figure. Such a model's logits are calibrated already, to the rows that `fit` was given.
    before_refit: "Model | None" = None

    def __init__(self, spec: FeatureSpec, options: Any = None) -> None:
        self.spec = spec
        self.options = options or self.Options()

    @abstractmethod
    def fit(self, train: Labelled, validation: Labelled, seed: int) -> None:
        """Learn from `train`. `validation` only chooses settings and when to stop."""

    @abstractmethod
    def logits(self, examples: Examples) -> np.ndarray:
        """The log-odds of default, before calibration."""

    @abstractmethod
    def attributions(self, examples: Examples) -> np.ndarray:
        """Rows x `FeatureSpec.factors`: how far each factor moves the logit from a typical application's."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write plain files, never a pickle."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Read what `save` wrote."""

    @property
    @abstractmethod
    def inputs(self) -> set[str]:
        """The factors that the fitted model reads."""

    def adopt(self, fitted: "Model") -> bool:
        """Take a model of the same rows and seed as a part, if `fit` would only fit it again."""
        return False

    # Explanations that only some architectures have.

    def attention(self, examples: Examples) -> np.ndarray | None:
        """For each of `examples.edges`, its part of its applicant's attention."""
        return None

    def network_contribution(self, examples: Examples) -> np.ndarray | None:
        """Each application's C_N, from cross-attention."""
        return None

    def similar_borrowers(self, examples: Examples) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Applications x borrowers: each one's place among the training rows (or -1), outcome and attention."""
        return None


def option(default: Any, **bounds: float) -> Any:
    """A field of `Options` with bounds (`ge`, `gt`, `le`, `lt`) that settings are checked against."""
    return field(default=default, metadata=bounds)
