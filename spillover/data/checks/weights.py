"""Sample weights: those that cannot be used, and those that nobody has declared."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable

_WEIGHT_HEADER = re.compile(r"weight|sampl|gewicht|poids|peso|(^|_)(w|wt|wgt|wght)(_|$)")


def unusable_weights(applications: DeliveredTable) -> Iterator[Finding]:
    if not (name := applications.columns.weight):
        return
    weights = applications.read([name])[name].to_numpy()
    for rule, what, faulty in (
        ("weight_blank", "no sample weight", np.isnan(weights)),
        ("weight_not_positive", "a sample weight of zero or less", weights <= 0),
    ):
        if faulty.any():
            remedy = (
                "Give each row the number of applications that it stands for, which is 1 where all were kept. "
                "Leave out a row that should not count."
            )
            problem = f"{what}, in {count(int(faulty.sum()))}."
            yield Finding(
                applications.name, rule, problem, remedy, name, rows=applications.cite(faulty, [name])
            )


def looks_like_weight(name: str, cells: pd.Series, bad: np.ndarray) -> bool:
    """For a column that gives the outcome away. A sample keeps the defaults, so its good loans weigh more."""
    if cells.dtype.kind != "f" or not (cells > 0).all() or cells[bad].mean() >= cells[~bad].mean():
        return False
    return bool(_WEIGHT_HEADER.search(name) or (cells[bad] == 1).all())
