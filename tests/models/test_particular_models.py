"""What only one model promises, with the faults that its library's users have reported."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from spillover.core.errors import InputError
from spillover.features import names
from spillover.models.base import Labelled
from spillover.models.catalogue import make_model
from spillover.models.estimators.scorecard import BASE_ODDS, BASE_SCORE, FACTOR
from spillover.models.metrics import auc
from spillover.models.neural.similarity import Borrowers
from spillover.models.own.invented import tabular
from spillover.models.training.grid import variants


def fit(name, train, validation=None, **options):
    model = make_model(name, train.examples.spec, options)
    model.fit(train, validation or train, 0)
    return model


def test_auc_equals_scikit_learns_with_ties():
    rng = np.random.default_rng(0)
    defaults, scores = rng.integers(2, size=500), rng.integers(8, size=500)
    assert auc(defaults, scores) == pytest.approx(roc_auc_score(defaults, scores))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("xgbost", {}, "Did you mean `xgboost`"),
        ("fusion", {"head": 2}, "Did you mean `heads`"),
        ("fusion", {"dropout": 1.5}, "dropout.*less than 1"),
        ("blend", {"trees": {"depth": 2}}, "Did you mean `depths`"),
    ],
)
def test_wrong_names_and_options_are_refused(some, name, options, message):
    with pytest.raises(InputError, match=message):
        make_model(name, some.spec, options)


def test_early_stopped_trees_give_one_answer_through_every_interface(windows, some):
    model = fit("xgboost", *windows)
    assert model.booster.num_boosted_rounds() < model.options.trees
    plain = model.booster.predict(xgboost.DMatrix(model.preprocessor.transform(some)))
    np.testing.assert_allclose(expit(model.logits(some)), plain, atol=1e-6)
    assert np.ptp(model.logits(some) - model.attributions(some).sum(axis=1)) < 1e-4


@pytest.mark.parametrize("name", ["xgboost-graph", "blend"])
def test_a_known_default_never_lowers_a_pd(name, windows, some):
    model, rng = fit(name, *windows), np.random.default_rng(0)
    table, profiles = some.table.copy(), some.neighbours.profiles.copy()
    for values, columns in ((table, some.spec.columns), (profiles, some.spec.profile)):
        values += rng.random(values.shape) * [names.counts_defaults(column) for column in columns]
    worse = replace(some, table=table, neighbours=replace(some.neighbours, profiles=profiles))
    change = model.logits(worse) - model.logits(some)
    assert change.min() > -1e-6 and change.max() > 0


def test_every_ablation_trains_and_changes_its_model(windows, some):
    train, validation = windows
    plans = [(v.model, v.options) for v in variants(some.spec) if v.table in ("mixr", "hg-dra")]
    plans += [("mixr", {}), ("hg-dra", {})]
    models = [
        fit(name, train.take(np.arange(500)), validation, epochs=1, **options) for name, options in plans
    ]
    assert len({model.logits(some).tobytes() for model in models}) == 8


def test_a_missing_column_is_named(windows):
    with pytest.raises(InputError, match="amount"):
        fit("xgboost", *windows).logits(tabular(pd.DataFrame({"other": [1.0]})))


def test_a_scorecard_gives_missing_values_their_own_evidence_and_its_points_add_up():
    values = np.array([None] * 100 + ["A"] * 100, object)
    defaults = np.concatenate([np.arange(100) < 90, np.arange(100) < 10]) * 1.0
    rows = Labelled(tabular(pd.DataFrame({"x": values})), defaults)
    model = fit("scorecard", rows)
    logits, points = model.logits(rows.examples)[[0, -1]], model.points().set_index("bin")["points"]
    np.testing.assert_allclose(expit(logits), [0.9, 0.1], atol=0.01)
    np.testing.assert_allclose(points[["missing", "A"]], BASE_SCORE - FACTOR * (logits + np.log(BASE_ODDS)))


@pytest.mark.parametrize(
    ("unknown", "failed", "lowest", "highest"), [(100, 0, 0.05, 0.2), (1000, 40, 0.035, 0.045)]
)
def test_a_scorecard_counts_a_missing_statement_once_and_only_on_evidence(unknown, failed, lowest, highest):
    rng = np.random.default_rng(1)
    figures = rng.normal(size=(3000, 6))
    defaults = rng.random(3000) < expit(0.5 * figures.sum(axis=1) - 2.3)
    figures[:unknown], defaults[:unknown] = np.nan, np.arange(unknown) < failed
    rows = Labelled(tabular(pd.DataFrame(figures, columns=list("abcdef"))), defaults * 1.0)
    assert lowest < expit(fit("scorecard", rows).logits(rows.examples)[0]) < highest


def test_similarity_is_cosine_plus_jaccard():
    rng = np.random.default_rng(0)
    numbers, sets = rng.normal(size=(40, 3)), rng.integers(2, size=(40, 5))
    inputs = np.hstack([numbers, sets]).astype(np.float32)
    itself, nearest = Borrowers(inputs, np.arange(8) >= 3, 0.6).search(inputs, 10)
    unit = numbers / np.linalg.norm(numbers, axis=1, keepdims=True)
    similarity = (
        0.6 * unit @ unit.T + 0.4 * (sets @ sets.T) / (sets[:, None] | sets).sum(-1).clip(1) - 9 * np.eye(40)
    )
    assert itself.tolist() == list(range(40))
    np.testing.assert_array_equal(nearest, np.argsort(-similarity)[:, :10])


def test_held_out_labels_choose_no_edge_of_the_similarity_graph(windows, some):
    train, validation = windows
    models = [
        fit("homophily-gat", train, held, epochs=1)
        for held in (validation, replace(validation, defaults=1 - validation.defaults))
    ]
    np.testing.assert_array_equal(*(model.stored["edges"] for model in models))
    np.testing.assert_array_equal(*(model.similar_borrowers(some)[0] for model in models))
    rows, outcomes, _ = models[0].similar_borrowers(some)
    np.testing.assert_array_equal(outcomes, train.defaults[rows])


@pytest.mark.parametrize(("edge_filter", "leaks"), [("neighbours", False), ("paper", True)])
def test_only_the_papers_filter_lets_a_row_see_its_own_label(edge_filter, leaks):
    rng = np.random.default_rng(0)
    rows = Labelled(
        tabular(pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))),
        rng.integers(2, size=200) * 1.0,
    )
    model = fit("homophily-gat", rows, epochs=1, filter=edge_filter)

    def first_logit(defaults):
        model.prepare(Labelled(rows.examples, defaults))
        model.gated_network.network.edges[:] = model.gated_network.network.edges.new_tensor(
            model.stored["edges"]
        )
        return model.gated_network(
            model.tensors(rows.examples, defaults).batch(model.gated_network.network.edges.new_zeros(1))
        ).item()

    flipped = np.append(1 - rows.defaults[0], rows.defaults[1:])
    assert (abs(first_logit(rows.defaults) - first_logit(flipped)) > 1e-6) == leaks
