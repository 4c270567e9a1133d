"""Sums over the applicants that each cut-off approves. An applicant is approved if its PD is below the cut-off."""

from typing import Any

import numpy as np
import pandas as pd

Figures = dict[str, Any]

SETS = {
    "swap_in": "Swapped in",
    "swap_out": "Swapped out",
    "both_approve": "Both approve",
    "both_decline": "Both decline",
}


class Totals:
    """Of a table of `applicants`. `income` and `lgd` are shares of the exposure, earned or lost over the horizon."""

    def __init__(self, rows: pd.DataFrame, cutoffs: np.ndarray, income: float, lgd: float) -> None:
        pds, weights, outcomes = (rows[name].to_numpy() for name in ("pd", "weight", "default"))
        booked, bad, exposure = ~np.isnan(outcomes), outcomes == 1, rows["exposure"].to_numpy()
        loans, others = weights * booked, weights * ~booked
        expected = exposure * (income - (income + lgd) * pds)
        self._values = {
            "booked": loans,
            "not_booked": others,
            "defaults": weights * bad,
            "purged_defaults": weights * rows["purged"].to_numpy(),
            "profit": loans * exposure * np.where(bad, -lgd, income),
            "booked_pds": loans * pds,
            "not_booked_pds": others * pds,
            "booked_profit": loans * expected,
            "not_booked_profit": others * expected,
        }
        self._weights, self._size = weights, len(cutoffs)
        # The first cut-off that approves each row.
        self._first = np.searchsorted(cutoffs, pds, "right")

    def approved(self) -> list[Figures]:
        return self._figures(self._sums(np.zeros(len(self._first), int), 1)[:, :-1, 0])

    def against_decisions(self) -> list[dict[str, Figures]]:
        """The swap sets against the lender's own decisions, which do not move with the cut-off."""
        booked = (self._values["booked"] > 0).astype(int)
        return self._swaps(booked, np.tile([0.0, 1.0], (self._size, 1)))

    def against_score(self, risks: np.ndarray) -> list[dict[str, Figures]]:
        """The swap sets against a score that approves as many. Those tied at its cut-off are approved pro rata."""
        _, level = np.unique(risks, return_inverse=True)
        held = np.bincount(level, self._weights)
        wanted = np.bincount(self._first, self._weights, self._size + 1).cumsum()[:-1]
        through = held.cumsum()
        edges = np.searchsorted(through, wanted).clip(max=len(held) - 1)
        # Scores between two cut-offs are decided alike, so each such run is summed as one class.
        starts = np.unique([0, *edges, *(edges + 1)])
        starts = starts[starts < len(held)]
        sizes, below = np.add.reduceat(held, starts), (through - held)[starts]
        classes = np.repeat(np.arange(len(starts)), np.diff([*starts, len(held)]))[level]
        return self._swaps(classes, ((wanted[:, None] - below) / sizes).clip(0, 1))

    def _sums(self, classes: np.ndarray, count: int) -> np.ndarray:
        """Values x cut-offs x classes, of the approved rows. One more cut-off at the end approves all."""
        cells, shape = self._first * count + classes, (self._size + 1, count)
        sums = [
            np.bincount(cells, values, shape[0] * count).reshape(shape) for values in self._values.values()
        ]
        return np.cumsum(sums, axis=1)

    def _swaps(self, classes: np.ndarray, shares: np.ndarray) -> list[dict[str, Figures]]:
        """`shares` says how much of each class the other side approves at each cut-off."""
        sums = self._sums(classes, shares.shape[1])
        approved, declined = sums[:, :-1], sums[:, -1:] - sums[:, :-1]
        parts = approved * (1 - shares), declined * shares, approved * shares, declined * (1 - shares)
        sets = [self._figures(part.sum(axis=2)) for part in parts]
        return [dict(zip(SETS, found, strict=True)) for found in zip(*sets, strict=True)]

    def _figures(self, sums: np.ndarray) -> list[Figures]:
        return [_figures(dict(zip(self._values, column, strict=True))) for column in sums.T.tolist()]


def _figures(sums: dict[str, float]) -> Figures:
    booked, others = sums["booked"], sums["not_booked"]

    def outlook(bad: float, profit: float, count: float) -> Figures:
        # Rounding can leave a sliver of an applicant in an empty set.
        return (
            {"bad_rate": bad / count, "profit": profit}
            if count > 1e-6
            else {"bad_rate": None, "profit": None}
        )

    return {
        "applications": booked + others,
        **{name: sums[name] for name in ("booked", "not_booked", "defaults", "purged_defaults")},
        "observed": outlook(sums["defaults"], sums["profit"], booked),
        "expected": {
            "booked": outlook(sums["booked_pds"], sums["booked_profit"], booked),
            "not_booked": outlook(sums["not_booked_pds"], sums["not_booked_profit"], others),
            "all": outlook(
                sums["booked_pds"] + sums["not_booked_pds"],
                sums["booked_profit"] + sums["not_booked_profit"],
                booked + others,
            ),
        },
    }
