"""Each layer against PyG's own, or against its formula written out densely."""

import numpy as np
import pytest
import torch
from torch.nn.functional import gelu, leaky_relu
from torch_geometric.nn import GATConv, GATv2Conv, GINConv, HypergraphConv

from spillover.features import names
from spillover.models.catalogue import make_model
from spillover.models.neural.architectures.fusion import CrossAttention
from spillover.models.neural.architectures.hg_dra import DragLayer, DynamicAttention
from spillover.models.neural.architectures.homophily import HEAD_WIDTH, HEADS, WIDTH, TableGat
from spillover.models.neural.architectures.mixr import EventEncoder, HierarchicalAttention
from spillover.models.neural.batches import Scales, Tensors
from spillover.models.neural.ego_layers import EgoGat, EgoGin, EgoGraphs
from spillover.models.neural.hypergraph import Hyperedges

APPLICANTS, OWN, NEIGHBOUR, LAYERS, SIZES = 6, 3, 4, 2, [9, 0, 14]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def close(left, right):
    torch.testing.assert_close(left, right, atol=1e-5, rtol=1e-4)


@pytest.fixture
def egos():
    snapshot = torch.arange(len(SIZES)).repeat_interleave(torch.tensor(SIZES))
    slot = snapshot * APPLICANTS * LAYERS + torch.randint(APPLICANTS * LAYERS, snapshot.shape)
    records, about = torch.randn(sum(SIZES), NEIGHBOUR + 2).tensor_split([NEIGHBOUR - 1], dim=1)
    return EgoGraphs(torch.randn(APPLICANTS, OWN), records.split(SIZES), about, slot, LAYERS)


def supra_graph(egos, snapshot):
    """One copy of each applicant for each layer, then the snapshot's messages."""
    centres = APPLICANTS * LAYERS
    mine = egos.slot // centres == snapshot
    messages = torch.cat([egos.records[snapshot], egos.about[mine, :-2]], dim=1)
    nodes = torch.block_diag(egos.own.repeat(LAYERS, 1), messages)
    return (
        nodes,
        torch.stack([centres + torch.arange(mine.sum()), egos.slot[mine] % centres]),
        egos.about[mine, -2:],
    )


def weight_of(projection, snapshot):
    return torch.cat([projection.own[snapshot], projection.neighbour[snapshot]]).T


@pytest.mark.parametrize("snapshot", range(len(SIZES)))
def test_star_gat_equals_gatconv(egos, snapshot):
    ours, stock = (
        EgoGat(len(SIZES), OWN, NEIGHBOUR, 2, 5),
        GATConv(OWN + NEIGHBOUR, 5, 2, edge_dim=2, fill_value=0.0),
    )
    ours.bias.normal_()
    stock.lin.weight[:], stock.bias[:] = weight_of(ours, snapshot), ours.bias[:, snapshot].flatten()
    stock.att_src[:], stock.att_dst[:] = ours.source[snapshot], ours.target[snapshot]
    ours.edge[snapshot] = (stock.lin_edge.weight.T.view(2, 2, 5) * stock.att_edge).sum(-1)
    close(ours(egos)[:, snapshot].flatten(1).T, stock(*supra_graph(egos, snapshot))[: APPLICANTS * LAYERS])


@pytest.mark.parametrize("snapshot", range(len(SIZES)))
def test_star_gin_equals_ginconv(egos, snapshot):
    ours = EgoGin(len(SIZES), OWN, NEIGHBOUR, 5, 0.2)
    first, second = torch.nn.Linear(OWN + NEIGHBOUR, 5), torch.nn.Linear(5, 5)
    stock = GINConv(torch.nn.Sequential(first, torch.nn.ReLU(), second), eps=0.2)
    first.weight[:], ours.bias[:, snapshot, 0, 0] = weight_of(ours, snapshot), first.bias
    second.weight[:], second.bias[:] = ours.second.weight[snapshot].T, ours.second.bias[snapshot, 0]
    expected = stock(*supra_graph(egos, snapshot)[:2])[: APPLICANTS * LAYERS]
    close(ours(egos, torch.ones(sum(SIZES)))[:, snapshot].flatten(1).T, expected)


def test_cross_attention_is_scaled_dot_product_over_several_keys():
    layer, asking, answering = CrossAttention(), torch.randn(4, 16, 3), torch.randn(7, 16, 3)
    parts = layer.query(asking), layer.key(answering), layer.value(answering)
    expected = torch.nn.functional.scaled_dot_product_attention(*(part.permute(2, 0, 1) for part in parts))
    close(layer(asking, answering).permute(2, 0, 1), expected)
    assert layer.weights(asking, answering).std() > 0.01


def test_table_gat_equals_gatconv():
    ours, stock, nodes = TableGat(), GATConv(WIDTH, HEAD_WIDTH, HEADS), torch.randn(5, WIDTH)
    stock.lin.weight[:], stock.att_src[:], stock.att_dst[:] = ours.project.weight, ours.source, ours.target
    table = torch.tensor([[0, 2, 3], [1, -1, 4], [2, -1, -1]])
    close(ours(nodes, table)[0], stock(nodes, torch.tensor([[2, 3, 4], [0, 0, 1]]))[:3])


