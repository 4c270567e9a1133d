"""The book's ids that have leading zeros, found by what a spreadsheet or an integer field leaves of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spillover.data.lookup import Finder
from spillover.data.tables import TEXT, Book
from spillover.features.keys import NO_KEY, text_keys
from spillover.features.ragged import cells

# Ids of different roles may be numbered apart, so a person 7 says nothing about a firm 007.
FIRM, PARTY, APPLICATION = range(3)
_FIRMS = [
    *((table, "firm_id") for table in ("applications", "defaults", "aliases")),
    ("aliases", "alias_id"),
]
COLUMNS = {
    FIRM: _FIRMS,
    PARTY: [*_FIRMS, ("links", "source_id"), ("links", "target_id")],
    # Only an application that declared links has anything stored under its id.
    APPLICATION: [("links", "application_id")],
}
# The keys of an id without and with its zeros. `padded` is NO_KEY where several ids have the same bare form.
PADDED = np.dtype([("role", "u1"), ("bare", "<i8"), ("padded", "<i8")])


@dataclass(frozen=True)
class PaddedIds:
    rows: np.ndarray

    @classmethod
    def of(cls, book: Book) -> "PaddedIds":
        """A bare form that is itself an id of the book stands for itself, and is left out."""
        parts = [np.empty(0, PADDED)]
        feeds = [(feed, "firm_id") for feed in book.schema.firm_feeds]
        for role, fixed in COLUMNS.items():
            places = fixed if role == APPLICATION else fixed + feeds
            columns = [book.tables[t][column] for t, column in places if column in book.tables.get(t, ())]
            if not any(column.str.startswith("0").any() for column in columns):
                continue
            ids = pd.concat(columns).dropna().drop_duplicates().astype(TEXT)
            padded = ids[ids.str.fullmatch(r"0+[1-9]\d*")]
            bare = padded.str.lstrip("0")
            keys = np.where(bare.duplicated(keep=False), NO_KEY, text_keys(padded))
            rows = cells(PADDED, bare=text_keys(bare), padded=keys, role=role)
            parts.append(np.unique(rows[~bare.isin(ids).to_numpy(bool)]))
        return cls(np.concatenate(parts))

    def restore(self, role: int, keys: np.ndarray) -> np.ndarray:
        """Each key as the book has it: NO_KEY for an id that could be several, and unchanged for most."""
        if not len(self.rows):
            return keys
        find, padded = self._by_role[role]
        at = find(keys)
        return np.where(at < 0, keys, padded[at])

    @cached_property
    def _by_role(self) -> dict[int, tuple[Finder, np.ndarray]]:
        rows = {role: self.rows[self.rows["role"] == role] for role in COLUMNS}
        # The extra place is where a key that is not found points.
        return {role: (Finder(of["bare"]), np.append(of["padded"], NO_KEY)) for role, of in rows.items()}
