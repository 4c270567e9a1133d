"""A points scorecard on the firm's own features. optbinning fits it; the table of bins alone scores."""

import math
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.files import read_json, write_json
from spillover.core.spreadsheets import write_csv
from spillover.features.dataset.examples import Examples
from spillover.models.base import Labelled, Model, option
from spillover.models.metrics import effective_weights

# A score of 600 at odds of 50 good loans to one default, and 20 points to double the odds.
BASE_SCORE, BASE_ODDS, FACTOR = 600, 50, 20 / math.log(2)
# The places of the last two bins.
BLANK, UNSEEN = -2, -1
# Keeps the weight of evidence finite in a bin with one class.
PRIOR = 0.5
# A blank earns points above the average only where training has this many defaults to measure its risk by.
FEWEST_BLANK_DEFAULTS = 10
# optbinning's name for how the default rate may move under each `monotone` direction.
TRENDS = {1: "ascending", -1: "descending", 0: "auto"}


@dataclass(frozen=True)
class Characteristic:
    """Bins in order, then one for a missing value, then one for a category that training never saw."""

    name: str
    # For a number, the bins' upper ends; for a category, each value's bin.
    splits: list[float] | dict[str, int]
    goods: list[int]
    bads: list[int]
    woe: list[float]
    coefficient: float = 0.0

    def bins(self, values: np.ndarray) -> np.ndarray:
        if isinstance(self.splits, dict):
            return np.array(
                [BLANK if value is None else self.splits.get(value, UNSEEN) for value in values], int
            )
        return np.where(np.isnan(values), BLANK, np.searchsorted(self.splits, values, side="right"))

    def labels(self) -> list[str]:
        if isinstance(self.splits, dict):
            bins = range(len(self.woe) - 2)
            named = [", ".join(value for value, at in self.splits.items() if at == number) for number in bins]
        else:
            ends = [-math.inf, *self.splits, math.inf]
            named = [f"[{low:.6g}, {high:.6g})" for low, high in pairwise(ends)]
        return [*named, "missing", "unseen"]

    @property
    def information_value(self) -> float:
        goods, bads = np.array(self.goods), np.array(self.bads)
        return float((goods / goods.sum() - bads / bads.sum()) @ _weights_of_evidence(goods, bads))


class Scorecard(Model):
    @dataclass(frozen=True)
    class Options:
        bins: int = option(6, ge=2, le=20)
        least_information_value: float = option(0.02, ge=0)

    def fit(self, train: Labelled, validation: Labelled, seed: int) -> None:
        weights = effective_weights(train.defaults, train.weights)
        binned = (
            self._bin(name, _values(train.examples, name), train.defaults, weights)
            for name in self.spec.columns_in("own")
        )
        least = self.options.least_information_value
        informative = [found for found in binned if found.information_value >= least]
        rate = np.average(train.defaults, weights=weights)
        self.intercept, self.characteristics = math.log(rate / (1 - rate)), []
        while informative:
            intercept, weighed = _weigh(informative, train, weights)
            worst = max(range(len(weighed)), key=lambda at: weighed[at].coefficient)
            # A positive coefficient would award points for being in a riskier bin.
            if weighed[worst].coefficient < 0:
                self.intercept, self.characteristics = intercept, weighed
                break
            del informative[worst]

    def logits(self, examples: Examples) -> np.ndarray:
        return self.attributions(examples).sum(axis=1) + self.intercept

    def attributions(self, examples: Examples) -> np.ndarray:
        moves = np.zeros((len(examples), len(self.spec.factors)))
        places = [self.spec.places[found.name] for found in self.characteristics]
        moves[:, places] = self._woe(examples) * [found.coefficient for found in self.characteristics]
        return moves

    def points(self) -> pd.DataFrame:
        """One row for each bin. An application's points add up to its score."""
        base = BASE_SCORE - FACTOR * (self.intercept + math.log(BASE_ODDS))
        rows = [
            (
                found.name,
                label,
                good,
                bad,
                woe,
                found.information_value,
                base / len(self.characteristics) - FACTOR * found.coefficient * woe,
            )
            for found in self.characteristics
            for label, good, bad, woe in zip(found.labels(), found.goods, found.bads, found.woe, strict=True)
        ]
        return pd.DataFrame(
            rows, columns=["feature", "bin", "goods", "defaults", "woe", "information_value", "points"]
        )

    def save(self, folder: Path) -> None:
        characteristics = [asdict(found) for found in self.characteristics]
        write_json(
            folder / "scorecard.json", {"intercept": self.intercept, "characteristics": characteristics}
        )
        write_csv(self.points(), folder / "points.csv")

    def load(self, folder: Path) -> None:
        stored = read_json(folder / "scorecard.json")
        self.intercept = stored["intercept"]
        self.characteristics = [Characteristic(**found) for found in stored["characteristics"]]

    @property
    def inputs(self) -> set[str]:
        return {found.name for found in self.characteristics}

    def _woe(self, examples: Examples) -> np.ndarray:
        columns = [
            np.array(found.woe)[found.bins(_values(examples, found.name))] for found in self.characteristics
        ]
        return np.array(columns).reshape(-1, len(examples)).T

    def _bin(
        self, name: str, values: np.ndarray, defaults: np.ndarray, weights: np.ndarray
    ) -> Characteristic:
        direction = self.spec.monotone.get(name, 0)
        splits = _optimal_splits(values, defaults, weights, self.options.bins, direction)
        count = (max(splits.values(), default=0) if isinstance(splits, dict) else len(splits)) + 3
        bins = Characteristic(name, splits, [], [], []).bins(values) % count
        goods, bads = (np.bincount(bins, weights * (defaults == outcome), count) for outcome in (0, 1))
        woe = _weights_of_evidence(goods, bads)
        if direction:
            # `PRIOR` can put two close bins out of order.
            woe[:BLANK] = direction * np.minimum.accumulate(direction * woe[:BLANK])
        goods, bads = goods.round().astype(int), bads.round().astype(int)
        return Characteristic(name, splits, goods.tolist(), bads.tolist(), woe.tolist())