def test_dynamic_attention_equals_gatv2conv():
    ours, stock = DynamicAttention(1, 2, 3, 0.2), GATv2Conv((6, 6), 3, 2, add_self_loops=False, bias=True)
    # GATv2 uses one map for keys and values.
    for mine, theirs in ((ours.query, stock.lin_r), (ours.key, stock.lin_l), (ours.value, stock.lin_l)):
        mine.all.weight[:], mine.all.bias[:] = theirs.weight, theirs.bias
    stock.att[:] = ours.vector
    queries, candidates, slot = torch.randn(4, 6), torch.randn(9, 6), torch.randint(3, (9,))
    expected = leaky_relu(stock((candidates, queries), torch.stack([torch.arange(9), slot])))
    close(ours(queries, candidates, slot)[0], expected)


def test_event_encoder_equals_embedding_each_event():
    encoder = EventEncoder(kinds=3, width=4)
    events = [(0, 2, 0.9), (0, 1, 0.8), (3, 2, 0.2)]
    periods, sums = torch.zeros(1, 5, 3), torch.zeros(1, 5, 4)
    for period, kind, decay in events:
        periods[0, period, kind] += decay
        sums[0, 4 - period] += decay * encoder.embed.weight[:, kind]
    close(encoder(periods), encoder.lstm(sums)[1][0][0])


@pytest.fixture
def batch(some):
    scales = Scales(some.spec)
    scales.fit(some)
    return Tensors(some, np.zeros((len(some), 1)), scales, None, with_records=True).batch(torch.arange(8))


def typed_map(layer, kind, values):
    return layer.all(values).view(len(values), layer.types, -1)[:, kind]


def test_hierarchical_attention_equals_its_formula(batch, some):
    relations, width = len(some.spec.relations), 4
    layer = HierarchicalAttention(relations, width)
    layer.weighted[some.spec.relations.index(names.PAYER)] = True
    layer.prior.uniform_(0.5, 2)
    own, neighbours = torch.randn(len(batch), width), torch.randn(len(batch.applicant), width)
    for row, found in enumerate(layer(own, neighbours, batch)[0]):
        parts, gates = [torch.zeros(width)], [torch.tensor(-1e9)]
        for kind in batch.relation[batch.applicant == row].unique():
            mine = (batch.applicant == row) & (batch.relation == kind)
            around = neighbours[mine]
            if layer.weighted[kind]:
                summary = batch.share[mine] / batch.share[mine].sum() @ typed_map(layer.message, kind, around)
            else:
                pairs = torch.cat([own[row].expand_as(around), around], dim=1)
                summary = (leaky_relu(typed_map(layer.score, kind, pairs)).softmax(dim=0) * around).sum(dim=0)
            parts.append(layer.value(summary))
            gates.append(layer.query(own[row]) @ layer.key(summary) * layer.prior[kind] / width**0.5)
        close(found, torch.stack(gates).softmax(dim=0) @ torch.stack(parts) + layer.own_part * gelu(own[row]))


def test_drag_layer_equals_its_formula(batch, some):
    layer = DragLayer(len(some.spec.relations), 2, 3)
    own, neighbours = torch.randn(len(batch), 6), torch.randn(len(batch.applicant), 6)

    def attend(step, kind, query, candidates, bias=0):
        mixed = typed_map(step.query, kind, query[None]) + typed_map(step.key, kind, candidates)
        weights = ((leaky_relu(mixed, step.slope).view(-1, 2, 3) * step.vector[kind]).sum(-1) + bias).softmax(
            dim=0
        )
        return leaky_relu(
            (weights[..., None] * typed_map(step.value, kind, candidates).view(-1, 2, 3)).sum(0).flatten()
        )

    for row, found in enumerate(layer(own, neighbours, batch)[0]):
        candidates = [leaky_relu(layer.itself(own[row]))]
        for kind in batch.relation[batch.applicant == row].unique():
            mine = (batch.applicant == row) & (batch.relation == kind)
            bias = batch.share[mine, None].clamp(min=1e-3).log() * layer.by_share
            candidates.append(attend(layer.over_neighbours, kind, own[row], neighbours[mine], bias))
        close(found, attend(layer.over_relations, 0, own[row], torch.stack(candidates)))


def test_hyperedges_equal_hypergraphconv(batch, some):
    ours = Hyperedges(some.spec, 5)
    columns = len(some.spec.record_columns)
    stock, members, group = (
        HypergraphConv(columns, 5),
        torch.randn(len(batch), columns),
        torch.arange(len(batch)) % 3,
    )
    stock.lin.weight[:], stock.bias[:] = ours.project.weight, ours.project.bias
    batch.members[:, 0] = torch.stack([members[group == number].mean(dim=0) for number in group])
    close(ours(batch)[:, 0], stock(members, torch.stack([torch.arange(len(batch)), group])))


FUSIONS = [
    {"gnn": gnn, "strategy": strategy}
    for gnn in ("gat", "gin")
    for strategy in ("unimodal", "simple-concat", "simple-attention", "hybrid-concat", "hybrid-attention")
] + [{"layers": "payments"}, {"layers": "ownership"}, {"directed": False}, {"weighted": False}]


def test_every_form_of_fusion_is_a_different_model(windows, some):
    train, validation = windows
    found = set()
    for options in FUSIONS:
        model = make_model("fusion", some.spec, options | {"epochs": 1})
        with torch.enable_grad():
            model.fit(train.take(np.arange(500)), validation, 0)
        found.add(model.logits(some).round(5).tobytes())
        assert np.isfinite(model.attributions(some)).all()
    assert len(found) == len(FUSIONS)
