"""Rates a stored month again, from the book, features, models and settings that it was made from."""

from typing import Any

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.serving.ratings.rater import Rater
from spillover.serving.ratings.stored import RatedMonth, Ratings

# For the rounding of another processor or library.
TOLERANCE = 1e-4
# The day is no result, and a difference of two rounded figures has no relative precision.
NOT_COMPARED = ["as_of", "expected_loss_rise"]


def reproduce(project: Project, rated: RatedMonth) -> dict[str, Any]:
    found = differences(Ratings(project).read(rated), Rater(project, rated).table())
    return {"month": rated.month, "matches": not found, "differences": found}


def differences(stored: pd.DataFrame, again: pd.DataFrame) -> dict[str, int]:
    """For each column that both have, how many firms differ in it, if any do. `firm_id` counts those in only one."""
    stored, again = (table.set_index("firm_id").drop(columns=NOT_COMPARED) for table in (stored, again))
    found = {"firm_id": len(stored.index.symmetric_difference(again.index))}
    stored, again = stored.align(again, "inner")
    for name, values in stored.items():
        if values.dtype.kind == "f":
            same = np.isclose(values, again[name], TOLERANCE, 0, equal_nan=True)
        else:
            same = values.eq(again[name]).fillna(False) | (values.isna() & again[name].isna())
        found[str(name)] = len(same) - int(same.sum())
    return {name: count for name, count in found.items() if count}
