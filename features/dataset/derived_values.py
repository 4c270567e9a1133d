"""Adds the values of derived features to examples that hold their inputs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from spillover.features.dataset.examples import Examples
from spillover.features.dataset.expressions import Evaluator
from spillover.features.dataset.feature_spec import DAY, Derived, FeatureSpec
from spillover.features.rows import as_float32


def derive(
    examples: Examples, spec: FeatureSpec, form: Mapping[str, np.ndarray], days: np.ndarray
) -> Examples:
    """From examples of `spec.underived` to those of `spec`. `form` has the applications' own columns."""
    plain = examples.spec
    texts = {column.name: examples.categories[:, at] for at, column in enumerate(plain.categories)}
    numbers = [of for of in spec.derived_inputs if of.kind != "category" and of != DAY]
    stored = [of.name for of in numbers if of.table != "applications"]
    values = texts | {DAY.name: days.astype(float)}
    values |= {of.name: form[of.name] for of in numbers if of.table == "applications"}
    values |= zip(
        stored, _as_written(examples.table[:, [plain.places[name] for name in stored]].T), strict=True
    )
    for of in numbers:
        if of.kind == "date" and not of.allowed:
            values[of.name] = np.where(values[of.name] > days, np.nan, values[of.name])
    found = evaluator(spec.derived_in_use)(values)

    added = [name for name in spec.columns if name in found]
    places = plain.places | {name: len(plain.columns) + at for at, name in enumerate(added)}
    computed = as_float32([found[name] for name in added]).reshape(len(added), len(examples))
    table = np.concatenate([examples.table, computed.T], axis=1)
    categories = np.empty((len(examples), len(spec.categories)), object)
    for at, column in enumerate(spec.categories):
        categories[:, at] = (found if column.name in found else texts)[column.name]
    table = table.take([places[name] for name in spec.columns], axis=1)
    return replace(examples, spec=spec, table=table, categories=categories)


@lru_cache(8)
def evaluator(features: tuple[Derived, ...]) -> Evaluator:
    return Evaluator(features)


def _as_written(values: np.ndarray) -> np.ndarray:
    """Single-precision values as their shortest decimals, so that a stored 0.1 is not above an expression's 0.1."""
    if not values.size:
        return values
    doubles = pa.array(values.ravel()).cast(pa.string()).cast(pa.float64())
    return doubles.to_numpy().reshape(values.shape)
