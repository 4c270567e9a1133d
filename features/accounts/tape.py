"""Each firm's exposure, use of limits and arrears, from the year of the tape before a snapshot."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from spillover.features import names
from spillover.features.days import first_day, month_of
from spillover.features.figures import Figure, ratio, sparse_figures
from spillover.features.history.facts import Facts, own
from spillover.features.history.history import History
from spillover.features.rows import CONDUCT_MONTHS

WORST_WINDOWS = (3, 6, CONDUCT_MONTHS)
CHANGE_WINDOWS = (3, 6)
CHANGING = ("balance", "limit_use", "arrears", "days_past_due")


def tape_figures(history: History, month: int) -> Iterator[Figure]:
    """A facility counts while it is on the latest month's tape with no status that closes it."""
    facts, size = history.tape.between(first_day(month - WORST_WINDOWS[-1]), first_day(month)), history.size
    if not len(facts):
        return
    age = tape_ages(facts["day"], int(first_day(month)), history.schema.timing_of("exposures").lag_days)

    def tape_of(months_ago: int) -> Facts:
        """Where that month has no tape, the one before it or else the oldest."""
        wanted = age[age >= months_ago].min(initial=age[0])
        return Facts(facts.rows[age == wanted].drop_duplicates("facility", keep="last"))

    @cache
    def position(months_ago: int) -> dict[str, np.ndarray]:
        return _position(_open(tape_of(months_ago)), size)

    now, latest = position(0), tape_of(0)
    dense = {names.tape(measure): values for measure, values in now.items()}
    for months in CHANGE_WINDOWS:
        dense |= {
            names.tape(f"{name}_change", months): now[name] - position(months)[name] for name in CHANGING
        }
    owners = np.full(facts["facility"].max() + 1, -1)
    owners[facts["facility"]] = facts["party"]
    owners[_open(latest)["facility"]] = -1
    dense[names.tape("closed", WORST_WINDOWS[-1])] = np.bincount(owners[owners >= 0], minlength=size)
    yield from sparse_figures(dense | _worst(facts, age, size))
    yield from _lenders_columns(history, latest)


def tape_ages(days: np.ndarray, before: int, lag: int) -> np.ndarray:
    """For each row, by how many months its tape precedes the latest. `days` are when the rows were learned."""
    distinct, at, sizes = np.unique(days, return_inverse=True, return_counts=True)
    # By the tape's own dates, which a lag does not move.
    dated = month_of(distinct - lag)
    if len(months := np.unique(dated)) > 1 and months[-1] == month_of(before - lag):
        # A few rows of a month that is still running are changes to the last tape, and not a tape of their own.
        is_partial = 2 * sizes[dated == months[-1]].sum() < sizes[dated == months[-2]].sum()
        dated = dated.clip(max=months[-1 - is_partial])
    return (dated[-1:] - dated)[at]


def _open(facts: Facts) -> Facts:
    return Facts(facts.rows[~facts["closed"]])


def _amounts(facts: Facts, column: str) -> np.ndarray:
    """A blank, and an account in credit, owe nothing."""
    return np.fmax(facts[own(column)], 0)


def _position(facilities: Facts, size: int) -> dict[str, np.ndarray]:
    party = facilities["party"]
    balance, limit, arrears = (_amounts(facilities, name) for name in ("balance", "limit", "arrears"))
    found = {
        "facilities": np.bincount(party, minlength=size),
        "balance": np.bincount(party, balance, size),
        "limit": np.bincount(party, limit, size),
        "arrears": np.bincount(party, arrears, size),
        "days_past_due": _highest(party, _amounts(facilities, "days_past_due"), size),
    }
    return found | {
        "limit_use": ratio(np.bincount(party, balance * (limit > 0), size), found["limit"]),
        "arrears_share": ratio(found["arrears"], found["balance"]),
    }


def _worst(facts: Facts, age: np.ndarray, size: int) -> dict[str, np.ndarray]:
    late = (facts[own("days_past_due")] > 0) | (facts[own("arrears")] > 0)
    rows = facts.rows[late].assign(age=age[late])
    days, arrears = own("days_past_due"), own("arrears")
    dates = rows.groupby(["party", "age", "day"]).agg({days: "max", arrears: "sum"}).fillna(0).reset_index()
    found = {}
    for months in WORST_WINDOWS:
        within = dates[dates["age"] < months]
        party = within["party"].to_numpy()
        found[names.tape("worst_days_past_due", months)] = _highest(party, within[days].to_numpy(), size)
    found[names.tape("worst_arrears", months)] = _highest(party, within[arrears].to_numpy(), size)
    firms = within.drop_duplicates(["party", "age"])["party"].to_numpy()
    return found | {names.tape("months_late", months): np.bincount(firms, minlength=size)}


def _lenders_columns(history: History, latest: Facts) -> Iterator[Figure]:
    """Numbers over the open facilities, as a total and a mean. Categories as counts, `status` over all facilities."""
    columns, size, facilities = history.schema.of("exposures"), history.size, _open(latest)
    for column in columns.numbers:
        known = ~np.isnan(values := facilities[own(column)])
        total, count = (np.bincount(facilities["party"][known], of, size) for of in (values[known], None))
        yield from sparse_figures(
            {
                names.tape("total", subject=column): total,
                names.tape("mean", subject=column): ratio(total, count),
            }
        )
    for column, facts in (("status", latest), *((name, facilities) for name in columns.categories)):
        for value, rows in sorted(facts.rows.groupby(own(column)).indices.items()):
            parties, counts = np.unique(facts["party"][rows], return_counts=True)
            yield names.tape("count", subject=f"{column}={value}"), parties, counts


def _highest(party: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    found = np.zeros(size)
    np.maximum.at(found, party, values)
    return found
