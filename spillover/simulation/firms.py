"""The firms that trade today: what they are, how they are doing, and how risky that makes them.

There is a fixed number of seats. A seat keeps its sector, region, size and trade when a newcomer takes it,
which holds the population steady. Each figure is a standard normal factor until it is written to a table.
"""

import numpy as np

# Each value's share of firms, and what it adds to the log-odds of default.
SECTORS = {
    "construction": (0.14, 0.45),
    "farming": (0.06, -0.2),
    "health": (0.07, -0.6),
    "hospitality": (0.11, 0.55),
    "manufacturing": (0.14, -0.1),
    "retail": (0.16, 0.2),
    "services": (0.16, -0.3),
    "transport": (0.07, 0.15),
    "wholesale": (0.09, 0.0),
}
REGIONS = {
    "capital": (0.28, -0.1),
    "coast": (0.14, 0.1),
    "east": (0.13, 0.0),
    "north": (0.15, 0.15),
    "south": (0.18, 0.0),
    "west": (0.12, -0.05),
}
# Higher is worse in each: debt, thin cash, losses, falling sales, interest burden, slow customers.
STATEMENT_DOWNTURN = np.array([0.0, 0.0, 0.5, 1.0, 0.0, 1.0])
DEBT, CASH, LOSS, DECLINE, INTEREST, SLOW = range(6)
# How the firm runs its account, which only an application shows.
CONDUCT_DOWNTURN = np.array([0.8, 0.3])
OVERDRAFT, ARREARS = range(2)
ARREARS_FROM = 0.8

QUARTERLY_PERSISTENCE = 0.97
MONTHLY_PERSISTENCE = 0.985
FACTOR_CORRELATION = 0.2


def choose(rng: np.random.Generator, values: dict[str, tuple[float, float]], count: int) -> np.ndarray:
    return rng.choice(len(values), count, p=[share for share, _ in values.values()]).astype(np.int8)


def effects(values: dict[str, tuple[float, float]]) -> np.ndarray:
    return np.array([effect for _, effect in values.values()])


def weakness(statement: np.ndarray) -> np.ndarray:
    """What a statement, blanks included, adds to the log-odds of default. It averages about 0."""
    figure = np.nan_to_num(statement).T
    debt, cash = np.maximum(figure[DEBT], 0), np.maximum(figure[CASH], 0)
    return (
        0.2 * figure[DEBT]
        + 0.3 * debt
        + 0.25 * figure[CASH]
        + 0.15 * np.minimum(debt * cash, 3)
        + 0.45 * np.tanh(figure[LOSS])
        # Growing too fast is a risk as well.
        + 0.1 * figure[DECLINE]
        + 0.2 * np.abs(figure[DECLINE])
        + 0.15 * figure[INTEREST]
        + 0.3 * np.isnan(statement[:, INTEREST])
        + 0.05 * figure[SLOW]
        - 0.37
    )


class Firms:
    """Arrays with one entry for each seat."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.count = count
        self.sector = choose(rng, SECTORS, count)
        self.region = choose(rng, REGIONS, count)
        self.size = rng.standard_normal(count)
        self.quarter = rng.integers(3, size=count)
        self.years = np.empty(count)
        self.abridged = np.empty(count, bool)
        self.finances = np.empty((count, len(STATEMENT_DOWNTURN)))
        self.statement = np.empty_like(self.finances)
        self.habits = np.empty((count, len(CONDUCT_DOWNTURN)))
        self.conduct = np.empty_like(self.habits)
        self.replace(np.arange(count))
        self.years += rng.exponential(10, count)

    def replace(self, seats: np.ndarray) -> None:
        self.years[seats] = self.rng.exponential(5, len(seats))
        self.abridged[seats] = self.rng.random(len(seats)) < 0.2
        self.finances[seats] = self._factors(self.finances[seats].shape)
        self.habits[seats] = self._factors(self.habits[seats].shape)

    def pass_month(self, month: int, also_filing: np.ndarray, downturn: bool) -> np.ndarray:
        """Move every firm on by a month, and return the seats that have a new statement."""
        self.years += 1 / 12
        self.habits = self._wander(self.habits, MONTHLY_PERSISTENCE)
        self.conduct = self.habits + downturn * CONDUCT_DOWNTURN
        due = (month + self.quarter) % 3 == 0
        self.finances[due] = self._wander(self.finances[due], QUARTERLY_PERSISTENCE)
        seats = np.flatnonzero(due | also_filing)
        filed = self.finances[seats] + downturn * STATEMENT_DOWNTURN
        filed[self.abridged[seats], INTEREST] = np.nan
        filed[self.rng.random(len(seats)) < 0.02, CASH] = np.nan
        self.statement[seats] = filed
        return seats

    def standing(self) -> np.ndarray:
        """The log-odds of default that come from what the firm is."""
        place = effects(SECTORS)[self.sector] + effects(REGIONS)[self.region]
        return place - 0.2 * self.size + 0.7 * np.exp(-self.years / 4)

    def misconduct(self) -> np.ndarray:
        """The log-odds of default that come from its account."""
        arrears = np.clip(self.conduct[:, ARREARS] - ARREARS_FROM, 0, 1.5)
        return 1.3 * self.conduct[:, OVERDRAFT] + 1.5 * arrears

    def _wander(self, factors: np.ndarray, persistence: float) -> np.ndarray:
        return persistence * factors + np.sqrt(1 - persistence**2) * self._factors(factors.shape)

    def _factors(self, shape: tuple[int, ...]) -> np.ndarray:
        shared, own = self.rng.standard_normal((shape[0], 1)), self.rng.standard_normal(shape)
        return np.sqrt(FACTOR_CORRELATION) * shared + np.sqrt(1 - FACTOR_CORRELATION) * own
