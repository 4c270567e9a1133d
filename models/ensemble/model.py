"""Graph networks and boosted trees, weighed on out-of-fold predictions and then refitted on every row."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spillover.core.files import read_json, write_json
from spillover.features.dataset.examples import Examples
from spillover.models.base import Labelled, Model, option
from spillover.models.ensemble import stacking
from spillover.models.ensemble.additive import Additive
from spillover.models.ensemble.folds import firm_numbers, folds, recency
from spillover.models.ensemble.lasso import Lasso
from spillover.models.ensemble.merging import merged
from spillover.models.estimators.trees import Boosted, BoostedGraph, usual_rate
from spillover.models.metrics import effective_weights
from spillover.models.neural.options import PoolingOptions
from spillover.models.predict import apply

if TYPE_CHECKING:
    from spillover.models.neural.architectures.pooling import Pooling

NETWORK, SHALLOW, DEEP, TREES, LASSO = "network", "shallow", "deep", "trees", "lasso"
# The members, with their shares of the weight before any row is seen.
PRIOR = {NETWORK: 0.55, SHALLOW: 0.2, DEEP: 0.25}
PORTFOLIO_PRIOR = {NETWORK: 0.2, SHALLOW: 0.2, DEEP: 0.2, LASSO: 0.4}
# The refit has more rows than a fold, and so can use more trees.
MORE_TREES = 1.15
# A book this large has enough defaults in its validation window alone.
MOST_FOLDED = 60_000
FILE = "ensemble.json"


@dataclass(frozen=True)
class NetworkOptions(PoolingOptions):
    additive: tuple[float, ...] = option((1.0,), min_length=1, max_length=1)


class Ensemble(Model):
    uses_gpu = True

    @dataclass(frozen=True)
    class Options:
        network: NetworkOptions = field(default_factory=NetworkOptions)
        shallow_depth: int = option(2, ge=1, le=12)
        deep_depth: int = option(6, ge=1, le=12)
        # The most trees of each depth.
        trees: int = option(500, ge=1)
        column_share: float = option(0.4, gt=0, le=1)
        # In the deep trees, a row counts half once this share of the rows is newer.
        half_life: float = option(0.3, ge=0.01)
        # For the portfolio model only.
        lasso: Lasso.Options = field(default_factory=Lasso.Options)
        # Folds of the training window. The validation window is one more.
        folds: int = option(3, ge=0, le=20)

    def fit(self, train: Labelled, validation: Labelled, seed: int) -> None:
        """Unlike other models, it ends by learning from `validation` too."""
        rows = train.followed_by(validation)
        # The same for every fold, so that their numbers of trees hold for the refit.
        self._rate = usual_rate(len(rows))
        fits, logits, fold = self._cross_fit(rows, train, validation, seed)
        held_out = fold >= 0
        # The validation fold finds a default too easily if it also labels a training loan.
        fair = held_out if rows.purged is None else held_out & ~rows.purged
        counts, prior = effective_weights(rows.defaults, rows.weights), np.array([*self._prior.values()])
        found = stacking.member_weights(logits[fair], rows.defaults[fair], counts[fair], fold[fair], prior)
        weights = {name: float(weight) for name, weight in zip(self._prior, found, strict=True) if weight}

        self.before_refit = Ensemble(self.spec, self.options)._combine(fits[0], weights)
        refitted = {
            name: self._member(name, rows, None, seed, [fit[name] for fit in fits]) for name in weights
        }
        self._combine(refitted, weights)

        # The refitted members know part of a recent change already, so only they can say how much is left.
        self.intercept = stacking.shift(_logits(self, validation), validation.defaults, validation.weights)
        if len(fits) > 1:
            mixed, blocks = logits @ found, np.flatnonzero(fold > 0)
            unseen, seen = (
                stacking.shift(of, rows.defaults[blocks], counts[blocks])
                for of in (mixed[blocks], apply(self.logits, rows.examples, blocks) - self.intercept)
            )
            # A model remembers defaults, and so gives its own rows higher PDs. The blocks show by how much.
            self.intercept += unseen - seen
            long_run = stacking.shift(mixed[held_out], rows.defaults[held_out], counts[held_out])
            share = stacking.credibility(len(np.unique(firm_numbers(validation)[validation.defaults == 1])))
            self.intercept = share * self.intercept + (1 - share) * long_run

    def logits(self, examples: Examples) -> np.ndarray:
        return self.intercept + np.sum(
            [scale * part.logits(examples) for scale, part in self._scaled], axis=0
        )

    def attributions(self, examples: Examples) -> np.ndarray:
        return np.sum([scale * part.attributions(examples) for scale, part in self._scaled], axis=0)

    def save(self, folder: Path) -> None:
        write_json(folder / FILE, {"weights": self.weights, "intercept": self.intercept})
        for name, part in self.parts.items():
            (folder / name).mkdir()
            part.save(folder / name)

    def load(self, folder: Path) -> None:
        stored = read_json(folder / FILE)
        self.weights, self.intercept = stored["weights"], stored["intercept"]
        self.parts: dict[str, Model] = {}
        if NETWORK in self.weights:
            self.parts[NETWORK] = self._network()
        if LASSO in self.weights:
            self.parts[LASSO] = Lasso(self.spec, self.options.lasso)
        if self.weights.keys() & {SHALLOW, DEEP}:
            self.parts[TREES] = BoostedGraph(self.spec)
        for name, part in self.parts.items():
            part.load(folder / name)

    @property
    def exact_in_any_batch(self) -> bool:  # type: ignore[override]
        return all(part.exact_in_any_batch for part in self.parts.values())

    @property
    def inputs(self) -> set[str]:
        return set().union(*(part.inputs for part in self.parts.values()))

    @property
    def _prior(self) -> dict[str, float]:
        return PORTFOLIO_PRIOR if self.spec.portfolio else PRIOR

    @property
    def _scaled(self) -> list[tuple[float, Model]]:
        """The trees' weights are in their leaves."""
        return [(self.weights.get(name, 1.0), part) for name, part in self.parts.items()]

    def _network(self) -> "Additive | Pooling":
        options = self.options.network
        if min(options.additive) == 1:
            return Additive(self.spec, options)
        from spillover.models.neural.architectures.pooling import Pooling

        return Pooling(self.spec, options)

    def _cross_fit(
        self, rows: Labelled, train: Labelled, validation: Labelled, seed: int
    ) -> tuple[list[dict[str, Any]], np.ndarray, np.ndarray]:
        """Each fold's members, their logits of the rows that it holds out, and each row's fold or -1."""
        fits, logits, fold = [], np.zeros((len(rows), len(self._prior))), np.full(len(rows), -1)
        blocks = self.options.folds if len(train) <= MOST_FOLDED else 0
        for number, (fitted, held_out) in enumerate(folds(rows, len(train), blocks)):
            known, unseen = (rows.take(fitted), rows.take(held_out)) if number else (train, validation)
            fits.append({name: self._member(name, known, unseen, seed + number) for name in self._prior})
            logits[held_out] = np.transpose([_logits(member, unseen) for member in fits[-1].values()])
            fold[held_out] = number
        return fits, logits, fold

    def _member(
        self, name: str, rows: Labelled, watched: Labelled | None, seed: int, earlier: Sequence[Any] = ()
    ) -> Model:
        """Trees stop when `watched` gains no more or, in the refit, a little later than the `earlier` ones did."""
        options = self.options
        if name == LASSO:
            lasso = Lasso(self.spec, options.lasso)
            lasso.fit(rows, None, seed)
            return lasso
        if name == NETWORK:
            network = self._network()
            # Its penalties keep it from overfitting, and its last epoch is steadier than one that a fold chose.
            network.fit(rows, None, seed)
            return network
        plan = Boosted.Options((options.shallow_depth,), 2 * self._rate)
        if name == DEEP:
            plan = Boosted.Options((options.deep_depth,), self._rate, min_child_weight=1, reg_lambda=10)
            counts = effective_weights(rows.defaults, rows.weights)
            rows = replace(rows, weights=counts * recency(rows, options.half_life))
        rounds = [of.booster.num_boosted_rounds() for of in earlier] or [options.trees]
        most = min(options.trees, round(MORE_TREES * np.mean(rounds)))
        plan = replace(plan, trees=most, column_share=options.column_share)
        trees = BoostedGraph(self.spec, plan)
        trees.fit(rows, watched, seed)
        return trees

    def _combine(self, members: dict[str, Any], weights: dict[str, float]) -> "Ensemble":
        self.weights, self.intercept = weights, 0.0
        self.parts = {name: members[name] for name in (NETWORK, LASSO) if name in weights}
        if grown := [name for name in weights if name in (SHALLOW, DEEP)]:
            self.parts[TREES] = merged([members[name] for name in grown], [weights[name] for name in grown])
        return self


def _logits(model: Model, rows: Labelled) -> np.ndarray:
    return apply(model.logits, rows.examples, np.arange(len(rows)))
