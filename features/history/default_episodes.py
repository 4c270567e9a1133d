"""The `defaults` table as episodes in default, and who was in one on a given day."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spillover.data.lookup import Timeline
from spillover.data.tables import Book
from spillover.data.tape.defaults import SOURCE
from spillover.features.days import NEVER, to_days
from spillover.features.history.aliases import Aliases
from spillover.features.keys import text_keys
from spillover.features.ragged import cells

# An episode lasted over [start, end). The lender knew of it over [learned, cured).
EPISODE = np.dtype([(name, "<i8") for name in ("firm", "start", "end", "learned", "cured")])


@dataclass(frozen=True)
class DefaultEpisodes:
    rows: np.ndarray

    @classmethod
    def of(cls, book: Book, aliases: Aliases) -> "DefaultEpisodes":
        """A later row for the same default, such as one that adds its cure, belongs to the same episode.

        The tape's episodes and the lender's own stay apart, so that a firm is in default while either says so.
        """
        if (table := book.tables.get("defaults")) is None:
            return cls(np.empty(0, EPISODE))
        start, learned = to_days(table["default_date"]), to_days(table["date"])
        firm, identified = aliases.owners(text_keys(table["firm_id"]), start)
        end = to_days(table["cure_date"]) if "cure_date" in table else np.full(len(table), NEVER)
        learned = np.maximum(learned, identified)
        rows = cells(
            EPISODE, firm=firm, start=start, end=end, learned=learned, cured=np.maximum(end, learned)
        )
        sources = pd.factorize(table[SOURCE], sort=True)[0] if SOURCE in table else 0
        episodes = (
            pd.DataFrame(rows).assign(source=sources).groupby(["firm", "start", SOURCE], as_index=False).min()
        )
        return cls(cells(EPISODE, **{name: episodes[name] for name in EPISODE.names or ()}))

    def known_in_default(self, firms: np.ndarray, days: np.ndarray) -> np.ndarray:
        return self._as_known.covers(firms, days) if len(self.rows) else np.zeros(len(firms), bool)

    def already_in_default(self, firms: np.ndarray, days: np.ndarray) -> np.ndarray:
        """In a default that began before the day, whether or not the lender knew."""
        return _Intervals(self.rows["firm"], self.rows["start"] + 1, self.rows["end"]).covers(firms, days)

    def next_learned(self, firms: np.ndarray, days: np.ndarray) -> np.ndarray:
        """The day on which the lender learned of each firm's first default on or after its day, or `NEVER`."""
        at = Timeline(self.rows["firm"], -self.rows["start"]).latest(firms, -days)
        return np.append(self.rows["learned"], NEVER)[at]

    @cached_property
    def _as_known(self) -> "_Intervals":
        return _Intervals(self.rows["firm"], self.rows["learned"], self.rows["cured"])


class _Intervals:
    def __init__(self, firms: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
        self.timeline = Timeline(firms, starts)
        order = np.argsort(starts, kind="stable")
        # A firm's episodes may overlap, so each carries the latest stop of any so far.
        self.stops = np.full(len(firms) + 1, -NEVER)
        self.stops[order] = pd.Series(stops[order]).groupby(firms[order]).cummax()

    def covers(self, firms: np.ndarray, days: np.ndarray) -> np.ndarray:
        return days < self.stops[self.timeline.latest(firms, days)]
