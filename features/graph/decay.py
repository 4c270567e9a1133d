"""What fades with time in a snapshot: each party's defaults and events.

They age from the day on which they happened. Models of recipe 1 were trained on ages from the day on which they
were learned, so a snapshot also lists each figure `as_learned` wherever that differs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spillover.features import names
from spillover.features.days import DAYS_IN_MONTH, NEVER, first_day
from spillover.features.figures import Figure
from spillover.features.graph.events import event_figures
from spillover.features.history.history import History

DEFAULT_HALF_LIFE_MONTHS = 6


@dataclass(frozen=True)
class Decayed:
    """Of the facts known before a month. Arrays have one value for each party."""

    # The day of the latest default, or `-NEVER`.
    last_default: np.ndarray
    # 1 for a default on the month's first day, and 0 for none.
    recency: np.ndarray
    events: list[Figure]

    @classmethod
    def both(cls, history: History, month: int) -> tuple["Decayed", "Decayed | None"]:
        """As they happened and, unless that is the same, as they were learned."""
        start = first_day(month)
        known = history.defaults.before(start)

        def aged_from(column: str, events: list[Figure]) -> "Decayed":
            last = np.full(history.size, -NEVER)
            np.maximum.at(last, known["party"], known[column])
            return cls(last, 0.5 ** ((start - last) / DAYS_IN_MONTH / DEFAULT_HALF_LIFE_MONTHS), events)

        happened = aged_from("happened", list(event_figures(history, month, history.event_lag)))
        if history.event_lag:
            return happened, aged_from("day", list(event_figures(history, month, 0)))
        return happened, aged_from("day", happened.events) if (
            known["day"] != known["happened"]
        ).any() else None

    def event_figure(self, wanted: str) -> np.ndarray:
        found = np.zeros(len(self.recency))
        for name, parties, values in self.events:
            if name == wanted:
                found[parties] = values
        return found


def split_off_learned(dense: dict[str, np.ndarray], happened: Decayed, learned: Decayed) -> list[Figure]:
    """Take the sums of an `as_learned` measure out of `dense`, and give all the parties' `as_learned` figures."""
    mark = names.as_learned("")
    sums = [name for name in dense if name.partition(".")[2].startswith(mark)]
    of_defaults = {name.replace(mark, "", 1): dense.pop(name) for name in sums}
    found = list(differences(dense, of_defaults | {names.DEFAULT_RECENCY: learned.recency}))
    if learned.events is not happened.events:
        for name in sorted({name for name, _, _ in happened.events + learned.events}):
            found += differences({name: happened.event_figure(name)}, {name: learned.event_figure(name)})
    return found


def differences(happened: dict[str, np.ndarray], learned: dict[str, np.ndarray]) -> Iterator[Figure]:
    """Each of the `learned` figures, for the parties where it differs. Unlike other figures, a zero is listed."""
    for name, values in learned.items():
        at = np.flatnonzero(values != happened[name])
        yield names.as_learned(name), at, values[at]
