"""Logistic regression on the firm's own features, preprocessed as in the fusion paper."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from spillover.core.files import read_json, write_json
from spillover.features.dataset.examples import Examples
from spillover.models.base import Labelled, Model
from spillover.models.metrics import effective_weights, log_loss
from spillover.models.preprocess import Preprocessor


class Logistic(Model):
    @dataclass(frozen=True)
    class Options:
        penalty: Literal["l1", "l2"] = "l2"

    def fit(self, train: Labelled, validation: Labelled, seed: int) -> None:
        from sklearn.linear_model import LogisticRegression

        self.preprocessor = Preprocessor.fit(train, self.spec.columns_in("own"), "paper")
        inputs = self.preprocessor.centred(train.examples, train.defaults, train.clusters).astype(float)
        held_out = self.preprocessor.centred(validation.examples).astype(float)
        penalty = {"l1_ratio": 1, "solver": "liblinear"} if self.options.penalty == "l1" else {}
        directions = self.spec.directions(self.preprocessor.sources or [""]) * ~self.preprocessor.dummies
        weights = effective_weights(train.defaults, train.weights)

        def obedient(strength: float) -> LogisticRegression:
            """Leaves out, one at a time, each input whose coefficient goes against its `monotone` direction."""
            fit, kept = (
                LogisticRegression(C=strength, max_iter=500, random_state=seed, **penalty),
                inputs.copy(),
            )
            while (signed := fit.fit(kept, train.defaults, weights).coef_[0] * directions).min() < 0:
                kept[:, signed.argmin()] = 0
            return fit

        fits = map(obedient, (0.01, 0.1, 1.0))
        best = min(
            fits,
            key=lambda fit: log_loss(
                validation.defaults, fit.decision_function(held_out), validation.weights
            ),
        )
        self.weights, self.intercept = best.coef_[0], float(best.intercept_[0])

    def logits(self, examples: Examples) -> np.ndarray:
        return self.preprocessor.centred(examples) @ self.weights + self.intercept

    def attributions(self, examples: Examples) -> np.ndarray:
        return self.preprocessor.by_factor(self.preprocessor.centred(examples) * self.weights, self.spec)

    def save(self, folder: Path) -> None:
        self.preprocessor.save(folder)
        write_json(folder / "weights.json", {"weights": self.weights.tolist(), "intercept": self.intercept})

    def load(self, folder: Path) -> None:
        self.preprocessor = Preprocessor.load(folder)
        stored = read_json(folder / "weights.json")
        self.weights, self.intercept = np.array(stored["weights"]), stored["intercept"]

    @property
    def inputs(self) -> set[str]:
        return set(self.preprocessor.sources)
