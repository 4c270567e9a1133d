"""Spells of stress: the months before most defaults, and scares that look the same and pass.

They are drawn once the economy's defaults are known, and change none. Days count from the book's first.
"""

from dataclasses import dataclass

import numpy as np

from spillover.simulation.economy import MONTHLY_DEFAULTS, Rows
from spillover.simulation.owners import OPEN
from spillover.simulation.scenario import Scenario

# The definition of default that the tape meets, as `[target.default]` has it.
DAYS_PAST_DUE, PROBATION_MONTHS = 90, 3
# These defaults are insolvencies that no account foretold.
SUDDEN_SHARE = 0.3
WARNING_MONTHS = (3, 15)
SCARES_PER_DEFAULT = 6
RECOVERY_DAYS = 90


@dataclass(frozen=True)
class Condition:
    """By party, at the end of a month."""

    # From 0 to 1.
    stress: np.ndarray
    days_past_due: np.ndarray
    # In default, before any probation. The insolvent are so by their status, and the others by their arrears.
    failing: np.ndarray
    insolvent: np.ndarray


class Stress:
    def __init__(
        self, scenario: Scenario, seats: Rows, defaults: Rows, opened: np.ndarray, rng: np.random.Generator
    ) -> None:
        """`seats` has each month's `party` and `hazard`, and `opened` each party's first day as a customer."""
        months = scenario.months + WARNING_MONTHS[1]
        starts = (scenario.first_day(0).astype("M8[M]") + np.arange(months + 24)).astype("M8[D]")
        starts = (starts - starts[0]).astype(int)
        began = (defaults["date"].astype("M8[D]") - scenario.first_day(0)).astype(int)
        # Arrears are paid off so that the probation ends in the month of the default's last day.
        cure_month = np.searchsorted(starts, began + defaults["lasts"]) - 1
        paid_off = np.where(defaults["lasts"] > 0, starts[cure_month + 1 - PROBATION_MONTHS], OPEN)
        spells = [(defaults["firm"], began, paid_off, np.ones(len(began), bool))]
        for month in range(months):
            # Beyond the book, the last month's firms and hazards stand in, so that its end is no calmer.
            party, hazard = (seats[name][min(month, scenario.months - 1)] for name in ("party", "hazard"))
            scares = SCARES_PER_DEFAULT * (hazard + MONTHLY_DEFAULTS) / 2
            for fails, chance in ((False, scares), (True, hazard * (month >= scenario.months))):
                firms = party[rng.random(len(party)) < chance]
                peaks = rng.integers(starts[month], starts[month + 1], len(firms))
                spells.append((firms, peaks, peaks + (OPEN if fails else 1), np.full(len(firms), fails)))
        self.party, self.peak, self.end, self.fails = map(np.concatenate, zip(*spells, strict=True))
        count, self.parties = len(self.party), len(opened)
        sudden = self.fails & (rng.random(count) < SUDDEN_SHARE)
        self.warning = np.where(sudden, 1, 30 * rng.uniform(*WARNING_MONTHS, count))
        # A customer of under three months cannot be three months late.
        self.insolvent = sudden | (self.fails & (self.peak - opened[self.party] <= DAYS_PAST_DUE))
        worst = rng.integers(DAYS_PAST_DUE + 1, size=count)
        self.late_at_peak = np.select([self.insolvent, self.fails], [0, DAYS_PAST_DUE + 1], worst)

    def on(self, day: int) -> Condition:
        rising, fading = 1 - (self.peak - day) / self.warning, 1 - (day - self.end) / RECOVERY_DAYS
        lasting = day < self.end
        failing = self.fails & (self.peak <= day) & lasting
        return Condition(
            self._worst(np.minimum(np.minimum(rising, fading), 1)),
            self._worst(lasting * (self.late_at_peak + day - self.peak)),
            self._worst(failing) > 0,
            self._worst(failing & self.insolvent) > 0,
        )

    def _worst(self, by_spell: np.ndarray) -> np.ndarray:
        worst = np.zeros(self.parties)
        np.maximum.at(worst, self.party, by_spell.astype(float))
        return worst
