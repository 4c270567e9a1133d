"""From raw features to a model's inputs. Fitted on training rows only, and saved with the model."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import Labelled
from spillover.models.categories import MISSING, Encoding

# `paper`: the fusion paper's steps. `dense`: the same, but no column is dropped. `trees`: raw numbers with NaN.
Recipe = Literal["paper", "dense", "trees"]

# The paper's null table: fill; fill and flag; flag only; drop.
FLAG_FROM, FLAG_ONLY_FROM, DROP_FROM = 0.05, 0.40, 0.95
CAP_PERCENTILES = (1, 99)
MOST_CORRELATION = 0.7
HEAVY_KURTOSIS = 7.0
FILE = "preprocessing.json"


@dataclass(frozen=True)
class Number:
    """Filled, capped, compressed by asinh((x - origin) / unit) unless the unit is 0, then scaled to [0, 1]."""

    name: str
    median: float = 0.0
    low: float = 0.0
    high: float = 0.0
    origin: float = 0.0
    unit: float = 0.0


@dataclass(frozen=True)
class Preprocessor:
    recipe: Recipe
    numbers: list[Number]
    # Columns that get a dummy for being missing.
    flags: list[str]
    categories: dict[str, Encoding]
    # The outputs that survived pruning, with their training mean and deviation.
    kept: list[int]
    mean: list[float]
    deviation: list[float]

    @classmethod
    def fit(cls, train: Labelled, columns: Collection[str], recipe: Recipe) -> "Preprocessor":
        examples, spec = train.examples, train.examples.spec
        numbers, flags, categories = [], [], {}
        for at, name in enumerate(spec.columns):
            if name not in columns:
                continue
            values = examples.table[:, at]
            known = values[~np.isnan(values)].astype(float)
            missing = 1 - len(known) / len(values)
            if not len(known) or (recipe == "paper" and missing >= DROP_FROM):
                continue
            if recipe != "trees" and missing >= (FLAG_FROM if recipe == "paper" else 0.005):
                flags.append(name)
            varies = known.min() < known.max() or (recipe == "trees" and missing > 0)
            if varies and not (recipe == "paper" and missing >= FLAG_ONLY_FROM):
                numbers.append(Number(name) if recipe == "trees" else _number(name, known))
        for at, column in enumerate(spec.categories):
            if column.name not in columns:
                continue
            values = examples.categories[:, at]
            missing = pd.isna(values).mean()
            if recipe != "paper" or FLAG_FROM <= missing < FLAG_ONLY_FROM:
                categories[column.name] = Encoding.fit(values, train.defaults)
            elif missing < FLAG_FROM:
                categories[column.name] = Encoding.fit(values, train.defaults, pd.Series(values).mode()[0])
            elif missing < DROP_FROM:
                categories[column.name] = Encoding(MISSING, [MISSING], {})
        draft = cls(recipe, numbers, flags, categories, [], [], [])
        if recipe == "trees":
            return replace(draft, kept=list(range(len(draft._all_sources))))
        outputs = draft._all(examples, train.defaults, train.clusters)
        kept = np.flatnonzero(outputs.std(axis=0) > 0)
        if recipe == "paper":
            kept = kept[_uncorrelated(outputs[:, kept], train.defaults)]
        mean, deviation = (
            measure(outputs[:, kept], axis=0, dtype=float).tolist() for measure in (np.mean, np.std)
        )
        return replace(draft, kept=kept.tolist(), mean=mean, deviation=deviation)

    def transform(
        self, examples: Examples, defaults: np.ndarray | None = None, clusters: np.ndarray | None = None
    ) -> np.ndarray:
        """Pass `defaults` and `clusters` for the training rows only. Without any input, a column of zeros stands in."""
        if not self.kept:
            return np.zeros((len(examples), 1), np.float32)
        return self._all(examples, defaults, clusters).take(self._arrays["kept"], axis=1)

    def centred(
        self, examples: Examples, defaults: np.ndarray | None = None, clusters: np.ndarray | None = None
    ) -> np.ndarray:
        """Zero is the average application. A rare dummy is not blown up to unit variance."""
        values = self.transform(examples, defaults, clusters)
        return (values - self._arrays["mean"]) / self._arrays["spread"] if self.kept else values

    @property
    def width(self) -> int:
        return max(len(self.kept), 1)

    @cached_property
    def sources(self) -> list[str]:
        """The column that each output comes from."""
        return [self._all_sources[at] for at in self.kept]

    @property
    def dummies(self) -> np.ndarray:
        """Marks the outputs that are 0 or 1 for a category or a missing value."""
        marks = [False] * len(self.numbers) + [True] * len(self.flags)
        for encoding in self.categories.values():
            marks += [True] * len(encoding.dummies) + [False] * bool(encoding.effects)
        return np.array([marks[at] for at in self.kept] or [False])

    @property
    def rising(self) -> list[bool]:
        """Marks the outputs that count known defaults, which may raise a PD and should never lower it."""
        counts = [names.counts_defaults(name) for name in self.sources] or [False]
        return (np.array(counts) & ~self.dummies).tolist()

    def by_factor(self, by_output: np.ndarray, spec: FeatureSpec) -> np.ndarray:
        """Add up attributions to outputs into attributions to `spec.factors`."""
        totals = np.zeros((len(spec.factors), len(by_output)))
        np.add.at(totals, [spec.places[name] for name in self.sources], by_output.T[: len(self.sources)])
        return totals.T

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Preprocessor":
        stored = json.loads((folder / FILE).read_text())
        stored["numbers"] = [Number(**number) for number in stored["numbers"]]
        stored["categories"] = {name: Encoding(**encoding) for name, encoding in stored["categories"].items()}
        return cls(**stored)

    @cached_property
    def _all_sources(self) -> list[str]:
        dummies = [name for name, encoding in self.categories.items() for _ in range(encoding.width)]
        return [number.name for number in self.numbers] + self.flags + dummies

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            part: np.array([getattr(number, part) for number in self.numbers], np.float32)
            for part in ("median", "low", "high", "origin", "unit")
        }
        ends = _compressed(np.stack([arrays["low"], arrays["high"]]), arrays)
        return arrays | {
            "start": ends[0],
            "range": np.where(ends[1] > ends[0], ends[1] - ends[0], 1),
            "kept": np.array(self.kept, int),
            "mean": np.array(self.mean, np.float32),
            "spread": np.maximum(np.array(self.deviation, np.float32), 0.2),
        }

    def _all(
        self, examples: Examples, defaults: np.ndarray | None, clusters: np.ndarray | None
    ) -> np.ndarray:
        places, fitted = examples.spec.places, self._arrays
        try:
            values = examples.table.take([places[number.name] for number in self.numbers], axis=1)
        except KeyError as error:
            raise InputError(f"The model reads the column {error}, which these rows lack.") from None
        if self.recipe != "trees":
            values = np.where(np.isnan(values), fitted["median"], values).clip(fitted["low"], fitted["high"])
            values = (_compressed(values, fitted) - fitted["start"]) / fitted["range"]
        flags = np.isnan(examples.table.take([places[name] for name in self.flags], axis=1))
        dummies = [
            encoding.encode(
                examples.categories[:, places[name] - examples.table.shape[1]], defaults, clusters
            )
            for name, encoding in self.categories.items()
        ]
        return np.concatenate([values, flags, *dummies], axis=1, dtype=np.float32)


def _number(name: str, known: np.ndarray) -> Number:
    low, high = np.percentile(known, CAP_PERCENTILES)
    if low == high:
        # Capping would erase a rare signal, such as a defaulted customer.
        low, high = known.min(), known.max()
    capped, origin, unit = known.clip(low, high), 0.0, 0.0
    # On a straight scale, money and counts would crowd nearly every firm into one spot.
    if np.mean(((capped - capped.mean()) / capped.std()) ** 4) > HEAVY_KURTOSIS:
        deciles = np.percentile(capped, range(0, 101, 10))
        origin = deciles[np.diff(deciles).argmin()]
        away = abs(capped - origin)
        unit = max(np.percentile(away[away > 0], 10), 1e-9)
    return Number(name, *map(float, (np.median(known), low, high, origin, unit)))


def _compressed(values: np.ndarray, fitted: dict[str, np.ndarray]) -> np.ndarray:
    heavy = fitted["unit"] > 0
    return np.where(
        heavy, np.arcsinh((values - fitted["origin"]) / np.where(heavy, fitted["unit"], 1)), values
    )


def _uncorrelated(outputs: np.ndarray, defaults: np.ndarray) -> list[int]:
    """Of columns that correlate above the limit, keep the one that correlates most with default."""
    if not outputs.shape[1]:
        return []
    correlation = abs(np.corrcoef(outputs, defaults, rowvar=False))
    kept: list[int] = []
    for at in np.argsort(-correlation[-1, :-1].round(9), kind="stable"):
        if not (correlation[at, kept] > MOST_CORRELATION).any():
            kept.append(at)
    return sorted(kept)