def _weights_of_evidence(goods: np.ndarray, bads: np.ndarray) -> np.ndarray:
    """One for each bin, blanks included: optbinning would score those as neutral."""
    odds = goods.sum() / bads.sum()
    return np.log((goods + PRIOR * odds) / (bads + PRIOR) / odds)


def _weigh(
    characteristics: list[Characteristic], train: Labelled, row_weights: np.ndarray
) -> tuple[float, list[Characteristic]]:
    """The intercept, and the characteristics with their coefficients and their blanks' weights.

    Columns that are blank together get one term between them. A firm with no statement lacks every figure
    for one reason, and each column's own weight of evidence would award the same points again.
    """
    from sklearn.linear_model import LogisticRegression

    bins = np.array([found.bins(_values(train.examples, found.name)) for found in characteristics])
    woe = np.array([np.array(found.woe)[at] for found, at in zip(characteristics, bins, strict=True)])
    blank = bins == BLANK
    patterns, pattern, sharing = np.unique(blank, axis=0, return_inverse=True, return_counts=True)
    inputs = np.vstack([np.where(blank, 0, woe), patterns]).T
    fit = LogisticRegression(max_iter=500).fit(inputs, train.defaults, row_weights)
    coefficients, blanks = np.split(fit.coef_[0], [len(characteristics)])
    weighed = []
    for found, coefficient, at in zip(characteristics, coefficients.tolist(), pattern, strict=True):
        shift = float(blanks[at] / sharing[at])
        if found.bads[BLANK] < FEWEST_BLANK_DEFAULTS:
            shift = max(shift, 0)
        weights = [*found.woe[:BLANK], shift / coefficient if coefficient else 0.0, found.woe[UNSEEN]]
        weighed.append(replace(found, woe=weights, coefficient=coefficient))
    return float(fit.intercept_[0]), weighed


def _values(examples: Examples, name: str) -> np.ndarray:
    at = examples.spec.places[name] - examples.table.shape[1]
    return examples.column(name).astype(float) if at < 0 else examples.categories[:, at]


def _optimal_splits(
    values: np.ndarray, defaults: np.ndarray, weights: np.ndarray, bins: int, direction: int
) -> Any:
    from optbinning import OptimalBinning

    known, categorical = ~pd.isna(values), values.dtype == object
    if len(pd.unique(values[known])) < 2 or len(np.unique(defaults[known])) < 2:
        return dict.fromkeys(values[known], 0) if categorical else []
    kind = {"dtype": "categorical", "cat_cutoff": 0.01} if categorical else {}
    if categorical and pd.Series(values[known]).value_counts(normalize=True).max() < 0.02:
        return dict.fromkeys(values[known], 0)
    weighted = {"sample_weight": weights[known]} if np.ptp(weights) else {}
    binning = OptimalBinning(max_n_bins=bins, monotonic_trend=TRENDS[direction], **kind)
    splits = binning.fit(values[known], defaults[known].astype(int), **weighted).splits
    return (
        {str(value): at for at, group in enumerate(splits) for value in group}
        if categorical
        else splits.tolist()
    )
