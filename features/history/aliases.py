"""Account and register numbers, and the firms that they stand for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spillover.data.lookup import Timeline
from spillover.data.tables import Book
from spillover.features.days import NEVER, to_days
from spillover.features.keys import text_keys
from spillover.features.ragged import cells

ALIAS = np.dtype([("alias", "<i8"), ("firm", "<i8"), ("day", "<i8")])


@dataclass(frozen=True)
class Aliases:
    # Of `ALIAS`: each alias's key, its firm's key and the day from which the lender knew, sorted.
    rows: np.ndarray

    @classmethod
    def of(cls, book: Book) -> "Aliases":
        if (table := book.tables.get("aliases")) is None:
            return cls(np.empty(0, ALIAS))
        ends = {"alias": text_keys(table["alias_id"]), "firm": text_keys(table["firm_id"])}
        return cls(np.sort(cells(ALIAS, **ends, day=to_days(table["date"]))))

    def owners(self, keys: np.ndarray, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The firm behind each id in a row of that day, and the day from which the lender knew it."""
        if not len(self.rows):
            return keys, np.full(len(keys), -NEVER)
        at = self._timeline.holder(keys, days)
        return np.where(at < 0, keys, self.rows["firm"][at]), np.where(at < 0, -NEVER, self.rows["day"][at])

    def resolve(self, keys: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Each id as the lender could read it on that day."""
        firms, known = self.owners(keys, days)
        return np.where(known <= days, firms, keys)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.rows["alias"], self.rows["day"])
