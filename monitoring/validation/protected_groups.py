"""The groups of a protected column. A group is merged with others only if it is too small to be compared."""

import re

import pandas as pd

from spillover.monitoring import segments

# Smaller groups are neither the yardstick nor flagged.
FEWEST_IN_GROUP = 30
SMALL = f"(groups of under {FEWEST_IN_GROUP})"
# There are about as many nationalities.
MOST_CODES = 250
QUANTITY = re.compile(r"(^|[_.])(age|alter|edad|years?|months|birth\w*|born|dob|yob|income)($|_)")


def groups(name: str, values: pd.Series, numeric: bool = False) -> pd.Categorical:
    """Quartiles of a quantity, or else each value, the commonest first. `numeric` says that it is a quantity."""
    if values.dtype.kind == "f":
        known = values.dropna()
        codes = (known % 1 == 0).all() and segments.MOST_VALUES < known.nunique() <= MOST_CODES
        if numeric or QUANTITY.search(name) or not codes:
            return segments.bands(values)
        values = values.map("{:.0f}".format, na_action="ignore")
    compared = int((values.value_counts() >= FEWEST_IN_GROUP).sum())
    return segments.commonest(values, max(compared, segments.MOST_VALUES), SMALL)
