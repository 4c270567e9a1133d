"""Statistics of the groups, such as sectors and regions, that firms belong to."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from spillover.features import names
from spillover.features.days import NEVER, first_day
from spillover.features.history.facts import own
from spillover.features.history.history import History
from spillover.features.keys import group_keys

# A group's default rate is shrunk towards the book's as if it had this many more, ordinary, members.
PRIOR_MEMBERS = 20


@dataclass(frozen=True)
class Groups:
    keys: np.ndarray
    ids: np.ndarray
    figures: dict[str, np.ndarray]


def groups(
    history: History, month: int, defaulted_lately: np.ndarray, events: np.ndarray
) -> Iterator[Groups]:
    """One `Groups` for each group column. A firm is a member through its latest record."""
    for table in history.schema.record_tables:
        columns, facts = history.schema.of(table), history.records[table]
        if not columns.groups:
            continue
        # A loan's default can come to light until its horizon ends, and then counts for a year.
        since = first_day(month - history.horizon_months - 12) if table == "applications" else -NEVER
        if columns.closed_after:
            since = first_day(month - columns.closed_after)
        latest = np.full(history.size, -1)
        latest[facts.between(since, first_day(month))["party"]] = np.arange(
            *facts.bounds(since, first_day(month))
        )
        members = np.flatnonzero(latest >= 0)
        if not len(members):
            continue
        rows = latest[members]
        numbers = np.arcsinh(history.numbers[table][rows])
        known, numbers = ~np.isnan(numbers), np.nan_to_num(numbers)
        overall = defaulted_lately[members].mean()
        for column in columns.groups:
            codes, values = pd.factorize(facts.rows[own(column)].iloc[rows])
            within = np.flatnonzero(codes >= 0)
            belongs = sparse.csr_array(
                (np.ones(len(within)), (codes[within], within)), (len(values), len(rows))
            )
            count = belongs.sum(axis=1)
            defaults = belongs @ defaulted_lately[members]
            statistics = {
                "share": count / len(members),
                "default_rate": (defaults + PRIOR_MEMBERS * overall) / (count + PRIOR_MEMBERS),
                "excess_defaults": (defaults - count * overall) / (count + PRIOR_MEMBERS),
                "events": belongs @ events[members] / count,
            }
            with np.errstate(invalid="ignore"):
                means = (belongs @ numbers) / (belongs @ known)
            yield Groups(
                group_keys(names.group_column(table, column), values),
                np.array([f"{column}={value}" for value in values], object),
                statistics
                | {names.members_mean(table, name): means[:, at] for at, name in enumerate(columns.numbers)},
            )
