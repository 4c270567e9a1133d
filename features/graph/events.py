"""Each firm's events, such as lawsuits, counted with time decay."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.features import names
from spillover.features.days import DAYS_IN_MONTH, first_day
from spillover.features.history.facts import own
from spillover.features.history.history import History

HALF_LIFE_MONTHS = 12


def event_figures(history: History, month: int, lag: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each figure's name, the parties that have it, and their values.

    Events are `lag` days older than their news.
    """
    start = first_day(month)
    events = history.events.before(start)
    if not len(events):
        return
    party, age = events["party"], (start - events["day"] + lag) / DAYS_IN_MONTH
    decay = 0.5 ** (age / HALF_LIFE_MONTHS)
    mixr_decay = 1 / (1 + np.where(age <= 24, 0.01, 0.1) * age)
    period = np.searchsorted(names.PERIOD_ENDS, age, side="right")

    def summed(rows: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parties, at = np.unique(party[rows], return_inverse=True)
        return parties, np.bincount(at, values, len(parties))

    recency = np.zeros(history.size)
    recency[party] = decay
    yield names.EVENT_RECENCY, np.flatnonzero(recency), recency[recency > 0]
    for kind, rows, size in _kinds(history, events.rows):
        yield (
            names.EVENTS if kind == names.ANY_EVENT else names.event_kind(kind),
            *summed(rows, decay[rows] * size),
        )
        for number in np.unique(period[rows]):
            within = period[rows] == number
            yield names.period(number, kind), *summed(rows[within], (mixr_decay[rows] * size)[within])


def _kinds(history: History, events: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, np.ndarray | float]]:
    """Each kind of event, with its rows and what each counts for."""
    yield names.ANY_EVENT, np.arange(len(events)), 1.0
    attributes = history.schema.of("events")
    for column in attributes.categories:
        for value, rows in sorted(events.groupby(own(column)).indices.items()):
            yield f"{column}={value}", rows, 1.0
    for column in attributes.numbers:
        values = events[own(column)].to_numpy()
        rows = np.flatnonzero(~np.isnan(values))
        yield f"{column} total", rows, np.arcsinh(values[rows])
