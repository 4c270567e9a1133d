"""Which way each derived feature moves as one of its inputs rises.

An expression may use any function, and its direction may turn on the sign of another column, as a ratio's does.
So each input is run over its range in the book, beside many combinations of the others' values.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spillover.data.ordering import UNDATED
from spillover.data.storage.tables import StoredBook
from spillover.features.dataset.expressions import Evaluator
from spillover.features.dataset.feature_spec import DAY, DERIVED, FIGURES, Derived, Input
from spillover.features.days import to_days

STEPS, COMBINATIONS = 101, 200
# Spillover's own figures are shares, counts, amounts and ages.
FIGURE_VALUES = np.append(0, np.geomspace(1e-3, 1e7, STEPS - 1))
BOTH_WAYS = 0


def effects(
    derived: Sequence[Derived], book: StoredBook, last_month: str | None = None
) -> dict[str, dict[str, int]]:
    """By numeric input, the features that move with it: 1, -1 or `BOTH_WAYS`. Later months than given are not read."""
    inputs = list(dict.fromkeys(of for feature in derived for of in feature.inputs if of.table != DERIVED))
    if not inputs:
        return {}
    evaluate, random = Evaluator(derived), np.random.default_rng(0)
    ranges = {of.name: _values(of, book, last_month) for of in inputs}
    # Every value is used, so that a single negative one is met.
    others = {
        name: random.permutation(np.resize(np.append(values, values[[0, -1] * 20]), COMBINATIONS))
        for name, values in ranges.items()
    }
    found = {}
    for of in inputs:
        if of.kind != "category" and of != DAY:
            steps = ranges[of.name][~pd.isna(ranges[of.name])]
            rows = {name: values.repeat(len(steps)) for name, values in others.items()}
            outputs = evaluate(rows | {of.name: np.tile(steps, COMBINATIONS)}) if len(steps) else {}
            ways = {name: _way(values.reshape(COMBINATIONS, -1)) for name, values in outputs.items()}
            found[of.name] = {name: way for name, way in ways.items() if way is not None}
    return found


def _values(of: Input, book: StoredBook, last_month: str | None) -> np.ndarray:
    """At most `STEPS` of a column's values, in order, with its lowest and highest. A blank may follow the first."""
    if of.table == FIGURES:
        return FIGURE_VALUES
    table = book.tables[of.table]
    months = [month for month in table.months if not last_month or month <= last_month or month == UNDATED]
    column = table.read([of.column], months)[of.column]
    known = to_days(column.dropna()) if of == DAY else column.dropna()
    distinct = np.unique(np.asarray(known, object if of.kind == "category" else float))
    values = (
        distinct[np.unique(np.linspace(0, len(distinct) - 1, STEPS).astype(int))]
        if len(distinct)
        else distinct
    )
    if column.isna().any() or not len(values):
        blank = np.array([None], values.dtype)
        values = np.concatenate([values[:1], blank, values[1:]])
    return values


def _way(values: np.ndarray) -> int | None:
    """Of combinations x steps. None if nothing moves. A blank is passed over, since it has no place in the order."""
    if values.dtype == object:
        return BOTH_WAYS if (values[:, 1:] != values[:, :-1]).any() else None
    filled = pd.DataFrame(values).ffill(axis=1).to_numpy()
    change, rounding = np.diff(filled), 1e-12 * abs(filled[:, 1:])
    rises, falls = bool((change > rounding).any()), bool((change < -rounding).any())
    return rises - falls if rises or falls else None
