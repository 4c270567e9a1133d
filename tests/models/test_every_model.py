"""Every model passes the checks that a user's must, and those that need a real book and a bundle."""

import numpy as np
import pytest

from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.store.offline import OfflineStore
from spillover.models import explain
from spillover.models.bundle import Bundle
from spillover.models.catalogue import MODELS, make_model, model_class
from spillover.models.own.checks import CHECKS, Subject
from spillover.models.training.candidates import fit_bundle
from tests.features.books import examples_of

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


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_it_passes_the_checks_of_a_users_model(bundle, windows, check):
    check(Subject(bundle.model, *windows, quick(bundle.name)))


def test_its_pds_average_the_validation_default_rate(bundle, windows):
    _, validation = windows
    assert bundle.pds(validation.examples).mean() == pytest.approx(validation.defaults.mean(), rel=0.02)


def test_it_is_exact_in_any_batch_if_it_says_so(bundle, some):
    alone = np.concatenate([bundle.pds(some.take(np.array([row]))) for row in range(12)])
    assert abs(alone - bundle.pds(some)[:12]).max() <= (0 if bundle.model.exact_in_any_batch else 1e-5)
    assert bundle.model.exact_in_any_batch or bundle.name != "ensemble"


def test_its_bundle_reloads_from_plain_files(bundle, some, tmp_path):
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
