"""One set of checks over every model."""

import numpy as np
import pandas as pd
import pytest

from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.store.offline import OfflineStore
from spillover.models import explain
from spillover.models.base import Labelled
from spillover.models.bundle import Bundle
from spillover.models.catalogue import MODELS, make_model, model_class
from spillover.models.metrics import auc
from spillover.models.training.candidates import fit_bundle
from tests.features.books import examples_of
from tests.models.tables import tabular

OWN_FEATURES_ONLY = ("logistic", "scorecard", "random-forest", "xgboost", "dnn", "homophily-gat")


def quick(name):
    if name == "ensemble":
        return {"folds": 0, "trees": 30, "network": {"epochs": 2}}
    return {"epochs": 2} if hasattr(model_class(name).Options, "epochs") else {}


@pytest.fixture(scope="module", params=MODELS)
def bundle(request, trained, dataset):
    name = request.param
    model = make_model(name, dataset.spec, quick(name) if name == "ensemble" else {})
    return fit_bundle(trained, dataset, name, model, 0)


def test_it_learns(bundle, windows):
    train, _ = windows
    assert auc(train.defaults, bundle.pds(train.examples)) > 0.65


def test_its_pds_average_the_validation_default_rate(bundle, windows):
    _, validation = windows
    assert bundle.pds(validation.examples).mean() == pytest.approx(validation.defaults.mean(), rel=0.02)


def test_a_pd_is_the_same_alone_shuffled_and_repeated(bundle, some):
    pds = bundle.pds(some)
    alone = [bundle.pds(some.take(np.array([row])))[0] for row in range(len(some))]
    mixed = np.random.default_rng(0).integers(len(some), size=400)
    np.testing.assert_allclose(alone, pds, atol=1e-6)
    np.testing.assert_allclose(bundle.pds(some.take(mixed)), pds[mixed], atol=1e-6)


def test_it_reloads_from_plain_files(bundle, some, tmp_path):
    bundle.save(tmp_path / "bundle")
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {".json", ".ubj", ".safetensors", ".csv"}
    np.testing.assert_allclose(Bundle.load(tmp_path / "bundle").pds(some), bundle.pds(some), atol=1e-7)


def test_it_scores_a_stranger_with_no_links_nulls_and_new_categories(bundle, dataset, trained):
    rows = dataset.applications(dataset.rows_of("test")[-2:]).assign(firm_id="stranger")
    for name, kind in bundle.schema.of("applications").features.items():
        rows[name] = [np.nan, 1e300] if kind == "number" else [None, "never seen"]
    examples = assemble(
        Applications.of(rows),
        OfflineStore(trained, dataset.feature_version),
        dataset.feature_version,
        bundle.spec,
    )
    pds = bundle.pds(examples)
    assert not len(examples.edges.cells) and not examples.known.any()
    assert ((pds > 0) & (pds < 1)).all()
    assert np.isfinite(bundle.attributions(examples)).all()
    assert explain.neighbour_effects(bundle, examples).empty


def test_attributions_follow_the_logit_and_name_only_what_it_reads(bundle, some):
    moves = bundle.model.attributions(some)
    assert np.corrcoef(moves.sum(axis=1), bundle.model.logits(some))[0, 1] > 0.6
    assert set(np.array(bundle.spec.factors)[moves.any(axis=0)]) <= bundle.model.inputs
    np.testing.assert_allclose(bundle.model.attributions(some.take(np.array([5]))), moves[[5]], atol=1e-4)


def test_neighbours_matter_only_to_graph_models(bundle, some):
    effects = explain.neighbour_effects(bundle, some)
    assert len(effects) == len(some.edges.cells)
    assert (effects["effect"].abs().max() < 1e-5) == (bundle.name in OWN_FEATURES_ONLY)
    assert (effects.groupby("row")["attention"].sum() <= 1 + 1e-5).all()


def test_it_reads_columns_by_name_when_the_book_gains_one(bundle, dataset, trained, some):
    rows = dataset.applications(dataset.rows_of("test")[: len(some)])
    rows = rows[rows.columns[::-1]].assign(aardvark=1.0)
    examples = examples_of(rows, OfflineStore(trained, dataset.feature_version), bundle.spec)
    np.testing.assert_allclose(bundle.pds(examples), bundle.pds(some), atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_the_seed_decides_the_model(name, windows, some):
    train, validation = windows

    def logits():
        model = make_model(name, some.spec, quick(name))
        model.fit(train.take(np.arange(700)), validation, 3)
        return model.logits(some)

    np.testing.assert_array_equal(logits(), logits())


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["numbers", "categories", "constant"])
def test_it_fits_a_book_with_no_network(name, kind):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=300)
    defaults = (risk + rng.normal(size=300) > 1).astype(float)
    column = {"numbers": risk, "categories": np.where(risk > 0.5, "weak", "sound"), "constant": np.ones(300)}[
        kind
    ]
    rows = Labelled(tabular(pd.DataFrame({"x": column})), defaults)
    model = make_model(name, rows.examples.spec, quick(name))
    model.fit(rows, rows, 0)
    assert np.isfinite(model.logits(rows.examples)).all()
    assert model.attributions(rows.examples).shape == (300, 1)
