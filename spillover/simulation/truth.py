"""The true PD: the chance of default within a year, given the risk that an application can know.

The economy sets each month's hazard, but a year's hazards also depend on statements and neighbours' defaults
that are still to come. Their expectation has no closed form, so it is measured on a reference economy that
follows the same rules. Nothing in it comes from the book that is being simulated.
"""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit

from spillover.simulation.economy import Economy
from spillover.simulation.scenario import Scenario

HORIZON = 12
REFERENCE_FIRMS = 10_000
# Apart from the seeds that people type.
REFERENCE_SEED = 2**62
# The months whose firms are followed. No calm one has the downturn within its horizon.
CALM = tuple(range(36))
DOWNTURN = tuple(range(48, 56))
# Neighbouring months say much the same of a firm, so it is followed from one in this many.
EVERY = 4
CHUNK = 100_000


def true_pd(scenario: Scenario, risk: np.ndarray) -> np.ndarray:
    """The PD of each row of `situation`."""
    weights = _weights(scenario.contagion, scenario.payments_per_firm, scenario.bank)
    chunks = np.array_split(risk, 1 + len(risk) // CHUNK)
    return np.concatenate([expit(_terms(chunk) @ weights) for chunk in chunks])


def situation(scenario: Scenario, month: int, known_risk: np.ndarray) -> np.ndarray:
    """Known risk, beside whether the downturn has begun and how little history the book has yet."""
    times = [scenario.in_downturn(month), 0.25**month]
    return np.column_stack([known_risk, np.broadcast_to(times, (len(known_risk), len(times)))])


@cache
def _weights(contagion: float, payments_per_firm: float, bank: bool) -> np.ndarray:
    reference = Scenario(
        firms=REFERENCE_FIRMS,
        months=DOWNTURN[-1] + HORIZON + 1,
        seed=REFERENCE_SEED,
        contagion=contagion,
        downturn_month=DOWNTURN[0],
        payments_per_firm=payments_per_firm,
        bank=bank,
    )
    months = [
        (month.party, month.defaults, month.hazard, month.known_risk) for month in Economy(reference).months()
    ]
    party, defaults, hazard, known_risk = map(np.array, zip(*months, strict=True))
    # A loan starts and ends mid-month on average.
    covered = np.array([0.5, *np.ones(HORIZON - 1), 0.5])
    risks, exposures = [], []
    for month in CALM + DOWNTURN:
        year = slice(month, month + HORIZON + 1)
        # Newcomers are few, so all of them count.
        kept = (np.arange(REFERENCE_FIRMS) % EVERY == month % EVERY) | (known_risk[month, :, -1] == 1)
        # A firm in default has no hazard.
        kept &= hazard[month] > 0
        risks.append(situation(reference, month, known_risk[month, kept]))
        # The hazard that a firm lives through has the same mean as its outcome, and far less noise.
        lived = covered @ (
            hazard[year] * ((party[year] == party[month]) & (defaults[year] == defaults[month]))
        )
        # An applicant has survived the month so far.
        exposures.append((lived / (1 - hazard[month] / 2))[kept])
    return _fit(_terms(np.concatenate(risks)), np.concatenate(exposures))


def _terms(risk: np.ndarray) -> np.ndarray:
    """Every product of up to two columns."""
    columns = [np.ones(len(risk)), *np.ascontiguousarray(risk.T)]
    return np.array([left * right for left, right in combinations_with_replacement(columns, 2)]).T


def _fit(terms: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Logistic regression by Newton's method, since the libraries' refuse a target that can pass 1."""
    ridge = np.eye(terms.shape[1])
    weights = np.zeros(terms.shape[1])
    for _ in range(50):
        fitted = expit(terms @ weights)
        curvature = (terms.T * (fitted * (1 - fitted))) @ terms + ridge
        step = np.linalg.solve(curvature, terms.T @ (exposure - fitted) - weights)
        weights += step
        if np.abs(step).max() < 1e-4:
            return weights
    raise ArithmeticError("the true PD did not converge")
