"""Monthly totals of the feeds and the network, each against its own past year."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
from scipy import special

from spillover.core.settings.monitoring import Monitoring
from spillover.core.threads import side_by_side
from spillover.data.coverage.cadence import STEADY_MONTHS, STEADY_ROWS
from spillover.data.ordering import is_month
from spillover.data.storage.months import to_frame
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import Book
from spillover.features.days import first_day, month_name, month_number, to_days
from spillover.features.history.aliases import Aliases
from spillover.features.history.money import MoneyMonths, names_counterparties
from spillover.features.keys import row_keys, text_keys
from spillover.features.rows import WINDOW_MONTHS

MONTHS = 24
PAST_MONTHS = 12


@dataclass(frozen=True)
class Series:
    # `feed`, `payment_volume` or `edge_churn`.
    kind: str
    table: str
    words: str
    # Oldest first, and NaN before the feed began.
    values: np.ndarray
    # How many independent events each unit of a value stands for. It sets the noise.
    events: np.ndarray

    def verdict(self, policy: Monitoring, chance: float) -> tuple[int, float, float]:
        """-1, 0 or 1 as the last month is below, within or above the usual range, and that range (NaN if none).

        A month that fell is left out of later ranges, so that a lasting fall goes on being reported.
        """
        fell = np.zeros(len(self.values), bool)
        side, low, high = 0, np.nan, np.nan
        for at, value in enumerate(self.values):
            past = np.arange(max(at - PAST_MONTHS, 0), at)
            past = past[~np.isnan(self.values[past])]
            usual = past[~fell[past]] if (~fell[past]).sum() >= STEADY_MONTHS else past
            side, low, high = 0, np.nan, np.nan
            if len(usual) < STEADY_MONTHS or np.isnan(value):
                continue
            low, high = self.values[usual].min(), self.values[usual].max()
            edge = np.clip(value, low, high)
            events = np.median(self.events[usual])
            # The square root of a count has a variance of a quarter, whatever its size.
            beyond_chance = abs(np.sqrt(value) - np.sqrt(edge)) * np.sqrt(2 * events) > -special.ndtri(chance)
            stopped = value == 0 and low * events >= STEADY_ROWS
            if stopped or (beyond_chance and abs(value - edge) > policy.volume_change * edge):
                side = int(np.sign(value - edge))
            fell[at] = side < 0
        return side, float(low), float(high)


def monthly_series(book: StoredBook, as_of: date, month: int) -> Iterator[Series]:
    """The `MONTHS` months up to and including `month`, which ends before `as_of`."""
    months = np.arange(month - MONTHS + 1, month + 1)
    for name, table in book.as_delivered.tables.items():
        lag, sizes = book.schema.timing_of(name).lag_days, table.sizes(as_of)
        if month_ends := table.month_end_sizes(as_of, lag):
            # Each counts in the first month by whose end it must have come.
            sizes = {
                month_name(month_number(at) + math.ceil(lag / 28)): rows for at, rows in month_ends.items()
            }
        if not any(map(is_month, sizes)):
            continue
        began = month_number(min(sizes))
        rows = np.array([sizes.get(month_name(at), 0) for at in months.tolist()])
        yield Series(
            "feed", name, f"rows of {name}", np.where(months >= began, rows, np.nan), np.ones(MONTHS)
        )
        if name in names_counterparties(book)[-1:]:
            yield from _payments(name, book, book.load(["aliases"]).before(as_of), months, began)
        elif name == "links":
            yield _link_churn(table.read(["date", "end_date"]), months)


def _payments(table: str, book: StoredBook, known: Book, months: np.ndarray, began: int) -> Iterator[Series]:
    """`known` has the aliases that may be seen."""

    def between_firms(month: int) -> tuple[np.ndarray, np.ndarray]:
        paid = MoneyMonths(book, known.tables.get("aliases")).transfers(month)
        return _between_firms(to_frame(paid), aliases)

    aliases = Aliases.of(known)
    read = range(months[0] - WINDOW_MONTHS, months[-1] + 1)
    parts = side_by_side(between_firms, read)
    pairs, amounts = [pairs for pairs, _ in parts], [amounts for _, amounts in parts[WINDOW_MONTHS:]]
    # A few huge payments would otherwise decide a month's total.
    amounts = [part.clip(max=np.quantile(part, 0.95)) if len(part) else part for part in amounts]
    total, squares = (np.array([np.sum(part**power) for part in amounts]) for power in (1, 2))
    words = "value of payments between firms (each capped at its month's 95th percentile)"
    yield Series(
        "payment_volume",
        table,
        words,
        np.where(months >= began, total, np.nan),
        total / squares.clip(1e-300),
    )

    active = np.array([len(part) for part in pairs[WINDOW_MONTHS:]])
    fresh = np.array(
        [
            (~pd.Index(now).isin(np.concatenate(pairs[at : at + WINDOW_MONTHS]))).sum()
            for at, now in enumerate(pairs[WINDOW_MONTHS:])
        ]
    )
    settled = (months >= began + WINDOW_MONTHS) & (active > 0)
    words = "share of paying pairs that are new within six months"
    yield Series("edge_churn", table, words, np.where(settled, fresh / active.clip(1), np.nan), active)


def _between_firms(payments: pd.DataFrame, aliases: Aliases) -> tuple[np.ndarray, np.ndarray]:
    """A key for each pair of payer and payee, and the amounts. As in the network, a firm's own sweeps are left out."""

    def firms(column: str) -> np.ndarray:
        codes, ids = pd.factorize(payments[column])
        return aliases.owners(text_keys(ids)[codes], to_days(payments["date"]))[0]

    payers, payees = firms("payer_id"), firms("payee_id")
    apart = payers != payees
    pairs = row_keys(pd.DataFrame({"payer": payers[apart], "payee": payees[apart]}))
    return pd.unique(pairs), payments["amount"].to_numpy()[apart]


def _link_churn(table: pd.DataFrame, months: np.ndarray) -> Series:
    days = to_days(table["date"])
    starts = first_day(np.append(months, months[-1] + 1))
    ends = np.sort(to_days(table["end_date"])) if "end_date" in table else np.empty(0, int)
    begun, ended = np.searchsorted(days, starts), np.searchsorted(ends, starts)
    held = (begun - ended)[:-1]
    churn = np.where(held > 0, (np.diff(begun) + np.diff(ended)) / held.clip(1), np.nan)
    return Series("edge_churn", "links", "links begun or ended, as a share of those held", churn, held)
