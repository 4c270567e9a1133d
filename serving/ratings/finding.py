"""Finds a firm in a stored month by its id or an alias."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from spillover.core.erased import is_pseudonym
from spillover.data.lookup import Finder
from spillover.features.history.padded_ids import FIRM
from spillover.features.history.same_day_facts import SameDayFacts
from spillover.features.keys import text_keys


class FirmFinder:
    def __init__(self, firms: pd.Series) -> None:
        self._find, self._firms = Finder(text_keys(firms)), firms

    def __call__(self, given: str, day: int, known: Iterable[SameDayFacts]) -> int | None:
        """The firm's row. An id that is no borrower's own is looked up in the aliases of each of `known` in turn."""
        key, days = text_keys([given]), np.array([day])
        keys = [key, *(facts.aliases.resolve(facts.padded_ids.restore(FIRM, key), days) for facts in known)]
        row = next((row for row in self._find(np.concatenate(keys)).tolist() if row >= 0), None)
        # An erased firm's rows keep their key, but its id must not lead to them.
        return (
            None if row is None or (is_pseudonym(self._firms.iloc[row]) and not is_pseudonym(given)) else row
        )
