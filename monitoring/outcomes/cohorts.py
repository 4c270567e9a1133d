"""Which loans a back-test may count, and when their defaults are too many."""

import numpy as np
import pandas as pd
from scipy import special

from spillover.features.days import add_months
from spillover.features.keys import NO_KEY
from spillover.monitoring.alerts import ALERT, OK, WARNING
from spillover.monitoring.context import MonthContext
from spillover.monitoring.statistics import jeffreys


def once_per_horizon(firms: np.ndarray, days: np.ndarray, horizon_months: int) -> np.ndarray:
    """Marks each firm's first loan, then its first after that one's horizon, and so on. `days` are in order.

    Otherwise one default would count once for each of the firm's loans.
    """
    kept, waiting = firms == NO_KEY, np.flatnonzero(firms != NO_KEY)
    while len(waiting):
        first = pd.Series(waiting).groupby(firms[waiting]).transform("first").to_numpy()
        kept[first] = True
        waiting = waiting[days[waiting] > add_months(days[first], horizon_months)]
    return kept


def unseen_loans(context: MonthContext, wanted: np.ndarray) -> np.ndarray:
    """The `wanted` loans that the champion was not fitted, tuned or calibrated on, a firm once per horizon."""
    firms, days = context.firms, context.applications.days
    rows = np.flatnonzero(wanted & (context.exclusions == "") & context.unseen)
    return rows[once_per_horizon(firms[rows], days[rows], context.bundle.horizon_months)]


def excess_status(context: MonthContext, loans: float, defaults: float, expected: float) -> str:
    """A warning when Jeffreys' test finds the PDs too low, by enough to matter.

    The PDs' level was itself estimated, from the validation window's few defaults. An excess that this
    cannot explain means that something has changed, and is an alert.
    """
    policy = context.policy
    if defaults < max((1 + policy.excess_defaults) * expected, 5):
        return OK
    if jeffreys(loans, defaults, expected / loans) >= policy.significance:
        return OK
    error = np.sqrt(1 / defaults + 1 / context.reference.calibration_defaults)
    return ALERT if np.log(defaults / expected) > -special.ndtri(policy.significance) * error else WARNING


def caveat(context: MonthContext, status: str) -> str:
    """The last sentence of an `excess_status` message, on how far its verdict can be trusted."""
    count = context.reference.calibration_defaults
    if status == ALERT:
        return ""
    return f" The PDs were calibrated on {count:,} defaults, so they may have been too low from the start."
