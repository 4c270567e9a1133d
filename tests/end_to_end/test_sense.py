"""A validator's probes, on a book whose outcomes teach the opposite of what the lender binds."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover import Lender
from spillover.core.errors import InputError
from spillover.flows import monthly
from spillover.monitoring.stress import run_stress
from tests.data.lender import FIRMS, Folder, tables
from tests.support.pages import page_text
from tests.support.scoring import as_json, in_process, make_current, post, scored

AS_OF, DAY = date(2021, 9, 1), "2021-08-20"
SETTINGS = """horizon_months = 6
[features]
monotone = { leverage = "up", burden = "up" }
[features.derive]
burden = "amount / sales"
headroom = "1 / (1 + leverage)"
"""


@pytest.fixture(scope="module")
def bound(tmp_path_factory, integration_tier):
    book, random = tables("firms", "payments", "links"), np.random.default_rng(0)
    firms, loans = book["firms"], book["applications"]
    figures = pd.DataFrame({"leverage": random.random(len(FIRMS)).round(3)}, FIRMS)
    firms = firms.assign(
        leverage=np.tile(figures["leverage"], 2), sales=random.lognormal(12, 1, len(firms)).round()
    )
    # Each owner has three firms.
    book["links"]["source_id"] = [f"P{number // 3}" for number in range(len(FIRMS))]
    safety = loans["firm_id"].map(figures["leverage"]) + loans["amount"].rank(pct=True) + 4 * loans["margin"]
    bad = safety + random.normal(0, 0.5, len(loans)) < 0.4
    defaulted = (loans["date"] + pd.Timedelta(days=60)).where(bad)
    book |= {
        "firms": firms,
        "applications": loans.assign(default_date=defaulted.where(defaulted < "2021-09")),
    }
    project = Folder(tmp_path_factory.mktemp("bound")).write(
        book, applications='groups = ["region"]', target=SETTINGS
    )
    result = monthly.retrain(project, AS_OF, ["ensemble"])
    make_current(project, champion="1")
    rows = loans.drop(columns="default_date").tail(80).assign(date=DAY, leverage=0.3, sales=1e5)
    return project, rows.reset_index(drop=True), result


def test_a_bound_column_and_a_bound_ratio_never_lower_a_pd(bound):
    project, rows, _ = bound
    lender = Lender(project.root)
    assert lender.validate(AS_OF)["monotone"] == {
        "leverage": "up",
        "headroom": "down",
        "burden": "up",
        "amount": "up",
        "sales": "down",
    }
    for name, values in (
        ("leverage", [0, 0.2, 0.5, 0.9, 3]),
        ("amount", [1e3, 2e4, 1e5, 1e7]),
        ("sales", [1e7, 2e5, 1e3]),
    ):
        for form in (rows, rows.assign(margin=np.nan)):
            ladder = pd.concat([form.assign(**{name: value}) for value in values]).drop(
                columns="application_id"
            )
            pds = lender.score(ladder, reasons=False)["pd"].to_numpy().reshape(len(values), -1)
            assert (np.diff(pds, axis=0) >= -1e-6).all() and pds.std() > 0.01, name


def test_owning_up_and_filling_in_never_pay_by_any_way_of_scoring(bound, tmp_path):
    project, rows, _ = bound
    lender, rows = Lender(project.root), rows.head(20).assign(firm_id="new")
    book = lender.table()
    first, second = book.loc[book["default_date"] < "2021-07", "firm_id"].unique()[:2]

    def declaring(*parties):
        links = [{"source_id": party, "target_id": "new", "relation": "owner"} for party in parties]
        return rows.assign(links=json.dumps(links))

    forms = [
        declaring(),
        declaring("nobody"),
        declaring(first),
        declaring(first, second),
        declaring(first, "nobody"),
    ]
    forms += [declaring().assign(margin=value) for value in (book["margin"].quantile(0.1), np.nan)]
    table = pd.concat(forms, ignore_index=True).assign(application_id=lambda of: of.index.astype(str))
    scores = lender.score(table)
    alone, stranger, one, two, mixed, thin, blank = scores["pd"].to_numpy().reshape(len(forms), -1)
    np.testing.assert_allclose([stranger, mixed], [alone, one], atol=1e-6)
    assert (one >= alone - 1e-6).all() and (two >= one - 1e-6).all() and (blank >= thin - 1e-6).all()
    assert "unknown_party" in scores["warnings"][20] and "unusual_blank" in scores["warnings"].iloc[-1]
    assert set(scores["reason_1"].tail(20)) == {"No information on margin"}
    np.testing.assert_allclose(scored(project, table, tmp_path)["pd"], scores["pd"], atol=1e-5)
    with in_process(project) as client:
        sent = [row | {"links": json.loads(row["links"])} for row in as_json(table[::7])]
        answers = [post(client, [row])["scores"][0]["pd"] for row in sent]
    np.testing.assert_allclose(answers, scores["pd"][::7], atol=1e-5)


def test_a_groups_collapse_upgrades_nobody(bound):
    assert run_stress(bound[0], [], ["region=North"]).borrowers["change"].min() >= -1e-6


def test_the_report_probes_the_model_and_suggests_a_direction(bound):
    text = page_text(bound[2]["report"])
    assert text.count("holds") >= 10 and "broken" not in text
    assert 'margin = "down"' in text and "Noise in the inputs" in text and "Weak spots" in text


@pytest.mark.integration
def test_a_direction_that_cannot_be_had_stops_validate(folder):
    project = folder.write(tables(), target='[features]\nmonotone = { region = "up" }')
    with pytest.raises(InputError, match="`region` is a category"):
        Lender(project.root).validate(AS_OF)
