"""Which applications train, validate and test."""

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.settings.modelling import Split
from spillover.features.days import month_name, month_of, to_day
from spillover.features.keys import NO_KEY

WINDOWS = ("train", "validation", "test")
UNUSED = ""
HELD_OUT_SHARE = 0.15
HELD_OUT_MONTHS = 12
HELD_OUT_DEFAULTS = 30
FEWEST_TRAINING_DEFAULTS = 10


def split_by_time(days: np.ndarray, outcomes: np.ndarray, settings: Split) -> np.ndarray:
    """Each row's window, or `UNUSED` when it has no mature outcome or falls in a gap."""
    windows = np.full(len(days), UNUSED, object)
    mature, months = ~np.isnan(outcomes), month_of(days)
    left = mature.copy()
    for window, start in (("test", settings.test_from), ("validation", settings.validation_from)):
        if not left.any():
            break
        if start:
            inside, first = left & (days >= to_day(start)), month_of(to_day(start))
        else:
            first = _first_month(months[left], outcomes[left], mature.sum())
            inside = left & (months >= first)
        windows[inside] = window
        left &= ~inside
        if settings.gap_months:
            left &= months < first - settings.gap_months
    windows[left] = "train"
    return windows


def split_by_content(keys: np.ndarray, outcomes: np.ndarray, firms: np.ndarray | None = None) -> np.ndarray:
    """A stratified split in order of each row's hash. Equal rows stay together, and so do a firm's rows.

    A firm with several outcomes goes by its own hash, and among the defaults if any of them is one.
    """
    strata = outcomes
    if firms is not None:
        by_firm = pd.Series(outcomes).groupby(firms)
        repeated = (firms != NO_KEY) & ~np.isnan(outcomes) & (by_firm.transform("count") > 1).to_numpy()
        keys, strata = np.where(repeated, firms, keys), np.where(repeated, by_firm.transform("max"), outcomes)
    share = pd.Series(keys).groupby(strata).rank(method="min", pct=True).to_numpy()
    rules = [np.isnan(outcomes), share <= HELD_OUT_SHARE, share <= 2 * HELD_OUT_SHARE]
    return np.select(rules, [UNUSED, "test", "validation"], "train").astype(object)


def check_windows(
    windows: np.ndarray, outcomes: np.ndarray, days: np.ndarray | None, portfolio: bool = False
) -> None:
    mature = ~np.isnan(outcomes)
    rows = "borrower-months" if portfolio else "applications"
    found = f"{mature.sum():,} of {len(outcomes):,} {rows} have a mature outcome"
    advice = "Add more applications with known outcomes, and check `bad` and `good` under [target]."
    if days is not None:
        if mature.any():
            first, last = (month_name(month_of(day)) for day in (days[mature].min(), days[mature].max()))
            found += f" ({first} to {last})"
        advice = (
            "Add more history, use a later --as-of, "
            + "move `validation_from` and `test_from` under [split], " * (not portfolio)
            + "or check `horizon_months` and `outcomes_through` under [target]."
        )
    for window in reversed(WINDOWS):
        inside = outcomes[windows == window]
        bad, fewest = int(inside.sum()), FEWEST_TRAINING_DEFAULTS if window == "train" else 1
        if min(bad, len(inside) - bad) < fewest:
            holds = (
                f"has {bad:,} defaults and {len(inside) - bad:,} good loans" if len(inside) else "is empty"
            )
            raise InputError(
                f"The {window} window {holds}; it needs at least {fewest} of each. "
                f"{found}, with {int(np.nansum(outcomes)):,} defaults. {advice}"
            )


def _first_month(months: np.ndarray, outcomes: np.ndarray, rows: int) -> int:
    """Go back from the newest month until the window is large enough."""
    totals = pd.Series(outcomes).groupby(months).agg(["size", "sum"]).iloc[::-1].cumsum()
    spans_a_year = totals.index[0] - np.append(totals.index[1:], totals.index[-1]) >= HELD_OUT_MONTHS
    enough = ((totals["size"] >= HELD_OUT_SHARE * rows) | spans_a_year) & (totals["sum"] >= HELD_OUT_DEFAULTS)
    return int(enough.idxmax() if enough.any() else totals.index[-1])
