import json
import re
import tomllib
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from spillover import InputError, Lender
from spillover.core.project import Project
from spillover.core.settings import Settings
from spillover.core.settings.reasons import Changeable
from spillover.serving import what_if
from spillover.serving.files import file_scorer
from tests.support.scoring import in_process

# One column of the form, one of the stored statement, and a category.
CHANGEABLE = """
[changeable]
overdraft_use = { direction = "down", min = 0.2, step = 0.05 }
leverage = { direction = "down", within = 0.5, step = 0.1 }
collateral = { values = ["guarantee", "property"], weight = 2 }
"""


def with_rules(project, rules):
    path = project.root / "spillover.toml"
    path.write_text(re.sub(r"(?m)^\[changeable\]\n(.+\n)*", "", path.read_text()) + rules)
    return Lender(project.root)


def test_the_change_is_the_smallest_of_all_that_reach_the_grade(project, new, monkeypatch):
    lender, rows = with_rules(project, CHANGEABLE), pd.DataFrame(new)
    highest, found = project.settings.rating.grades["C"], lender.score(rows, reasons=False, reach="C")
    rows["leverage"] = lender.features(rows)["leverage"].astype(str).astype(float)
    assert ((found["reach"] == "already") == (found["pd"] <= highest)).all()
    assert set(found["reach"]) == {"already", "reachable", "out_of_reach"}

    every = []
    for at, row in rows[found["reach"] != "already"].iterrows():
        uses = [n / 20 for n in range(4, 60) if n / 20 < row.overdraft_use]
        debts = [n / 10 for n in range(60) if row.leverage / 2 <= n / 10 < row.leverage]
        for use, debt, security in product(
            [row.overdraft_use, *uses], [row.leverage, *debts], {row.collateral, "guarantee", "property"}
        ):
            places = {"guarantee": 1, "property": 2}
            size = np.nansum(
                [1 - use / row.overdraft_use if uses else 0, 1 - debt / row.leverage if debts else 0]
            )
            size += abs(places.get(security, 0) - places.get(row.collateral, 0))
            every.append(
                {
                    **row,
                    "overdraft_use": use,
                    "leverage": debt,
                    "collateral": security,
                    "at": at,
                    "size": size,
                }
            )
    every = pd.DataFrame(every)
    every["pd"] = lender.score(every, reasons=False)["pd"]
    for at, tried in every.groupby("at"):
        answer, reaching = found.loc[at], tried[tried["pd"] <= highest]
        assert answer["reach"] == ("reachable" if len(reaching) else "out_of_reach")
        if reaching.empty:
            assert answer["reach_pd"] == pytest.approx(tried["pd"].min(), abs=1e-5)
            continue
        smallest = reaching[reaching["size"] <= reaching["size"].min() + 1e-9]
        for change in json.loads(answer["reach_changes"]):
            smallest = smallest[smallest[change["column"]] == change["new_value"]]
        assert list(smallest["pd"]) == [pytest.approx(answer["reach_pd"], abs=1e-5)]

    with in_process(lender._project) as client:
        served = client.post("/what-if", json={"applications": new[:5], "grade": "C"}).json()["scores"]
        assert client.post("/what-if", json={"applications": new[:5], "grade": "Z"}).status_code == 422
    assert [of["status"] for of in served] == list(found["reach"][:5])
    assert [of["pd"] for of in served] == pytest.approx(list(found["reach_pd"][:5]), abs=1e-5)

    # A coarse search, once refined, ends on a step from which the next nearer one misses.
    monkeypatch.setattr(what_if, "MOST_COMBINATIONS", 4)
    lender = with_rules(
        project, '[changeable]\noverdraft_use = { direction = "down", min = 0, step = 0.001 }\n'
    )
    found = lender.score(rows, reasons=False, reach="C").query("reach == 'reachable'")
    uses = np.array([json.loads(changes)[0]["new_value"] for changes in found["reach_changes"]])
    assert (
        len(uses)
        and (lender.score(rows.loc[found.index].assign(overdraft_use=uses + 0.001))["pd"] > highest).all()
    )


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        ("amont = { within = 1, step = 1 }", "Did you mean `amount`"),
        ("collateral = { within = 1, step = 1 }", "is a category"),
        ('collateral = { values = ["proprety"] }', "Did you mean 'property'"),
        ("", "no column that is marked as changeable"),
    ],
)
def test_a_faulty_rule_is_named(trained, rule, error):
    scorer = file_scorer(Project.open(trained.root))
    vars(scorer.project)["settings"] = Settings.model_validate(
        tomllib.loads(f'[tables.applications]\npath = "a.csv"\n[changeable]\n{rule}')
    )
    with pytest.raises(InputError, match=error):
        what_if.WhatIf(scorer, "C")


def test_the_largest_number_that_a_request_may_hold_can_be_searched():
    choices = what_if._choices("amount", Changeable(direction="down", min=5000, step=500), 1e30)
    tried = choices.spaced(3)
    assert choices.value(tried[0]) == 5000 and choices.nearer(tried[1])


def test_a_number_needs_a_limit_in_each_direction_that_it_may_take():
    with pytest.raises(ValidationError, match="give `max` or `within`"):
        Changeable(step=1, min=0)
