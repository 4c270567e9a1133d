"""Who pays whom: lasting supplier relations between seats, and the payments that they carry."""

from collections import deque

import numpy as np

from spillover.simulation.firms import REGIONS, Firms
from spillover.simulation.scenario import Scenario

# Outside parties that very many firms deal with, such as a utility. They take the seats after the firms'.
HUBS = 4
HUB_SHARE = 0.04
UNLINKED_SHARE = 0.08
# A month's chance that a relation carries a payment, and that it is replaced.
ACTIVITY = 0.6
CHURN = 0.012
LOCAL_SHARE = 0.5
WINDOW_MONTHS = 6


class Trade:
    def __init__(self, scenario: Scenario, firms: Firms, rng: np.random.Generator) -> None:
        self.rng = rng
        self.local_share = LOCAL_SHARE * min(scenario.contagion, 1)
        self.size = np.append(firms.size, np.ones(HUBS))
        self.region = firms.region
        # Seats in order of region, each as wide on a line from 0 to 1 as its share of trade.
        self.order = np.argsort(firms.region, kind="stable")
        reach = np.exp(0.6 * firms.size) * (rng.random(firms.count) >= UNLINKED_SHARE)
        self.line = np.cumsum(reach[self.order]) / reach.sum()
        self.borders = np.append(0, np.cumsum(np.bincount(firms.region, reach, len(REGIONS)))) / reach.sum()
        relations = round(firms.count * scenario.payments_per_firm / 12 / ACTIVITY)
        self.payer, self.payee, self.usual = self._relations(relations)
        self.recent: deque[dict[str, np.ndarray]] = deque(maxlen=WINDOW_MONTHS)

    def pay(self, party: np.ndarray, until: np.ndarray, days: int, downturn: bool) -> dict[str, np.ndarray]:
        """A month's payments, given each seat's party and the day of the month on which it stops."""
        ended = np.flatnonzero(self.rng.random(len(self.payer)) < CHURN)
        self.payer[ended], self.payee[ended], self.usual[ended] = self._relations(len(ended))
        party, until = np.append(party, np.arange(HUBS, dtype=party.dtype)), np.append(until, [days] * HUBS)
        day = self.rng.integers(days, size=len(self.payer), dtype=np.int8)
        paid = (self.rng.random(len(day)) < ACTIVITY) & (self.payer != self.payee)
        paid &= day < np.minimum(until[self.payer], until[self.payee])
        amount = self.usual[paid] * self.rng.lognormal(-0.3 * downturn, 0.45, paid.sum())
        payments = {
            "payer": party[self.payer[paid]],
            "payee": party[self.payee[paid]],
            "day": day[paid],
            "amount": np.maximum(amount, 1).round(2),
        }
        self.recent.append(payments)
        return payments

    def buy(self, payer: int, payees: np.ndarray, shares: np.ndarray) -> None:
        """Add relations by which one seat brings others about these shares of their receipts."""
        others = np.bincount(self.payee, self.usual, len(self.size))[payees]
        self.payer, self.payee = (
            np.append(self.payer, np.full(len(payees), payer)),
            np.append(self.payee, payees),
        )
        self.usual = np.append(self.usual, others * shares / (1 - shares))

    def keep(self, count: int) -> None:
        """End all but the first relations."""
        self.payer, self.payee, self.usual = (of[:count] for of in (self.payer, self.payee, self.usual))

    def exposure(self, of: str, to: str, traits: list[np.ndarray]) -> np.ndarray:
        """For each party as `of`, each trait's mean over its `to` side, weighted by recent payments."""
        parties = len(traits[0])
        total, sums = np.zeros(parties), np.zeros((len(traits), parties))
        for month in self.recent:
            total += np.bincount(month[of], month["amount"], parties)
            for row, trait in zip(sums, traits, strict=True):
                row += np.bincount(month[of], month["amount"] * trait[month[to]], parties)
        return sums / np.maximum(total, 1)

    def _relations(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng = self.rng
        payer = self._seat(rng.random(count))
        low, high = self.borders[self.region[payer]], self.borders[self.region[payer] + 1]
        local = rng.random(count) < self.local_share
        payee = self._seat(rng.uniform(np.where(local, low, 0), np.where(local, high, 1)))
        side, hub = rng.random(count), len(self.order) + rng.integers(HUBS, size=count)
        payer, payee = np.where(side < HUB_SHARE, hub, payer), np.where(side > 1 - HUB_SHARE, hub, payee)
        usual = rng.lognormal(8 + 0.4 * (self.size[payer] + self.size[payee]), 1.1)
        return payer, payee, usual

    def _seat(self, position: np.ndarray) -> np.ndarray:
        return self.order[np.searchsorted(self.line[:-1], position, side="right")]
