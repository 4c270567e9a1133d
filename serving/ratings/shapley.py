"""Shares the change between two PDs of one firm among the factors that changed."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logit

from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.ragged import Ragged
from spillover.models.bundle import Bundle
from spillover.models.predict import chunks

# Random orders of the factors. Each is also taken backwards, which is exact where factors interact in pairs.
ORDERS = 16
BATCH = 1024
# Below this, the effect of a factor that the model does not read is rounding.
ROUNDING = 1e-6
# The player for `Examples.periods`, which is no factor of its own.
EVENT_TIMING = "timing of the events on record"


def effects(bundle: Bundle, pair: Examples) -> pd.DataFrame:
    """By factor, the `effect` on the PD of going from the first of two rows to the second, and that on its `log_odds`.

    These are Shapley values: factors take their new values one at a time, and each gets its mean step over many
    orders. Every order's steps add up to the whole change, and a factor that did not change has none.
    """
    players = np.array([*pair.spec.factors, EVENT_TIMING], object)
    changed = np.flatnonzero(_changed(pair))
    places = np.random.default_rng(0).random((ORDERS, len(changed))).argsort(axis=1)
    places = np.concatenate([places, len(changed) - 1 - places])
    is_new = np.zeros((len(places), len(changed) + 1, len(players)), bool)
    is_new[:, :, changed] = places[:, None, :] < np.arange(len(changed) + 1)[:, None]
    logits = [bundle.logits(_mixed(pair, some)) for some in chunks(is_new.reshape(-1, len(players)), BATCH)]
    pds = bundle.calibration.pds(np.concatenate(logits).astype(float)).reshape(len(places), -1)
    table = pd.DataFrame(
        {
            name: np.take_along_axis(np.diff(values), places, axis=1).mean(axis=0)
            for name, values in (("effect", pds), ("log_odds", logit(pds)))
        },
        players[changed],
    )
    return table[table.index.isin(bundle.model.inputs) | (table["log_odds"].abs() > ROUNDING)]


def _changed(pair: Examples) -> np.ndarray:
    def differ(values: np.ndarray) -> np.ndarray:
        return (values[0] != values[1]) & ~pd.isna(values).all(axis=0)

    families = pair.spec.relation_families[pair.edges.cells["relation"]]
    return np.concatenate(
        [
            differ(pair.table),
            differ(pair.categories),
            # A month later, every neighbour's records are older.
            np.isin(np.arange(len(pair.spec.families)), families),
            differ(pair.members).any(axis=1),
            [differ(pair.periods).any()],
        ]
    )


def _mixed(pair: Examples, is_new: np.ndarray) -> Examples:
    """A row for each of `is_new` (rows x players), with the marked players from the pair's second row."""
    spec, count = pair.spec, len(is_new)
    widths = [len(spec.columns), len(spec.categories), len(spec.families), len(spec.groups)]
    numbers, categories, families, groups, periods = np.split(is_new, np.cumsum(widths), axis=1)
    cells = pair.edges.cells
    kept = families[:, spec.relation_families[cells["relation"]]] == pair.edges.owners
    return replace(
        pair.take(np.ones(count, int)),
        table=np.where(numbers, pair.table[1], pair.table[0]),
        categories=np.where(categories, pair.categories[1], pair.categories[0]),
        periods=np.where(periods[:, :, None], pair.periods[1], pair.periods[0]),
        members=np.where(groups[:, :, None], pair.members[1], pair.members[0]),
        edges=Ragged.of_lengths(kept.sum(axis=1), cells[np.nonzero(kept)[1]]),
        omissions=None,
    )


def values_of(pair: Examples, factor: str) -> list[float | str | None]:
    """The factor's old and new value. What a network reads directly of neighbours or of a group has none."""
    spec = pair.spec
    place = spec.places.get(factor, len(spec.factors))
    if place >= len(spec.columns):
        place -= len(spec.columns)
        return pair.categories[:, place].tolist() if place < len(spec.categories) else [None, None]
    values = pair.table[:, place]
    # Neighbours are averaged on the asinh scale.
    values = np.sinh(values) if factor.startswith(names.NEIGHBOURS) else values
    return [None if np.isnan(value) else float(f"{value:.7g}") for value in values]
