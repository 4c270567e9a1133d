from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spillover import InputError, Lender
from spillover.core.settings.concentration import Concentration
from spillover.data.lookup import Finder
from spillover.features import names
from spillover.features.keys import name_key, text_keys
from spillover.features.ragged import Ragged, cells
from spillover.features.rows import EDGE, Nodes
from spillover.monitoring.portfolio.concentration import Connections
from spillover.monitoring.portfolio.totals import migration
from tests.serving.ratings.test_rating import rated  # noqa: F401
from tests.support.pages import page_text

OWNER = names.link(names.LINK_IN, "owner")


def connections(edges, exposures):
    """`edges` are a firm, a relation, a party and its share."""
    firms, relations, parties, shares = zip(*edges, strict=True) if edges else [()] * 4
    ids = np.array(sorted({*firms, *parties, *exposures}), object)
    found = cells(
        EDGE,
        neighbour=text_keys(np.array(parties, object)),
        relation=[name_key(name) for name in relations],
        weight=1,
        share=shares,
    )
    owners = pd.Index(ids).get_indexer(list(firms))
    nodes = replace(Nodes.blank(len(ids)), ids=ids, edges=Ragged.grouped(owners, found, len(ids)))
    ratings = pd.DataFrame({"firm_id": list(exposures), "exposure": list(exposures.values()), "grade": "A"})
    ratings["expected_loss"] = ratings["exposure"] / 100
    return Connections(Finder(text_keys(ids)), nodes, ratings, Concentration()).tables(["owner"])


def test_groups_follow_owners_but_no_nominee_and_stop_at_a_customers_suppliers():
    clients = dict.fromkeys((f"client {number}" for number in range(30)), 1.0)
    edges = [
        ("A", OWNER, "Founder", 1),
        ("holding", OWNER, "Founder", 0.5),
        ("B", OWNER, "holding", 1),
        ("C", OWNER, "Founder", 0.1),
        *((firm, OWNER, "nominee", 1) for firm in clients),
        ("C", names.PAYER, "A", 0.3),
        ("C", names.PAYER, "holding", 0.3),
        ("D", names.PAYER, "C", 0.4),
        ("D", names.PAYER, "shop", 0.6),
        ("E", names.PAYER, "shop", 0.2),
        ("E", names.PAYER, "C", 0.8),
    ]
    tables = connections(edges, {"A": 100.0, "B": 200.0, "C": 400.0, "D": 1000.0, "E": 2000.0} | clients)
    assert tables["groups"][["kind", "party", "exposure"]].values.tolist() == [
        ["customer", "C", 2400],
        ["customer", "A", 700],
        ["owners", "holding", 300],
    ]
    assert tables["nominees"][["party", "firms", "exposure"]].values.tolist() == [["nominee", 30, 30]]
    outside = tables["counterparties"].set_index("party")
    assert outside["weighted_exposure"].to_dict() == pytest.approx({"shop": 1000, "holding": 120})
    assert outside.loc["shop", "dependent_exposure"] == 1000


def test_a_book_with_no_network_has_no_groups():
    assert all(table.empty for table in connections([], {"A": 1.0}).values())


def test_a_loan_written_off_between_two_months_migrates_to_default():
    columns = ["firm_id", "grade", "pd", "exposure"]
    start = [
        ("down", "A", 0.01, 1),
        ("repaid", "A", 0.01, 2),
        ("lost", "B", 0.1, 4),
        ("old", "default", 1, 8),
    ]
    end = [("down", "B", 0.1, 16), ("fresh", "A", 0.01, 32)]
    months = (pd.DataFrame(rows, columns=columns) for rows in (start, end))
    counts, exposure = migration(*months, lambda firms: firms.isin(["lost", "old"]).to_numpy())
    assert list(counts) == ["A", "B", "default", "departed"] and counts.sum().sum() == 5
    assert exposure.stack().loc[lambda cell: cell > 0].to_dict() == {
        ("A", "B"): 1,
        ("A", "departed"): 2,
        ("B", "default"): 4,
        ("default", "departed"): 8,
        ("new", "A"): 32,
    }


def test_the_tables_the_pages_and_a_stress_test_agree_with_the_ratings(rated):  # noqa: F811
    lender = Lender(rated.root)
    ratings, tables = lender.ratings(), lender.portfolio()
    loss = ratings["expected_loss"].sum()
    for name in ("grades", "sectors"):
        assert tables[name]["expected_loss"].sum() == pytest.approx(loss)
    assert tables["months"]["month"].tolist() == ["2021-01", "2021-02"]
    moves = tables["migration"].set_index("from").drop(index="new")
    assert moves.sum(axis=1).loc[lambda of: of > 0].to_dict() == dict(
        lender.ratings("2021-01")["grade"].value_counts()
    )
    assert set(tables["groups"]["kind"]) == {"owners", "customer"} and len(tables["nominees"]) == 1
    assert f"{ratings['exposure'].sum():,.0f}" in page_text(rated.reports / "portfolio.html")
    assert 'href="portfolio.html"' in (rated.reports / "index.html").read_text()
    with pytest.raises(InputError, match="must start before 2021-01"):
        lender.portfolio("2021-01", start="2021-02")

    stressed = lender.stress(
        tables["groups"]["party"][tables["groups"]["kind"] == "customer"].head(1), rounds=1
    )
    assert stressed.attrs["version"] == "P1" and stressed.attrs["loss"]["before"] == pytest.approx(loss)
    assert set(stressed["firm_id"]) == set(ratings["firm_id"][ratings["pd"] < 1])
