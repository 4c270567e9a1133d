"""The firms' life, month by month: statements, loans, payments, lawsuits and defaults."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from spillover.simulation.default_records import Troubles
from spillover.simulation.firms import Firms, choose, effects, weakness
from spillover.simulation.large_customer import LargeCustomer
from spillover.simulation.owners import Owners
from spillover.simulation.scenario import Scenario
from spillover.simulation.trade import HUBS, Trade

# The share of firms that default in a month, which gives loans a 12-month rate of a little under 4%.
MONTHLY_DEFAULTS = 0.0033
DOWNTURN_FACTOR = 2.5
MONTHLY_LEAVERS = 0.005
# The firms have this long a past before the book, so that the weakest are already gone.
PAST_MONTHS = 36
# Every firm of the opening book borrows once in this time, so the lender learns of each later default.
OPENING_MONTHS = 6

# Log-odds for each unit of neighbours' weakness, and for neighbours that are all known to have defaulted.
FROM_PAYERS = np.array([2.3, 5.5])
FROM_PAYEES = np.array([0.8, 2.0])
FROM_SISTERS = np.array([0.6, 2.0])

MONTHLY_LAWSUITS = 0.008
LAWSUIT_MEMORY = 0.85
CAUSES = {"contract": (0.3, 0.5), "employment": (0.2, 0.2), "tax": (0.1, 1.0), "unpaid debt": (0.4, 1.2)}
VERDICTS = {"lost": (0.5, 1.0), "settled": (0.3, 0.4), "won": (0.2, 0.0)}

Rows = dict[str, np.ndarray]


@dataclass(frozen=True)
class Month:
    # Each seat's firm, and its chance of defaulting in this month.
    party: np.ndarray
    hazard: np.ndarray
    # How many defaults the seat has had, which tells a cured firm from what it was before.
    defaults: np.ndarray
    # The terms of each seat's risk, as far as an application in this month could know them.
    known_risk: np.ndarray
    # What happened, by table. Each `day` counts from the month's first.
    rows: dict[str, Rows]


class Economy:
    """Parties are numbered: the hubs first, then each firm as it enters."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.rng = np.random.default_rng(scenario.seed)
        self.firms = Firms(scenario.firms, self.rng)
        self._live_the_past()
        self.trade = Trade(scenario, self.firms, self.rng)
        self.owners = Owners(scenario.firms, self.rng)
        self.troubles = Troubles(scenario)
        self.large_customer = LargeCustomer(scenario, self.trade)
        # By seat.
        self.party = np.zeros(scenario.firms, np.int32)
        self.vacant = np.ones(scenario.firms, bool)
        self.first_loan_month = np.zeros(scenario.firms, int)
        self.lawsuits = np.zeros(scenario.firms)
        # By party, as the lender knew it when the month began.
        self.weakness = np.zeros(HUBS)
        self.failed = np.zeros(HUBS)

    def months(self) -> Iterator[Month]:
        starts = np.diff(
            [self.scenario.first_day(month) for month in range(self.scenario.months + 1)]
        ).astype(int)
        for month, days in enumerate(starts):
            yield self._live(month, int(starts[:month].sum()), int(days))

    def _live(self, month: int, first_day: int, days: int) -> Month:
        rng, firms, seats = self.rng, self.firms, self.scenario.firms
        downturn, troubles = self.scenario.in_downturn(month), self.troubles
        new = self._admit(month, first_day)
        filing = firms.pass_month(month, new, downturn)
        filing_day = np.where(new, 0, rng.integers(days, size=seats))
        loan_day = rng.integers(days, size=seats)

        weak = weakness(firms.statement)
        others = [firms.standing(), firms.misconduct(), self.lawsuits, *self._contagion(first_day)]
        others += [troubles.second_start] * self.scenario.bank
        risk = np.where(troubles.cure_day > first_day, -np.inf, weak + np.sum(others, axis=0))
        hazard, earlier_defaults = _hazard(risk, DOWNTURN_FACTOR if downturn else 1), troubles.defaults.copy()
        self.large_customer.live(
            month, hazard, troubles.borrows & (self.first_loan_month < month), firms.size
        )
        defaults = rng.random(seats) < hazard
        until = np.where(defaults, rng.integers(days, size=seats), days)
        seen = np.where(filing_day <= loan_day, weak, self.weakness[self.party])
        # A newcomer has neighbours to come, so its network terms of 0 are no comfort.
        known_risk = np.column_stack([seen, *others, new])

        again = (month >= OPENING_MONTHS) & (rng.random(seats) < self.scenario.loans_per_firm / 12)
        applying = np.flatnonzero(
            ((self.first_loan_month == month) | again) & (loan_day < until) & troubles.borrows
        )
        in_default = troubles.cure_day > first_day + loan_day
        filing = filing[filing_day[filing] < until[filing]]
        failing = np.flatnonzero(defaults)
        rows = {
            "applications": self._rows(
                applying,
                loan_day,
                seat=np.arange(seats),
                size=firms.size,
                conduct=firms.conduct,
                in_default=in_default,
            ),
            "firms": self._rows(
                filing, filing_day, seat=np.arange(seats), years=firms.years, statement=firms.statement
            ),
            "payments": self.trade.pay(self.party, until, days, downturn),
            "events": self._sue(weak, until, days),
            "defaults": self._rows(failing, until)
            | troubles.fail(failing, self.party[failing], first_day + until[failing], hazard[failing] == 1),
        }

        self.weakness[self.party[filing]] = weak[filing]
        if self.scenario.bank:
            self.failed[troubles.learned < first_day + days] = 1
        else:
            # The lender hears of a default only through a loan.
            borrowed = (self.first_loan_month < month) | (
                (self.first_loan_month == month) & (loan_day < until)
            )
            self.failed[self.party[defaults & borrowed]] = 1
        # A firm that will be cured trades on.
        self.vacant = (defaults | (rng.random(seats) < MONTHLY_LEAVERS)) & (troubles.cure_day <= first_day)
        self.vacant[self.large_customer.seats] = False
        self.owners.strike_off(self.party[self.vacant], first_day + days - 1)
        self.owners.change_hands(first_day, days)
        return Month(self.party.copy(), hazard, earlier_defaults, known_risk, rows)

    def _live_the_past(self) -> None:
        firms, gone = self.firms, np.ones(self.scenario.firms, bool)
        for month in range(-PAST_MONTHS, 0):
            firms.pass_month(month, gone, downturn=False)
            hazard = _hazard(weakness(firms.statement) + firms.standing() + firms.misconduct(), 1)
            gone = self.rng.random(firms.count) < hazard + MONTHLY_LEAVERS
            firms.replace(np.flatnonzero(gone))

    def _admit(self, month: int, first_day: int) -> np.ndarray:
        """Give each vacant seat to a new customer, and say which those were."""
        seats = np.flatnonzero(self.vacant)
        if month:
            self.firms.replace(seats)
        self.first_loan_month[seats] = month or self.rng.integers(OPENING_MONTHS, size=len(seats))
        self.lawsuits[seats] = 0
        self.party[seats] = len(self.failed) + np.arange(len(seats))
        self.weakness = np.pad(self.weakness, (0, len(seats)))
        self.failed = np.pad(self.failed, (0, len(seats)))
        founders = self.troubles.admit(seats, len(self.failed), first_day, self.owners)
        self.owners.register(self.party[seats], first_day, founders)
        return self.vacant

    def _contagion(self, first_day: int) -> np.ndarray:
        """Two rows of log-odds by seat: from neighbours' weak statements, and from their known defaults."""
        traits = [self.weakness, self.failed]
        by_party = (
            FROM_PAYERS[:, None] * self.trade.exposure("payee", "payer", traits)
            + FROM_PAYEES[:, None] * self.trade.exposure("payer", "payee", traits)
            + FROM_SISTERS[:, None] * self.owners.exposure(first_day, traits)
        )
        return self.scenario.contagion * by_party[:, self.party]

    def _sue(self, weak: np.ndarray, until: np.ndarray, days: int) -> Rows:
        day = self.rng.integers(days, size=len(weak))
        sued = self.rng.random(len(weak)) < MONTHLY_LAWSUITS * np.exp(0.5 * weak + 0.3 * self.firms.size)
        seats = np.flatnonzero(sued & (day < until))
        cause, verdict = choose(self.rng, CAUSES, len(seats)), choose(self.rng, VERDICTS, len(seats))
        self.lawsuits = LAWSUIT_MEMORY * self.lawsuits
        self.lawsuits[seats] += effects(CAUSES)[cause] * effects(VERDICTS)[verdict]
        return self._rows(seats, day, size=self.firms.size) | {"cause": cause, "verdict": verdict}

    def _rows(self, seats: np.ndarray, day: np.ndarray, **by_seat: np.ndarray) -> Rows:
        return {name: column[seats] for name, column in {"firm": self.party, "day": day, **by_seat}.items()}


def _hazard(risk: np.ndarray, factor: float) -> np.ndarray:
    """Monthly chances of default, with the base rate at which they average the wanted share."""
    wanted = factor * MONTHLY_DEFAULTS
    base = brentq(lambda base: np.log(expit(base + risk).mean() / wanted), -60, 10, xtol=1e-6)
    return expit(base + risk)
