from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from spillover.core.settings.portfolio import Watchlist
from spillover.core.settings.risk import DEFAULT_GRADES
from spillover.features.days import month_number
from spillover.serving.ratings.watch_rules import CARRIED, watch
from spillover.serving.ratings.watchlist import part_paths, parts

QUIET = {"pd": 0.01, "best_pd": 0.01, "days_past_due": np.nan, "previous_grade": None}


def month(number, firms, before=None, failed=(), **rules):
    # The index is not the rows' numbers, as in any chunk but a book's first.
    now = pd.DataFrame([QUIET | firm for firm in firms], 100 + np.arange(len(firms)))
    before = pd.DataFrame(columns=CARRIED).reindex(now.index) if before is None else before
    failed = pd.DataFrame(failed, columns=["row", "role", "share"])
    failed = failed.assign(party="X", default_date=pd.Timestamp("2024-12-05"))
    return watch(now, before, failed, DEFAULT_GRADES, Watchlist(**rules), month_number("2025-01") + number)


def test_each_rule_enters_a_firm_at_its_threshold_and_can_be_turned_off():
    firms = [
        {"pd": 0.041},
        {"pd": 0.16, "best_pd": np.nan},
        {"days_past_due": 30},
        {},
        {},
        {},
        {"previous_grade": "default"},
        {"pd": 0.04, "days_past_due": 29},
        {"pd": 1.0, "days_past_due": 200},
    ]
    failed = [(3, "customer", 0.2), (4, "supplier", 0.5), (5, "related", 0.1)]
    failed += [(7, "customer", 0.19), (7, "supplier", 0.49), (7, "related", 0.001)]
    found = month(0, firms, failed=failed)
    assert found["entered_by"].dropna().tolist() == [
        *("grades_fallen", "pd", "days_past_due", "customer_default", "supplier_default", "related_default"),
        "cured",
    ]
    assert found["watch"].tolist() == [True] * 7 + [False] * 2
    assert found["watch_note"].iloc[3] == "customer X (20% of receipts) defaulted on 2024-12-05"
    rules = ("grades_fallen", "pd", "days_past_due", "customer_share", "supplier_share", "related", "cured")
    assert not month(0, firms, failed=failed, **dict.fromkeys(rules, False))["watch"].any()
    with pytest.raises(ValidationError, match="Give a number"):
        Watchlist(pd=True)


def test_a_firm_leaves_only_after_months_that_are_all_clear():
    seen, before = [], None
    for number, late in enumerate([30, 0, 0, 40, 0, 0, 0, 0, 35]):
        before = month(number, [{"days_past_due": late}], before)
        seen.append(before["watch_since"].fillna("off").iloc[0])
        if number == 5:
            assert before["entered_by"].iloc[0] == "days_past_due" and before["watch_rules"].isna().all()
            assert before["watch_note"].iloc[0].endswith("leaves in 2025-07")
    assert seen == ["2025-01"] * 6 + ["off", "off", "2025-09"]


def test_every_value_gets_its_own_file_inside_the_folder():
    values = ["../up", "/etc/x", "North", "NORTH", ".", "é" * 200, "é" * 201, None]
    found = parts(pd.DataFrame({"manager": values, "expected_loss_rise": range(8)}), "manager")
    assert next(iter(found)) == "(blank)"
    paths = part_paths(Path("lists"), list(found))
    assert {path.parent for path in paths} == {Path("lists")}
    assert len({path.name.lower() for path in paths}) == 8 and max(len(path.name) for path in paths) < 120
