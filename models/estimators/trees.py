"""Boosted trees and random forests, on XGBoost."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import xgboost

from spillover.features.dataset.examples import Examples
from spillover.models.base import Labelled, Model, option
from spillover.models.devices import resolve
from spillover.models.estimators.shap_tables import ShapTables
from spillover.models.metrics import effective_weights, log_loss
from spillover.models.preprocess import Preprocessor

# Below this many rows, waking more threads costs more than it saves.
THREADED_ROWS = 256


class Trees(Model):
    roles: ClassVar[tuple[str, ...]] = ("own",)
    exact_in_any_batch = True
    uses_gpu = bool(xgboost.build_info()["USE_CUDA"])

    def fit(self, train: Labelled, validation: Labelled | None, seed: int) -> None:
        """Without `validation`, boosting has the first of its depths and never stops early."""
        self.preprocessor = Preprocessor.fit(train, self.spec.columns_in(*self.roles), "trees")
        rows = xgboost.QuantileDMatrix(
            self.preprocessor.transform(train.examples, train.defaults, train.clusters),
            train.defaults,
            weight=effective_weights(train.defaults, train.weights),
            max_bin=64,
        )
        device = resolve(train.device) if self.uses_gpu else "cpu"
        shared = {"objective": "binary:logistic", "max_bin": 64, "seed": seed, "device": device}
        directions = self.spec.directions(self.preprocessor.sources or [""]) * ~self.preprocessor.dummies
        shared["monotone_constraints"] = tuple(directions.tolist())
        if validation is None:
            return self.keep(next(self.grow(shared, rows, None)))
        # With blanks, a `QuantileDMatrix` takes several times as long to predict as a round takes to grow.
        held_out = xgboost.DMatrix(
            self.preprocessor.transform(validation.examples), validation.defaults, weight=validation.weights
        )

        def loss(trees: xgboost.Booster) -> float:
            return log_loss(
                validation.defaults, trees.predict(held_out, output_margin=True), validation.weights
            )

        return self.keep(min(self.grow(shared, rows, held_out), key=loss))

    def grow(self, shared: dict[str, Any], rows: Any, held_out: Any) -> Iterator[xgboost.Booster]:
        """The boosters among which validation chooses."""
        raise NotImplementedError

    def logits(self, examples: Examples) -> np.ndarray:
        inputs = self.preprocessor.transform(examples)
        return self._booster(inputs).inplace_predict(inputs, predict_type="margin").astype(float)

    def attributions(self, examples: Examples) -> np.ndarray:
        inputs = self.preprocessor.transform(examples)
        if tables := self._tables_for(len(inputs)):
            return self.preprocessor.by_factor(tables(inputs), self.spec)
        shapley = self._booster(inputs).predict(xgboost.DMatrix(inputs, nthread=1), pred_contribs=True)
        return self.preprocessor.by_factor(shapley, self.spec)

    def save(self, folder: Path) -> None:
        self.preprocessor.save(folder)
        (folder / "trees.ubj").write_bytes(self.booster.save_raw("ubj"))

    def load(self, folder: Path) -> None:
        self.preprocessor = Preprocessor.load(folder)
        self.keep(xgboost.Booster(model_file=bytearray((folder / "trees.ubj").read_bytes())))

    @property
    def inputs(self) -> set[str]:
        return set(self.preprocessor.sources)

    def keep(self, booster: xgboost.Booster) -> None:
        booster.set_param({"device": "cpu"})
        self.booster, self._single = booster, booster.copy()
        self._single.set_param({"nthread": 1})
        self._explained = False
        vars(self).pop("_tables", None)

    def _tables_for(self, rows: int) -> ShapTables | None:
        """A command that scores a few rows explains only once, and would not win back the tables' making."""
        again, self._explained = self._explained, True
        return self._tables if again or rows >= THREADED_ROWS else None

    @cached_property
    def _tables(self) -> ShapTables | None:
        return ShapTables.of(self.booster)

    def _booster(self, inputs: np.ndarray) -> xgboost.Booster:
        return self.booster if len(inputs) >= THREADED_ROWS else self._single


class Boosted(Trees):
    @dataclass(frozen=True)
    class Options:
        depths: tuple[int, ...] = option((2, 4), min_length=1)
        # Without one, the `usual_rate`.
        learning_rate: float | None = option(None, gt=0, le=1)
        trees: int = option(800, ge=1)
        alpha: float = option(0.1, ge=0)
        reg_lambda: float = option(5.0, ge=0)
        min_child_weight: float = option(3.0, ge=0)
        column_share: float = option(0.4, gt=0, le=1)

    def grow(self, shared: dict[str, Any], rows: Any, held_out: Any) -> Iterator[xgboost.Booster]:
        options = self.options
        rate = options.learning_rate or usual_rate(rows.num_row())
        settings = shared | {
            "eta": rate,
            "alpha": options.alpha,
            "lambda": options.reg_lambda,
            "min_child_weight": options.min_child_weight,
            "subsample": 0.7,
            "colsample_bytree": options.column_share,
        }
        for depth in options.depths:
            # `save_best` cuts off the later trees, so that every way of predicting uses the same ones.
            stop = xgboost.callback.EarlyStopping(rounds=min(round(3 / rate), 100), save_best=True)
            stopping: dict[str, Any] = {"evals": [(held_out, "validation")], "callbacks": [stop]}
            yield xgboost.train(
                settings | {"max_depth": depth},
                rows,
                options.trees,
                verbose_eval=False,
                **({} if held_out is None else stopping),
            )


class BoostedGraph(Boosted):
    roles = ("own", "network", "neighbours")


class RandomForest(Trees):
    """Each tree fits the outcome itself, so that the forest's mean is a probability, as in Breiman's."""

    @dataclass(frozen=True)
    class Options:
        trees: int = option(200, ge=1)
        min_leaf: int = option(10, ge=1)
        depth: int = option(8, ge=1, le=16)

    def grow(self, shared: dict[str, Any], rows: Any, held_out: Any) -> Iterator[xgboost.Booster]:
        forest = {
            "objective": "reg:squarederror",
            "eta": 1,
            "lambda": 0,
            "num_parallel_tree": self.options.trees,
            "max_depth": self.options.depth,
            "min_child_weight": self.options.min_leaf,
            "subsample": 0.632,
            "colsample_bynode": rows.num_col() ** -0.5,
        }
        yield xgboost.train(shared | forest, rows, 1)

    def logits(self, examples: Examples) -> np.ndarray:
        return _log_odds(super().logits(examples))

    def attributions(self, examples: Examples) -> np.ndarray:
        """Shapley values of the probability, stretched so that they add up on the logit's scale."""
        shapley, probability = super().attributions(examples), super().logits(examples)
        moved = shapley.sum(axis=1)
        step = np.where(abs(moved) < 1e-6, 1e-6, moved)
        return shapley * ((_log_odds(probability) - _log_odds(probability - step)) / step)[:, None]


def usual_rate(rows: int) -> float:
    """Higher on a large book, which needs neither the care nor the wait."""
    return float(np.clip(rows / 600_000, 0.05, 0.15))


def _log_odds(probability: np.ndarray) -> np.ndarray:
    # A leaf with no default does not prove a PD of zero.
    probability = probability.clip(0, 1)
    return np.log((probability + 1e-3) / (1 + 1e-3 - probability))
