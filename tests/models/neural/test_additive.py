"""The additive network, and the directions that it holds every network to."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit

from spillover.core.errors import InputError
from spillover.features import names
from spillover.models.base import Labelled
from spillover.models.catalogue import MODELS, make_model, model_class
from spillover.models.metrics import auc
from spillover.models.neural.architectures.pooling import Pooling, PoolingOptions
from spillover.models.neural.model import NeuralModel
from spillover.models.own.invented import tabular

NETWORKS = [(name, {}) for name in MODELS if issubclass(model_class(name), NeuralModel)]
NETWORKS += [("fusion", {"gnn": "gin", "weighted": False, "additive": [0]}), ("pooling", {"additive": (1,)})]
# The first is against the data, and so the harder to keep.
ASKED = {"overdraft_use": -1, "leverage": 1, "profit_margin": -1}


def fit(name, train, validation=None, **options):
    spec = train.examples.spec
    model = Pooling(spec, PoolingOptions(**options)) if name == "pooling" else make_model(name, spec, options)
    model.fit(train, validation or train, 0)
    return model


def moved(examples, part, rng):
    """Some of one part's values, each moved in its direction by a step that may be tiny or huge."""
    spec = examples.spec
    holder = examples if part in ("table", "members") else examples.neighbours
    values = getattr(holder, part)
    signs = {"table": spec.table_directions, "profiles": spec.profile_directions}.get(
        part, spec.record_directions
    )
    steps = 10 ** rng.uniform(-3, 2, values.shape) * (rng.random(values.shape) < rng.choice([0.05, 0.5]))
    changed = replace(holder, **{part: (values + signs * steps).astype(values.dtype)})
    return changed if holder is examples else replace(examples, neighbours=changed)


@pytest.mark.parametrize(("name", "options"), NETWORKS, ids=str)
def test_no_weights_move_a_logit_against_a_direction(name, options, windows, some):
    spec = replace(some.spec, monotone=some.spec.monotone | ASKED)
    train, rows = windows[0].take(np.arange(0, len(windows[0]), 8)), replace(some, spec=spec)
    model = fit(name, replace(train, examples=replace(train.examples, spec=spec)), epochs=1, **options)
    rng, noise = np.random.default_rng(0), torch.Generator().manual_seed(0)
    for _ in range(3):
        before, largest = model.logits(rows), 0
        for part in ("table", "profiles", "records", "members") * 2:
            change = model.logits(moved(rows, part, rng)) - before
            assert change.min() >= 0
            largest = max(largest, change.max())
        assert largest > 1e-3
        for weights in model.gated_network.parameters():
            weights.normal_(std=0.5, generator=noise)


def test_attributions_of_the_curves_add_up_to_the_logit(windows, some):
    model = fit("pooling", *windows, additive=(1,), epochs=2)
    assert np.ptp(model.logits(some) - model.attributions(some).sum(axis=1)) < 0.01


def test_it_finds_a_neighbours_weakness_that_no_mean_shows(windows):
    train, rng = windows[0].examples, np.random.default_rng(0)
    spec, edges = train.spec, train.edges.cells
    profiles = train.neighbours.profiles.copy()
    profiles[:, spec.profile.index("export_share")] = figure = rng.normal(size=len(profiles))
    payers = edges["share"] * (edges["relation"] == spec.relations.index(names.PAYER))
    risk = np.bincount(train.edges.owners, payers * (abs(figure[edges["node"]]) - 0.8), len(train))
    examples = replace(train, neighbours=replace(train.neighbours, profiles=profiles))
    rows = Labelled(examples, (rng.random(len(train)) < expit(5 * risk - 1)) * 1.0)
    seen, unseen = (rows.take(np.arange(first, len(rows), 2)) for first in (0, 1))
    found = fit("pooling", seen, additive=(1,)).logits(unseen.examples)
    mean = np.bincount(train.edges.owners, payers * figure[edges["node"]], len(train))[1::2]
    assert auc(unseen.defaults, mean) == pytest.approx(0.5, abs=0.06)
    assert auc(unseen.defaults, found) > 0.7


def test_a_layer_that_is_left_out_is_not_read(windows, some):
    model = fit("fusion", windows[0].take(np.arange(500)), windows[1], layers="payments", epochs=1)
    trade = np.isin(np.array(some.spec.relations)[some.edges.cells["relation"]], [names.PAYER, names.PAYEE])
    assert not trade.all()
    without = replace(some, edges=some.edges.where(trade))
    np.testing.assert_allclose(model.logits(without), model.logits(some), atol=1e-5)


def test_rows_count_by_their_weights():
    """Two kinds of row disagree about `x`, and the heavier kind decides."""
    x, first = np.random.default_rng(0).normal(size=400), np.arange(400) % 2 == 0
    rows = Labelled(tabular(pd.DataFrame({"x": x})), ((x > 0) == first) * 1.0)
    for heavy, sign in ((first, 1), (~first, -1)):
        model = fit("fusion", replace(rows, weights=np.where(heavy, 9.0, 1.0)), epochs=3)
        assert sign * np.corrcoef(x, model.logits(rows.examples))[0, 1] > 0.7


def test_a_share_beyond_one_is_refused(some):
    with pytest.raises(InputError, match=r"additive.*from 0 to 1"):
        make_model("fusion", some.spec, {"additive": [0.5, 2]})
