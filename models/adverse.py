"""Which values went with more defaults in training. A model can hold others against an applicant too, by chance."""

import numpy as np
import pandas as pd

# In standard errors. A higher bar would hide true causes in a small book.
EVIDENCE = 1.0


def adverse_sides(values: np.ndarray, defaults: np.ndarray, median: float) -> list[str]:
    """Of `high` and `low`, from a numeric column's training rows."""
    known = ~np.isnan(values)
    sides = np.select([values > median, values < median], ["high", "low"], "")
    return [side for side in adverse_values(sides[known], defaults[known]) if side]


def adverse_values(values: np.ndarray, defaults: np.ndarray) -> list[str]:
    """Those whose rows defaulted more often than the other rows."""
    totals, rate = pd.Series(defaults).groupby(values).agg(["sum", "size"]), defaults.mean()
    variance = rate * (1 - rate) * totals["size"] * (1 - totals["size"] / len(values))
    return totals.index[totals["sum"] - rate * totals["size"] > EVIDENCE * variance**0.5 + 1e-9].tolist()
