"""One large firm that many borrowers come to depend on, and that then fails. Its failure is all that is scripted."""

import numpy as np

from spillover.simulation.scenario import Scenario
from spillover.simulation.trade import WINDOW_MONTHS, Trade

SUPPLIERS = 30
# The least and the most of a supplier's receipts that come from it.
SHARES = (0.3, 0.9)


class LargeCustomer:
    def __init__(self, scenario: Scenario, trade: Trade) -> None:
        self.trade, self.relations = trade, len(trade.payer)
        self.fails = None if scenario.failure_month is None else scenario.failure_month % scenario.months
        # A stream of its own, so that the months before it are the same with or without it.
        self.rng = np.random.default_rng([scenario.seed, 5])
        # Its seat, for as long as it must neither default nor leave.
        self.seats: list[int] = []

    def live(self, month: int, hazard: np.ndarray, borrows: np.ndarray, size: np.ndarray) -> None:
        """Sets its own `hazard` for the month. All three arrays are by seat."""
        if self.fails is None:
            return
        if month == max(self.fails - WINDOW_MONTHS, 0):
            sound = borrows & (hazard > 0)
            seat = int(np.where(sound, size, -np.inf).argmax())
            selling = sound & np.isin(np.arange(len(size)), self.trade.payee) & (np.arange(len(size)) != seat)
            suppliers = self.rng.permutation(np.flatnonzero(selling))[:SUPPLIERS]
            self.trade.buy(seat, suppliers, self.rng.uniform(*SHARES, len(suppliers)))
            self.seats = [seat]
        hazard[self.seats] = month == self.fails
        if month == self.fails:
            self.seats = []
        elif month == self.fails + 1:
            # The newcomer in its seat does not take over its suppliers.
            self.trade.keep(self.relations)
