"""A bank's book as its core banking system exports it: a loan tape, transactions and balances for each month."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from spillover.data.tables import Book
from spillover.simulation import columns
from spillover.simulation.bank import first_feed_month
from spillover.simulation.columns import words
from spillover.simulation.economy import Rows
from spillover.simulation.firms import ARREARS, OVERDRAFT
from spillover.simulation.owners import OPEN
from spillover.simulation.scenario import Scenario
from spillover.simulation.stress import Stress
from spillover.simulation.tape import Tape

# A failed firm's facilities are written off this many months after its default.
WORKOUT_MONTHS = 6
OVERDRAFT_SHARE_OF_SALES, SMALLEST_OVERDRAFT = 0.05, 5000
# What full stress adds to the log-odds of the overdraft's use, and takes from the log of a firm's savings.
STRESS_ON_OVERDRAFT, STRESS_ON_SAVINGS = 1.5, 1.0
# The lines that have no counterparty. Each has its chance in a month, its share of a month's sales, and what
# full stress adds to the log-odds of that chance and to the log of its amount.
LINES = [
    ("card_takings", 0.8, 0.25, 0.0, -0.4),
    ("card_takings", 0.8, 0.25, -1.0, -0.4),
    ("cash_deposit", 0.4, 0.1, 0.0, -0.4),
    ("wages", 0.9, -0.25, -0.5, -0.1),
    ("rent", 0.8, -0.08, -1.0, 0.0),
    ("tax", 0.5, -0.15, -1.5, -0.2),
    ("bank_fee", 0.5, -0.002, 1.0, 0.5),
    ("returned_debit", 0.02, 0.02, 2.5, 0.0),
]
CODES = ["transfer", *(code for code, *_ in LINES)]


class CoreBanking:
    """Arrays are by party, and days count from the book's first."""

    def __init__(
        self, scenario: Scenario, book: Book, names: pa.Array, seats: Rows, size: np.ndarray, defaults: Rows
    ) -> None:
        """`seats` has each month's `party`, `hazard` and `conduct` by seat, and `size` is by seat."""
        self.scenario, self.book, self.names, self.seats, self.defaults = (
            scenario,
            book,
            names,
            seats,
            defaults,
        )
        self.ids, count = pd.Index(names.to_pandas()), len(names)
        self.opened, self.last_month, self.sales = np.full(count, OPEN), np.zeros(count, int), np.zeros(count)
        for month, party in enumerate(seats["party"]):
            # The opening book's firms are old customers.
            self.opened[party] = np.minimum(self.opened[party], self._day(month) if month else -3650)
            self.last_month[party], self.sales[party] = month, columns.yearly_sales(size) / 12
        self.last_month[party] = OPEN
        self.limits = np.maximum(12 * OVERDRAFT_SHARE_OF_SALES * self.sales, SMALLEST_OVERDRAFT).round(-3)
        failed, dates = (defaults[name][defaults["lasts"] == 0] for name in ("firm", "date"))
        self.stops = np.full(count, OPEN)
        self.stops[failed] = self._days(dates)
        self.last_month[failed] = (dates.astype("M8[M]") - np.datetime64(scenario.start, "M")).astype(int)
        self.last_month[failed] += WORKOUT_MONTHS
        aliases = book.tables["aliases"]
        self.numbers = pa.array(list(aliases["alias_id"]), names.type)
        # Each party's current account and savings account, as places in `numbers`, or -1.
        self.accounts = np.full((2, count), -1)
        self.accounts[
            aliases["firm_id"].duplicated().astype(int), self.ids.get_indexer(aliases["firm_id"])
        ] = np.arange(len(aliases))

    def months(self) -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
        """Each month's name and tables. One month is in memory at a time."""
        scenario, count = self.scenario, len(self.names)
        # A stream of its own, so that the bank's other tables are the same with or without these.
        rng = np.random.default_rng([scenario.seed, 2])
        stress = Stress(scenario, self.seats, self.defaults, self.opened, rng)
        drawn = self.book.applications[self.book.booked]
        loans = drawn.assign(party=self.ids.get_indexer(drawn["firm_id"]), day=self._days(drawn["date"]))
        tape, conduct = Tape(self.names, self.opened, self.limits, loans, rng), np.zeros((2, count))
        for month, party in enumerate(self.seats["party"]):
            day, date = self._day(month + 1) - 1, (scenario.first_day(month + 1) - 1).astype("M8[ns]")
            condition, conduct[:, party] = stress.on(day), self.seats["conduct"][month].T
            pressure = STRESS_ON_OVERDRAFT * condition.stress + rng.normal(0, 0.6, count)
            use = 1.05 * expit(columns.overdraft_log_odds(conduct[OVERDRAFT]) + pressure)
            use = np.where(condition.failing, np.maximum(use, 1), use)
            late = columns.days_in_arrears(conduct[ARREARS])
            tables = {
                "exposures": tape.month_end(day, date, condition, use, late, self.last_month <= month),
                "balances": self._balances(party, date, use, condition.stress, rng),
            }
            if month >= first_feed_month(scenario):
                lines = [self._transfers(month), self._other_lines(month, party, condition.stress, rng)]
                tables["transactions"] = pd.concat(lines).sort_values(
                    "date", kind="stable", ignore_index=True
                )
            yield str(date.astype("M8[M]")), tables

    def _balances(
        self,
        party: np.ndarray,
        date: np.datetime64,
        use: np.ndarray,
        stress: np.ndarray,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        limits, nothing = self.limits[party], np.zeros(len(party))
        savings = self.sales[party] * rng.lognormal(-1 - STRESS_ON_SAVINGS * stress[party], 0.6)
        accounts = self.accounts[:, party].ravel()
        rows = {
            "account_id": words(self.numbers, accounts),
            "date": date,
            "account_balance": np.append(-use[party] * limits, savings).round(2),
            "overdraft_limit": np.append(limits, nothing),
            "days_over_limit": np.append((use[party] > 1) * rng.integers(1, 29, len(party)), nothing),
        }
        return pd.DataFrame(rows)[accounts >= 0].reset_index(drop=True)

    def _transfers(self, month: int) -> pd.DataFrame:
        """The month's payments, with a line on each end that is one of the bank's own accounts."""
        payments = self.book.tables["payments"]
        first, last = payments["date"].searchsorted(
            [self.scenario.first_day(month + later) for later in (0, 1)]
        )
        paid, legs = payments.iloc[first:last], []
        for own, other, sign in (("payer_id", "payee_id", -1), ("payee_id", "payer_id", 1)):
            leg = {
                "account_id": paid[own],
                "date": paid["date"],
                "amount": sign * paid["amount"],
                "counterparty_id": paid[other],
                "code": words(CODES, np.zeros(len(paid), int)),
            }
            legs.append(pd.DataFrame(leg)[paid[own].str.startswith("AC")])
        return pd.concat(legs)

    def _other_lines(
        self, month: int, party: np.ndarray, stress: np.ndarray, rng: np.random.Generator
    ) -> pd.DataFrame:
        chance, share, on_chance, on_amount = np.array([figures for _, *figures in LINES]).T
        strain, shape = stress[party, None], (len(party), len(LINES))
        days = rng.integers(self._day(month), self._day(month + 1), shape)
        booked = rng.random(shape) < expit(np.log(chance / (1 - chance)) + on_chance * strain)
        at, line = np.nonzero(
            booked & (days < self.stops[party, None]) & (self.accounts[0, party, None] >= 0)
        )
        slump = 0.3 * self.scenario.in_downturn(month) * (share[line] > 0)
        amount = (
            self.sales[party[at]] * share[line] * rng.lognormal(on_amount[line] * strain[at, 0] - slump, 0.35)
        )
        rows = {
            "account_id": words(self.numbers, self.accounts[0, party[at]]),
            "date": (self.scenario.first_day(0) + days[at, line]).astype("M8[ns]"),
            "amount": np.sign(amount) * np.maximum(np.abs(amount), 1).round(2),
            "counterparty_id": words(self.numbers, np.full(len(at), -1)),
            "code": words(CODES, line + 1),
        }
        return pd.DataFrame(rows)

    def _day(self, month: int) -> int:
        return int(self._days(self.scenario.first_day(month)))

    def _days(self, dates: np.ndarray | np.datetime64 | pd.Series) -> np.ndarray:
        return (np.asarray(dates).astype("M8[D]") - self.scenario.first_day(0)).astype(int)
