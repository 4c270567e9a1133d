import re

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.data.drafting import write_draft


def test_init_suggests_directions_that_need_only_their_comment_marks_removed(tmp_path):
    random, count = np.random.default_rng(0), 1500
    debt, cover, noise, chance = random.random((4, count)).round(3)
    firms = [f"F{row}" for row in range(count)]
    loans = {"firm_id": firms, "date": pd.date_range("2020-01-01", "2021-12-31", count).normalize()}
    loans |= {"default": (chance < 0.3 * (debt + 1 - cover)).astype(int), "Debt Ratio": debt, "noise": noise}
    pd.DataFrame(loans).to_csv(tmp_path / "loans.csv", index=False)
    stated = pd.DataFrame({"firm_id": firms, "date": "2019-12-15", "zinsdeckung_ø": cover})
    stated[::-1].to_csv(tmp_path / "statements.csv", index=False)
    write_draft(tmp_path)
    path = tmp_path / "spillover.toml"
    assert Project.open(tmp_path).settings.features.monotone == {}
    path.write_text(re.sub(r'(?m)^# (\[features.monotone\]|.* = "(up|down)")$', r"\1", path.read_text()))
    assert Project.open(tmp_path).settings.features.monotone == {"debt_ratio": "up", "zinsdeckung_ø": "down"}
