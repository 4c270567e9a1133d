"""Snapshots as a model of release 0.1.0 was trained on them, with each fact as old as its news."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from spillover.data.lookup import Finder
from spillover.features import names
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.keys import name_key
from spillover.features.ragged import Ragged
from spillover.features.rows import FeatureSource, Nodes, Records, Statements

CO_OWNED_KEYS = name_key(names.as_learned(names.CO_OWNED)), name_key(names.CO_OWNED)


class FirstRecipe:
    """A source in whose rows each `names.as_learned` figure or relation takes the place of its namesake."""

    def __init__(self, source: FeatureSource, spec: FeatureSpec) -> None:
        self.source = source
        self._find, self._keys = _namesakes((*spec.history, *spec.network), tuple(spec.event_kinds))

    def statements(self, feed: str, firms: np.ndarray, days: np.ndarray) -> Statements:
        return self.source.statements(feed, firms, days)

    def nodes(self, keys: np.ndarray, months: np.ndarray) -> Nodes:
        nodes = self._as_learned(self.source.nodes(keys, months))
        edges, owners = nodes.edges.cells.copy(), nodes.edges.owners
        first, plain = (edges["relation"] == key for key in CO_OWNED_KEYS)
        edges["relation"][first] = CO_OWNED_KEYS[1]
        return replace(
            nodes, edges=Ragged(nodes.edges.starts, edges).where(~plain | ~np.isin(owners, owners[first]))
        )

    def neighbours(self, keys: np.ndarray, months: np.ndarray) -> tuple[Nodes, Records]:
        nodes, records = self.source.neighbours(keys, months)
        return self._as_learned(nodes), records

    def _as_learned(self, nodes: Nodes) -> Nodes:
        at = self._find(nodes.figures.cells["name"])
        if not (learned := at >= 0).any():
            return nodes
        figures = nodes.figures.cells.copy()
        figures["name"][learned] = self._keys[at[learned]]
        slots = (nodes.figures.owners << 32) + figures["name"]
        kept = learned | ~np.isin(slots, slots[learned])
        return replace(nodes, figures=Ragged(nodes.figures.starts, figures).where(kept))


@lru_cache
def _namesakes(figures: tuple[str, ...], event_kinds: tuple[str, ...]) -> tuple[Finder, np.ndarray]:
    """Finds the `as_learned` figures that a model can come to read, and gives the keys that they stand in for."""
    periods = (names.period(number, kind) for number in range(names.PERIODS) for kind in event_kinds)
    # A declared link reads the last two of the party at its other end.
    read = {
        *figures,
        *periods,
        *names.FIRST_GROUP_FIGURES,
        names.DEFAULT_RECENCY,
        names.hub("recently_defaulted"),
    }
    learned, plain = np.array(
        [(name_key(names.as_learned(name)), name_key(name)) for name in read], np.uint32
    ).T
    return Finder(learned), plain
