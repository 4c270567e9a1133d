"""The smallest delivery that gives a project a new feature version."""

import pandas as pd

from spillover.flows import monthly
from tests.support import AS_OF


def refresh_with_a_late_payment(project):
    payments = pd.read_csv(project.root / "payments.csv", dtype=str)
    late = payments.tail(1).assign(amount=str(len(payments)))
    late.to_csv(project.root / "payments.csv", mode="a", header=False, index=False)
    monthly.refresh(project, AS_OF)
