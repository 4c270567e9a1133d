"""Finds a firm in a stored month by its id or an alias."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from spillover.data.lookup import Finder
from spillover.features.history.padded_ids import FIRM
from spillover.features.history.same_day_facts import SameDayFacts
from spillover.features.keys import text_keys


class FirmFinder:
    def __init__(self, firms: pd.Series) -> None:
        self._find = Finder(text_keys(firms))

    def __call__(self, given: str, day: int, known: Iterable[SameDayFacts]) -> int | None:
        """The firm's row. An id that is no borrower's own is looked up in the aliases of each of `known` in turn."""
        key, days = text_keys([given]), np.array([day])
        keys = [key, *(facts.aliases.resolve(facts.padded_ids.restore(FIRM, key), days) for facts in known)]
        return next((row for row in self._find(np.concatenate(keys)).tolist() if row >= 0), None)
