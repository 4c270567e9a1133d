"""What a minus sign on a payment means, and transfers that are listed once for each side."""

from dataclasses import replace

import numpy as np
import pandas as pd

from spillover.core.settings.tables import PaymentSettings
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, count

SECOND_LEG = "second leg of a transfer"
# The two sides of a transfer may be booked a long weekend apart.
MOST_DAYS_APART = 4
# A leg before a month's start may have a nearer partner before it, and so on.
LOOK_BACK = np.timedelta64(3 * MOST_DAYS_APART, "D")
# Refunds on the day of the payment are never this common.
FEWEST_CANCELLED, CANCELLED_SHARE = 10, 0.2


def apply_signs(
    payments: Delivery, settings: PaymentSettings, findings: list[Finding], earlier: pd.DataFrame | None
) -> Delivery:
    """Treat negative amounts as `negative_amounts` says, and keep one row of each transfer.

    `earlier` has the rows of the month before these, in which a transfer may have had its first leg.
    """
    negative = (payments.rows["amount"] < 0).to_numpy()
    if settings.negative_amounts == "stop":
        return payments
    if settings.negative_amounts == "drop":
        return payments.without(negative, "negative amount")
    rows = pd.concat([payments.rows, earlier], ignore_index=True)
    negative, own = (rows["amount"] < 0).to_numpy(), slice(len(payments.rows))
    if not negative.any():
        return payments
    rows["amount"] = np.abs(rows["amount"])
    if settings.negative_amounts == "reverse":
        findings += _cancelled(replace(payments, rows=rows.iloc[own]), negative[own])
        payers, payees = rows["payer_id"], rows["payee_id"]
        rows["payer_id"], rows["payee_id"] = payers.mask(negative, payees), payees.mask(negative, payers)
    # A month at a time, so that no later row changes it, and it does not matter which months were read together.
    learned = (rows["date"] + pd.Timedelta(days=settings.lag or 0)).to_numpy("datetime64[D]")
    months = np.unique(learned[own].astype("datetime64[M]"))
    second = second_legs(rows, negative, learned, months)
    return replace(payments, rows=rows.iloc[own].copy()).without(second[own], SECOND_LEG)


def second_legs(rows: pd.DataFrame, side: np.ndarray, learned: np.ndarray, months: np.ndarray) -> np.ndarray:
    """Marks the payments of these months that repeat an earlier one as seen from its other `side`.

    `rows` include those that were learned within `LOOK_BACK` before each month.
    """
    second = np.zeros(len(rows), bool)
    for month in months:
        before = np.flatnonzero((learned >= month - LOOK_BACK) & (learned < month))
        single = np.setdiff1d(before, before[_pairs(rows.iloc[before], side[before])])
        at = np.append(single, np.flatnonzero((learned >= month) & (learned < month + 1)))
        second[at[_pairs(rows.iloc[at], side[at])[:, 1]]] = True
    return second


def _cancelled(payments: Delivery, negative: np.ndarray) -> list[Finding]:
    """Both legs may name the same payer and payee. Reversing one would then invent a payment back."""
    twins = np.sort(_pairs(payments.rows, negative)[:, 1])
    if len(twins) < max(FEWEST_CANCELLED, CANCELLED_SHARE * (~negative).sum()):
        return []
    return [
        Finding(
            "payments",
            "both_legs",
            f"{count(len(twins), 'payment')} are listed once with each sign, between the same payer and payee, "
            "and each would count as two payments.",
            'If the sign only tells the debit from the credit, set `negative_amounts = "absolute"` '
            "under [tables.payments].",
            "amount",
            rows=payments.cite(twins),
            key="both_legs",
        )
    ]


def _pairs(rows: pd.DataFrame, negative: np.ndarray) -> np.ndarray:
    """The first and second legs, as positions, of each pair with one payer, payee and amount and opposite signs.

    Rows pair one to one, the nearest in time first. Of two on one day, the one that was negative is the second.
    """
    found, keys = [np.empty((0, 2), int)], ["payer_id", "payee_id", "amount"]
    amounts = rows["amount"]
    at = np.flatnonzero(amounts.isin(amounts[negative]) & amounts.isin(amounts[~negative]))
    if "payment_id" in rows:
        # Ids break ties, so that the order of the file does not decide which row stays.
        at = at[rows["payment_id"].iloc[at].array.argsort(kind="stable")]
    some = rows[[*keys, "date"]].iloc[at]
    whole = some.notna().all(axis=1).to_numpy()
    if not len(at := at[whole]):
        return found[0]
    transfer, minus = some[whole].groupby(keys, sort=False).ngroup().to_numpy(), negative[at]
    days = some["date"].to_numpy("datetime64[D]")[whole].astype(int)
    slot = transfer * (np.ptp(days) + 1 + MOST_DAYS_APART) + days
    unpaired = np.ones(len(at), bool)
    for apart in sorted(range(-MOST_DAYS_APART, MOST_DAYS_APART + 1), key=abs):
        sides = [np.flatnonzero(unpaired & side) for side in (~minus, minus)]
        tags = [_numbered(slots, len(at)) for slots in (slot[sides[0]] + apart, slot[sides[1]])]
        _, *matched = np.intersect1d(tags[0], tags[1], assume_unique=True, return_indices=True)
        pairs = np.column_stack([side[rows] for side, rows in zip(sides, matched, strict=True)])
        unpaired[pairs] = False
        found.append(at[pairs if apart >= 0 else pairs[:, ::-1]])
    return np.concatenate(found)


def _numbered(slots: np.ndarray, most: int) -> np.ndarray:
    """A different number for each of a slot's rows, of which there are fewer than `most`."""
    order = np.argsort(slots, kind="stable")
    ordered, tags = slots[order], np.empty(len(slots), np.int64)
    tags[order] = ordered * most + np.arange(len(slots)) - np.searchsorted(ordered, ordered)
    return tags
