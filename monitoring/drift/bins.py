"""A column's bins, frozen at training, with the counts that they held."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

DECILES, QUINTILES = np.arange(1, 10) / 10, np.arange(1, 5) / 5
# A number is crowded if this share of the rows have it, as zero often is.
CROWDED = 0.15
MOST_CATEGORIES = 20
RAREST_CATEGORY = 0.01
# Both kinds of bins end with missing values. Categories have the unseen ones just before.
MISSING, NEW = -1, -2


@dataclass(frozen=True)
class Bins:
    counts: list[int] = field(default_factory=list)
    # For numbers: each bin's highest value. Both ends are open.
    edges: list[float] | None = None
    # For categories: those with a bin of their own, and the rarer ones, which share one.
    common: list[str] = field(default_factory=list)
    rare: list[str] = field(default_factory=list)
    # Where most rows have a crowded number, the other numbers fall into a decile or two. So they are binned again.
    crowded: list[float] = field(default_factory=list)
    uncrowded: "Bins | None" = None

    @classmethod
    def fit(cls, values: np.ndarray) -> "Bins":
        if values.dtype == object:
            return cls._of_categories(values)
        known = values[~np.isnan(values)].astype(float)
        bins, crowded = cls._of_numbers(values, DECILES), _crowded(known)
        others = known[~np.isin(known, crowded)]
        if 2 * len(others) >= len(known):
            return bins
        return replace(bins, crowded=crowded, uncrowded=cls._of_numbers(others, QUINTILES))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Bins":
        """The inverse of `dataclasses.asdict`."""
        inner = stored.get("uncrowded")
        return replace(cls(**stored), uncrowded=cls.from_json(inner) if inner else None)

    def without_crowded(self, values: np.ndarray) -> np.ndarray:
        """The values that `uncrowded` counts."""
        known = values[~pd.isna(values)].astype(float)
        return known[~np.isin(known, self.crowded)]

    @property
    def uncrowded_label(self) -> str:
        return f"values other than {' and '.join(map(_short, self.crowded))}"

    def count(self, values: np.ndarray) -> np.ndarray:
        if self.edges is not None:
            size = len(self.edges) + 2
            at = np.searchsorted(np.array(self.edges), values.astype(float))
        else:
            size = len(self.common) + 3
            known = pd.Index([*self.common, *self.rare], dtype=object).get_indexer(values)
            at = np.where(known < 0, size + NEW, known.clip(max=len(self.common)))
        return np.bincount(np.where(pd.isna(values), size + MISSING, at), minlength=size)

    def unseen(self, values: np.ndarray) -> dict[str, int]:
        """The categories that training never saw, commonest first."""
        if self.edges is not None:
            return {}
        return _tally(values).drop([*self.common, *self.rare], errors="ignore").to_dict()

    @property
    def labels(self) -> list[str]:
        if self.edges is None:
            return [*self.common, "(rarer values)", "(new values)", "(missing)"]
        labels = []
        for low, high in pairwise([-np.inf, *self.edges]):
            if _just_below(high) == low:
                labels.append(_short(high))
            elif np.nextafter(high, np.inf) in self.edges:
                labels.append(
                    f"under {_short(high)}" if np.isinf(low) else f"between {_short(low)} and {_short(high)}"
                )
            else:
                labels.append(
                    f"up to {_short(high)}" if np.isinf(low) else f"{_short(low)} to {_short(high)}"
                )
        return [*labels, f"over {_short(self.edges[-1])}" if self.edges else "any value", "(missing)"]

    @classmethod
    def _of_numbers(cls, values: np.ndarray, levels: np.ndarray) -> "Bins":
        known = values[~np.isnan(values)].astype(float)
        edges = np.quantile(known, levels, method="inverted_cdf").tolist() if len(known) else []
        # A crowded number gets its own bin, so that a move to either side of it shows.
        crowded = _crowded(known)
        bins = cls(edges=sorted({*edges, *crowded, *map(_just_below, crowded)}))
        return replace(bins, counts=bins.count(values).tolist())

    @classmethod
    def _of_categories(cls, values: np.ndarray) -> "Bins":
        tally = _tally(values)
        common = tally[tally >= max(RAREST_CATEGORY * len(values), 2)].index[:MOST_CATEGORIES].tolist()
        bins = cls(common=common, rare=tally.index[len(common) :].tolist())
        counts = bins.count(values)
        # Good and Turing's estimate: new values will be about as frequent as those seen only once were.
        once = int((tally == 1).sum())
        counts[NEW], counts[NEW - 1] = once, counts[NEW - 1] - once
        return replace(bins, counts=counts.tolist())


def _tally(values: np.ndarray) -> pd.Series:
    return (
        pd.Series(values, dtype=object)
        .value_counts()
        .sort_index()
        .sort_values(ascending=False, kind="stable")
    )


def _crowded(known: np.ndarray) -> list[float]:
    numbers, counts = np.unique(known, return_counts=True)
    return numbers[counts >= CROWDED * len(known)].tolist()


def _just_below(value: float) -> float:
    return float(np.nextafter(value, -np.inf))


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 12) + 0:.3g}"
