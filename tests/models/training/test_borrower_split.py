import numpy as np
import pandas as pd
import pytest

from spillover.features.keys import text_keys
from spillover.models.categories import Encoding
from spillover.models.metrics import auc
from spillover.models.training.borrower_split import split_borrowers


def panel(firms, months, seed=0):
    """Each firm has a row until the month in which it defaults, and the last twelve months are not mature."""
    ends = np.random.default_rng(seed).geometric(0.004, firms) - 1
    firm, month = np.nonzero(np.arange(months) <= ends[:, None])
    outcomes = np.where(month < months - 12, ends[firm] < month + 12, np.nan)
    return pd.DataFrame({"firm": text_keys(firm.astype(str)), "month": month, "outcome": outcomes})


@pytest.mark.parametrize(("firms", "months"), [(300, 60), (1500, 20), (1500, 36), (8000, 48)])
def test_no_default_labels_two_windows_and_the_test_window_comes_last(firms, months):
    rows = panel(firms, months)
    rows["split"] = split_borrowers(*(rows[name].to_numpy() for name in ("month", "outcome", "firm")), 12)
    used = rows[rows["split"] != ""]
    test, fitted = used[used["split"] == "test"], used[used["split"] != "test"]
    assert used["outcome"].notna().all()
    assert (used[used["outcome"] == 1].groupby("firm")["split"].nunique() == 1).all()
    assert (fitted.groupby("firm")["split"].nunique() == 1).all()
    assert fitted["month"].max() < test["month"].min()
    # The good rows of a tested firm go too, or the fit would see too few defaults.
    assert not fitted["firm"][fitted["month"] + 12 >= test["month"].min()].isin(test["firm"]).any()
    assert test["firm"][test["outcome"] == 1].nunique() >= 10
    assert len(fitted) >= rows["outcome"].count() / 2


def test_a_category_of_one_firm_does_not_give_its_outcome_away():
    rows = panel(1500, 36).dropna()
    codes, defaults = rows["firm"].astype(str).to_numpy(object), rows["outcome"].to_numpy()
    encoding = Encoding.fit(codes, defaults)
    assert auc(defaults, encoding.encode(codes, defaults)[:, -1]) > 0.9
    assert auc(defaults, encoding.encode(codes, defaults, rows["firm"].to_numpy())[:, -1]) == 0.5
