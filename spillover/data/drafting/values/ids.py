"""Which columns of different exports hold the same ids."""

from itertools import combinations, product

import numpy as np
import pyarrow.compute as pc

from spillover.core.contracts import bare
from spillover.data.drafting import vocabulary
from spillover.data.drafting.values.exports import Column, Export

PROBES = 2_000
# Two columns hold the same ids if this share of the shorter list is in the longer.
SAME_IDS = 0.5


class SharedIds:
    """Sets of columns, at most one of an export, that number the same things. The closest matches join first."""

    def __init__(self, exports: list[Export]) -> None:
        self.export_of = {column: export for export in exports for column in export.columns}
        self._sets = {column: [column] for column in self.export_of}
        pairs = [
            pair
            for one, other in combinations(exports, 2)
            if one.layout != other.layout
            for pair in product(one.ids, other.ids)
        ]
        for closeness, (one, other) in sorted(
            zip(map(_closeness, pairs), pairs, strict=True), key=lambda p: -p[0]
        ):
            joined = self._sets[one] + self._sets[other]
            apart = len({self.export_of[column] for column in joined}) == len(joined)
            if closeness and apart and len(set(map(_named_as, joined)) - {None}) <= 1:
                self._sets |= dict.fromkeys(joined, joined)

    def like(self, column: Column | None) -> list[Column]:
        """The column, and those of other exports that have its ids."""
        return self._sets[column] if column else []

    def others(self, column: Column) -> list[Column]:
        return [other for other in self._sets[column] if other is not column]


def share_within(column: Column, other: Column) -> float:
    """The share of a column's different values that the other has too."""
    probes = column.distinct[:: len(column.distinct) // PROBES + 1]
    return float(np.count_nonzero(pc.is_in(other.distinct, probes)) / max(len(probes), 1))


def _named_as(column: Column) -> str | None:
    kinds = ("firm_id", "application_id")
    # The last pattern of each is too loose to keep columns apart.
    return next((kind for kind in kinds if column.is_named(*vocabulary.COLUMNS[kind][:-1])), None)


def _closeness(pair: tuple[Column, Column]) -> float:
    """The share of all their ids that both have, and 1 more for names that agree. 0 if they hold other things."""
    few, many = sorted(pair, key=lambda column: len(column.distinct))
    named_alike = bool(_named_as(few)) and _named_as(few) == _named_as(many)
    named_alike |= few.is_named(*vocabulary.IDS) and bare(few.header) == bare(many.header) != "id"
    # Any short run of numbers lies within a longer one, so it must also reach across it.
    if few.kind == many.kind == "number" and not named_alike:
        within = (many.known >= few.known.min()) & (many.known <= few.known.max())
        if within.mean() < 0.7:
            return 0.0
    share = share_within(few, many)
    both = share * len(few.distinct)
    return (both / (len(few.distinct) + len(many.distinct) - both) + named_alike) * (share >= SAME_IDS)
