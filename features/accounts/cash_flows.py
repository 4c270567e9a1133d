"""Each party's money in and out over the months before a snapshot."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from spillover.features import names
from spillover.features.days import first_day
from spillover.features.figures import Figure, ratio, sparse_figures
from spillover.features.history.history import History
from spillover.features.rows import CONDUCT_MONTHS

WINDOWS = (1, 3, 6, CONDUCT_MONTHS)
# A party with no receipt in the longest window has gone at least this long without one.
LONGEST_SILENCE_DAYS = 367


def cash_figures(history: History, month: int) -> Iterator[Figure]:
    """Months before the feed began are missing, not empty: a short history's totals are scaled up to each window."""
    size, start = history.size, first_day(month)
    # The latest month comes first.
    covered = [found for back in range(1, WINDOWS[-1] + 1) if (found := history.cash(month - back, start))]
    if not covered:
        return
    money_in, money_out = np.zeros((2, len(covered), size))
    last_receipt, active = np.full(size, start - LONGEST_SILENCE_DAYS, np.int32), np.zeros(size, bool)
    for back, (party, totals) in enumerate(covered):
        money_in[back], money_out[back] = (
            np.bincount(party, totals[way], size) for way in ("money_in", "money_out")
        )
        active[party] = True
        np.maximum.at(last_receipt, party, totals["last_receipt"].to_numpy())

    dense = {names.DAYS_SINCE_RECEIPT: (start - last_receipt) * active}
    for way, monthly in (("in", money_in), ("out", money_out)):
        usual = monthly.mean(axis=0)
        for months in WINDOWS:
            mean = monthly[:months].mean(axis=0)
            dense[names.cash(f"money_{way}", months)] = mean * months
            if months < WINDOWS[-1]:
                dense[names.cash(f"trend_{way}", months)] = ratio(mean - usual, usual)
    for months in WINDOWS[1:]:
        received, spent = money_in[:months].mean(axis=0), money_out[:months].mean(axis=0)
        dense[names.cash("net", months)] = ratio(received - spent, received + spent)
        dense[names.cash("volatility", months)] = ratio(money_in[:months].std(axis=0), received)
    yield from sparse_figures(dense)
    yield from _by_code([(party, totals["codes"].combine_chunks()) for party, totals in covered], size)


def _by_code(monthly: list[tuple[np.ndarray, pa.Array]], size: int) -> Iterator[Figure]:
    """`monthly` has each month's parties and their lists of codes, latest first."""
    entries = [lists.flatten() for _, lists in monthly]
    words = pa.concat_arrays([of.field("code").unique() for of in entries]).unique().sort()
    # Code by party. The real part is the value and the imaginary part the count, so one sum gives both.
    total = sparse.csr_array((len(words), size), dtype=complex)
    for months in range(1, WINDOWS[-1] + 1) if len(words) else ():
        if months <= len(monthly):
            (party, lists), of = monthly[months - 1], entries[months - 1]
            places = pc.index_in(of.field("code"), words).to_numpy(), party.repeat(lists.value_lengths())
            values = of.field("value").to_numpy() + 1j * of.field("count").to_numpy()
            total = total + sparse.csr_array((values, places), shape=total.shape)
        if months in WINDOWS:
            scaled = total.data * (months / min(months, len(monthly)))
            for code, low, high in zip(words.to_pylist(), total.indptr, total.indptr[1:], strict=False):
                yield names.cash("value", months, code), total.indices[low:high], scaled.real[low:high]
                yield names.cash("count", months, code), total.indices[low:high], scaled.imag[low:high]
