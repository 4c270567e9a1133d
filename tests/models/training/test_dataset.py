"""Examples that wait on disk in many chunks are the examples that would be joined whole."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from spillover.data import versions
from spillover.features import names
from spillover.features.days import month_of
from spillover.features.store.offline import OfflineStore
from spillover.models.registry.versions import Registry
from spillover.models.training import dataset as datasets
from spillover.models.training.grid import ShuffledNetwork
from tests.features.books import assert_same, examples_of


@pytest.fixture(scope="module")
def chunked(trained, dataset):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets, "CHUNK", len(dataset.outcomes) // 3)
        made = datasets.Dataset(trained, dataset.feature_version, dataset.sample, dataset.spec)
        assert len(made.examples.split(np.arange(len(made.outcomes)))) == 4
    return made


@pytest.fixture(scope="module")
def whole(trained, dataset):
    book = versions.load(trained, dataset.feature_version.book, ["applications"])
    rows = dataset.sample.rows[["application_id"]].merge(book.applications)
    return examples_of(rows, OfflineStore(trained, dataset.feature_version), dataset.spec)


def test_any_rows_in_any_order(chunked, whole):
    drawn = np.random.default_rng(0).integers(len(whole), size=200)
    for rows in (drawn, np.sort(drawn), np.array([9, 3, 3]), np.array([len(whole) - 1]), drawn[:0]):
        assert_same(chunked.examples.take(rows), whole.take(rows))


def test_what_a_fit_reads_and_gives(trained, chunked, dataset, whole):
    for window, part in zip(("train", "validation"), chunked.for_fitting(), strict=True):
        assert_same(part.examples, whole.take(chunked.rows_of(window)[part.places]))
    assert chunked.description == dataset.description
    bundle = Registry(trained).load(Registry(trained).get())
    assert chunked.apply(bundle.pds) == pytest.approx(bundle.pds(whole), abs=1e-6)


def test_a_shuffled_network_comes_from_the_same_month_of_any_chunk(chunked, whole):
    months = month_of(chunked.days)
    shuffled = ShuffledNetwork(chunked.examples, months, 0)
    assert (months[shuffled.donors] == months).all()
    moved = [name.startswith((names.NETWORK, names.NEIGHBOURS)) for name in whole.spec.columns]
    table = np.where(moved, whole.table[shuffled.donors], whole.table)
    expected = replace(whole, table=table, edges=whole.edges.take(shuffled.donors))
    train = chunked.with_examples(shuffled).for_fitting()[0]
    assert_same(train.examples, expected.take(chunked.rows_of("train")[train.places]))


def test_the_fitted_sample_is_capped_even_in_its_defaults(dataset, monkeypatch):
    monkeypatch.setattr(datasets, "MOST_FITTED", 120)
    rows = datasets.Dataset(dataset.project, dataset.feature_version, dataset.sample, dataset.spec)
    rows.examples = dataset.examples
    train, whole = rows.for_fitting()[0], rows.outcomes[rows.rows_of("train")]
    assert len(train) == pytest.approx(120, abs=2) and train.defaults.sum() < whole.sum()
    assert logit(train.defaults.mean()) + rows.sampling_offset == pytest.approx(logit(whole.mean()), abs=0.01)
