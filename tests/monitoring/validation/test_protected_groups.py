import numpy as np
import pandas as pd
import pytest

from spillover.monitoring.validation.protected_groups import SMALL, groups

# Twelve large groups, one of 46, and three that are too small to compare.
CODES = pd.Series(np.repeat([*np.arange(1001.0, 1017), np.nan], [100] * 12 + [46, 5, 5, 5, 7]))


@pytest.mark.parametrize("values", [CODES, CODES.astype("Int64").astype("string")])
def test_no_group_that_can_be_compared_is_merged_with_another(values):
    large = {str(code): 100 for code in range(1001, 1013)}
    assert groups("origin", values).value_counts().to_dict() == large | {
        "1013": 46,
        SMALL: 15,
        "(missing)": 7,
    }


@pytest.mark.parametrize(("name", "numeric"), [("owner_age", False), ("household_size", True)])
def test_a_quantity_is_cut_into_quartiles(name, numeric):
    found = groups(name, pd.Series(np.arange(21.0, 61)), numeric)
    assert list(found.categories) == ["up to 30", "over 30 to 40", "over 40 to 50", "over 50"]
