"""What a bank sees of defaults that a published dataset leaves out: late news, cures and second starts."""

import numpy as np

from spillover.simulation.owners import OPEN, Owners
from spillover.simulation.scenario import Scenario

NEVER_BORROW = 0.1
MEAN_DELAY_DAYS, MOST_DELAY_DAYS = 15, 60
CURED_SHARE = 0.15
CURE_DAYS = (120, 360)
# The most newcomers that owners of failed firms found, the log-odds that it adds, and how that fades monthly.
SECOND_STARTS = 0.35
SECOND_START_RISK = 1.2
SECOND_START_MEMORY = 0.95


class Troubles:
    """Days count from the book's first. For a lender that is no bank, nobody is cured and all borrow."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        # A stream of its own, so that the plain lender's draws are the same with or without it.
        self.rng = np.random.default_rng([scenario.seed, 1])
        # By seat.
        self.borrows = np.ones(scenario.firms, bool)
        self.cure_day = np.zeros(scenario.firms, int)
        self.defaults = np.zeros(scenario.firms, np.int16)
        self.second_start = np.zeros(scenario.firms)
        # By party: the day on which the lender first hears of its default, and whether its owner started again.
        self.learned = np.zeros(0, int)
        self.succeeded = np.zeros(0, bool)

    def admit(self, seats: np.ndarray, parties: int, first_day: int, owners: Owners) -> np.ndarray:
        """Take in the newcomers, and give the person who founds each, or 0 for anyone."""
        self.learned = np.pad(self.learned, (0, parties - len(self.learned)), constant_values=OPEN)
        self.succeeded = np.pad(self.succeeded, (0, parties - len(self.succeeded)))
        founders = np.zeros(len(seats), int)
        if not self.scenario.bank:
            return founders
        self.borrows[seats] = self.rng.random(len(seats)) >= NEVER_BORROW
        self.cure_day[seats] = 0
        persons, failed = owners.leading((self.learned < first_day) & ~self.succeeded, first_day)
        chosen = np.flatnonzero(self.rng.random(len(seats)) < SECOND_STARTS)[: len(persons)]
        founders[chosen] = persons[: len(chosen)]
        self.succeeded[failed[: len(chosen)]] = True
        self.second_start *= SECOND_START_MEMORY
        self.second_start[seats] = self.scenario.contagion * SECOND_START_RISK * (founders > 0)
        return founders

    def fail(
        self, seats: np.ndarray, parties: np.ndarray, days: np.ndarray, public: np.ndarray
    ) -> dict[str, np.ndarray]:
        """For each default, the days until the lender hears of it, and until its cure or 0 for never.

        A `public` one is known at once, and is for good.
        """
        delay = np.minimum(self.rng.geometric(1 / MEAN_DELAY_DAYS, len(seats)) - 1, MOST_DELAY_DAYS) * ~public
        cured = self.rng.random(len(seats)) < CURED_SHARE * self.scenario.bank * ~public
        lasts = self.rng.integers(*CURE_DAYS, size=len(seats)) * cured
        self.learned[parties] = np.minimum(self.learned[parties], days + delay)
        self.cure_day[seats] = (days + lasts) * cured
        self.defaults[seats] += 1
        return {"delay": delay, "lasts": lasts}
