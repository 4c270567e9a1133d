from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spillover.features import names
from spillover.features.days import month_of, to_days
from spillover.features.graph.network import CAP, Network
from spillover.features.graph.snapshot import take_snapshot
from spillover.features.history.history import History
from spillover.features.store.offline import ScenarioStore
from tests.features.books import examples_of, random_book, typed, with_tables


def test_a_nominee_of_thousands_of_firms_costs_a_few_edges_each():
    count = 5000
    links = typed(
        source_id="nominee", target_id=[f"F{n}" for n in range(count)], relation="owner", date="2020-01-01"
    )
    history = History(with_tables(random_book(0), links=links), 12, None)
    snapshot = take_snapshot(Network(history), month_of(to_days("2020-06-01")))
    assert count * CAP <= len(snapshot.nodes.edges.cells) < count * (CAP + 2)


def test_a_default_changes_no_edge_and_only_raises_figures_but_for_the_first_releases_models(prepared):
    firms = [f"F{n}" for n in range(25)]
    links = typed(source_id="nominee", target_id=firms, relation="owner", date="2020-01-01")
    book = with_tables(
        random_book(0), links=links, applications=random_book(0).applications.assign(default_date=pd.NaT)
    )
    offline, spec = prepared(book)
    month, rows = (
        month_of(to_days("2021-02-01")),
        typed(firm_id=firms, date="2021-02-10", amount=1, region="north"),
    )
    history = offline.feature_version.network(offline.project, month).history
    # The last firms by key are those that a hub does not show.
    failed = np.sort(history.ids.get_indexer(firms))[-3:]
    supposed = ScenarioStore(
        offline.project, offline.feature_version, history.with_defaults(failed, to_days("2021-01-20"))
    )
    counts = [names.network(of, names.CO_OWNED) for of in names.DEFAULT_MEASURES]
    spec = replace(spec, network=spec.network + counts, neighbour_figures=[names.DEFAULTED])

    def related(examples):
        edges = examples.edges.where(examples.edges.cells["relation"] == spec.relations.index(names.CO_OWNED))
        assert (edges.lengths == CAP).all()
        return examples.neighbours.ids[edges.cells["node"]].tolist()

    before, after = (examples_of(rows, source, spec) for source in (offline, supposed))
    rising = np.array([names.counts_defaults(name) for name in spec.columns])
    assert related(before) == related(after)
    np.testing.assert_array_equal(before.table[:, ~rising], after.table[:, ~rising])
    assert not (after.table < before.table).any()
    assert (after.column("group.region.default_rate") > before.column("group.region.default_rate")).all()
    assert set(history.ids[failed]) <= set(
        related(examples_of(rows, supposed, replace(spec, recipe=1)))
    ) - set(related(after))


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
