"""Our own model: the mean logit of boosted trees and of graph networks, which err differently."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import Labelled, Model
from spillover.models.estimators.trees import Boosted, BoostedGraph
from spillover.models.neural.architectures.pooling import Pooling
from spillover.models.neural.options import PoolingOptions


class Blend(Model):
    uses_gpu = True

    @dataclass(frozen=True)
    class Options:
        trees: Boosted.Options = field(default_factory=Boosted.Options)
        network: PoolingOptions = field(default_factory=PoolingOptions)

    def __init__(self, spec: FeatureSpec, options: Any = None) -> None:
        super().__init__(spec, options)
        self._adopted: Model | None = None
        self.parts: dict[str, Model] = {
            "trees": BoostedGraph(spec, self.options.trees),
            "network": Pooling(spec, self.options.network),
        }

    def fit(self, train: Labelled, validation: Labelled, seed: int) -> None:
        for part in self.parts.values():
            if part is not self._adopted:
                part.fit(train, validation, seed)

    def adopt(self, fitted: Model) -> bool:
        if same := type(fitted) is BoostedGraph and fitted.options == self.options.trees:
            self.parts["trees"] = self._adopted = fitted
        return same

    def logits(self, examples: Examples) -> np.ndarray:
        return np.mean([part.logits(examples) for part in self.parts.values()], axis=0)

    def attributions(self, examples: Examples) -> np.ndarray:
        return np.mean([part.attributions(examples) for part in self.parts.values()], axis=0)

    def save(self, folder: Path) -> None:
        for name, part in self.parts.items():
            (folder / name).mkdir()
            part.save(folder / name)

    def load(self, folder: Path) -> None:
        for name, part in self.parts.items():
            part.load(folder / name)

    @property
    def inputs(self) -> set[str]:
        return set().union(*(part.inputs for part in self.parts.values()))
