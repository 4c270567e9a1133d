import numpy as np
import pytest

from spillover.features.days import month_of, to_days
from spillover.features.graph.network import CAP, Network
from spillover.features.graph.snapshot import take_snapshot
from spillover.features.history.history import History
from tests.features.books import examples_of, random_book, typed, with_tables


def test_a_nominee_of_thousands_of_firms_costs_a_few_edges_each():
    count = 5000
    links = typed(
        source_id="nominee", target_id=[f"F{n}" for n in range(count)], relation="owner", date="2020-01-01"
    )
    history = History(with_tables(random_book(0), links=links), 12, None)
    snapshot = take_snapshot(Network(history), month_of(to_days("2020-06-01")))
    assert count * CAP <= len(snapshot.nodes.edges.cells) < count * (CAP + 2)


def test_a_hub_keeps_its_largest_payers_and_its_true_degree(prepared):
    count = 100
    payments = typed(
        payer_id=[f"C{n}" for n in range(count)] * 2,
        payee_id="F1",
        date="2020-03-05",
        amount=[*range(1, count + 1)] * 2,
    )
    offline, spec = prepared(with_tables(random_book(0), payments=payments))
    examples = examples_of(typed(firm_id=["F1"], date="2020-04-01", amount=1, region="north"), offline, spec)
    edges = examples.edges.cells[examples.edges.cells["relation"] == spec.relations.index("payer")]
    assert examples.column("network.degree.payer") == count
    assert set(examples.neighbours.ids[edges["node"]]) == {f"C{n}" for n in range(count - CAP, count)}
    assert edges["share"].max() == pytest.approx(100 / 5050)
    assert edges["weight"].max() == pytest.approx(np.log1p(100))


def test_a_neighbour_shows_its_last_record_of_each_of_six_months(prepared):
    dates = ["2019-01-05", "2020-01-31", "2020-02-01", "2020-07-03", "2020-07-31", "2020-08-01"]
    firms = typed(firm_id="N", date=dates, leverage=range(6), sector="farm")
    payments = typed(payer_id=["N"], payee_id="X", date="2020-07-05", amount=1)
    offline, spec = prepared(with_tables(random_book(0), firms=firms, payments=payments))
    around = examples_of(
        typed(firm_id=["X"], date="2020-08-20", amount=1, region="north"), offline, spec
    ).neighbours
    leverage = np.sinh(around.records[around.recent.cells["record"], spec.profile.index("leverage")])
    assert dict(zip(around.recent.cells["months"], leverage.round(), strict=True)) == {6: 2, 1: 4}
