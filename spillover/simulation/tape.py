"""The loan tape: every customer's overdraft and each drawn loan, at each month's end."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover.simulation.columns import words
from spillover.simulation.stress import Condition

ACTIVE, CLOSED, INSOLVENT, WRITTEN_OFF = STATUSES = ["active", "closed", "insolvent", "written off"]
# The materiality of arrears, as `[target.default]` has it.
ABSOLUTE, RELATIVE = 500, 0.01
# An overdraft's arrears are counted as if it were due over this many months.
OVERDRAFT_TERM = 12
# A month's chance that an overdraft shows a small fee as long overdue, which is no default.
UNPAID_FEES, FEE, FEE_DAYS = 0.002, 35.0, 120


class Tape:
    """The first facilities are the overdrafts, one for each party. The loans follow."""

    def __init__(
        self,
        names: pa.Array,
        opened: np.ndarray,
        limits: np.ndarray,
        loans: pd.DataFrame,
        rng: np.random.Generator,
    ) -> None:
        """`loans` has the `application_id`, `party`, `day`, `amount` and `term_months` of each."""
        self.names, self.rng, self.overdrafts = names, rng, len(names)
        overdrafts = pc.replace_substring(names, "F", "OD")
        self.ids = pa.concat_arrays([overdrafts, pa.array(list(loans["application_id"]), names.type)])
        self.party = np.append(np.arange(len(names)), loans["party"])
        self.opened = np.append(opened, loans["day"])
        self.limit = np.append(limits, loans["amount"])
        self.term = np.append(np.full(len(names), OVERDRAFT_TERM), loans["term_months"])
        self.ended = np.zeros(len(self.party), bool)

    def month_end(
        self,
        day: int,
        date: np.datetime64,
        condition: Condition,
        use: np.ndarray,
        habitually_late: np.ndarray,
        leaving: np.ndarray,
    ) -> pd.DataFrame:
        """For each month in turn. By party: the overdraft's `use`, days late, and whether its accounts close."""
        at = np.flatnonzero((self.opened <= day) & ~self.ended)
        party, limit, term, age = self.party[at], self.limit[at], self.term[at], day - self.opened[at]
        is_overdraft, failing = at < self.overdrafts, condition.failing[party]
        late = np.minimum(np.maximum(condition.days_past_due, habitually_late)[party], age)
        missed = np.ceil(late / 30)
        owed = np.where(is_overdraft, use[party], 1 - np.maximum(age // 30 - missed, 0) / term)
        closed = (leaving[party] & ~failing) | (~is_overdraft & (owed <= 0))
        balance = np.where(closed, 0, limit * owed).round(2)
        arrears = np.minimum(balance, missed * limit / term).round(2)
        fee = is_overdraft & ~closed & (late == 0) & (self.rng.random(len(at)) < UNPAID_FEES)
        fee &= (age > FEE_DAYS) & (balance > FEE) & (np.bincount(party, late, self.overdrafts)[party] == 0)
        # A written-off overdraft stays on the tape, since a firm that leaves the tape counts as cured.
        self.ended[at] = closed | (leaving[party] & ~is_overdraft)
        status = np.select([closed, leaving[party], condition.insolvent[party]], [1, 3, 2])
        return pd.DataFrame(
            {
                "facility_id": words(self.ids, at),
                "firm_id": words(self.names, party),
                "date": date,
                "balance": balance,
                "limit": limit,
                "arrears": np.where(fee, FEE, arrears),
                "days_past_due": np.where(fee, FEE_DAYS, late * ~closed),
                "status": words(STATUSES, status),
            }
        )
