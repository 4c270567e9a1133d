"""`[features] exclude`: nothing of an excluded feature reaches a model."""

from dataclasses import replace
from fnmatch import filter as matching

import numpy as np
import pytest

from spillover.core.errors import InputError
from spillover.features.dataset.ages import age_of
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.exclusions import without_excluded
from spillover.features.dataset.feature_selection import select_features
from spillover.features.dataset.feature_spec import DERIVED, Column, Derived, Input
from tests.features.books import assert_same, empty_project, examples_of, offline_of, random_book, with_tables

BOOK = random_book(0)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return offline_of(empty_project(tmp_path_factory.mktemp("exclusions")), BOOK)


@pytest.fixture(scope="module")
def spec(source):
    rows = BOOK.applications.sort_values("date")
    return select_features(source, Applications.of(rows), rows["default_date"].notna().to_numpy())


def test_examples_stay_the_same_whatever_the_excluded_columns_and_events_hold(source, spec, tmp_path):
    firms, events = BOOK.tables["firms"], BOOK.tables["events"]
    other = with_tables(
        BOOK,
        firms=firms.assign(leverage=-firms["leverage"], sector=firms["sector"].array[::-1]),
        events=events.assign(cause=events["cause"].array[::-1]).iloc[::2].reset_index(drop=True),
    )
    changed, rows = offline_of(empty_project(tmp_path), other), BOOK.applications
    spec = without_excluded(spec, ["Leverage", "firms.sector", "history.event*"])
    examples = examples_of(rows, source, spec)
    assert_same(examples, examples_of(rows, changed, spec))
    assert {"neighbours.payer.amount", "group.region.default_rate"} <= set(examples.frame())


@pytest.mark.parametrize(
    "pattern",
    ["group.region.*", "group.*.share", "neighbours.payer.*", "neighbours.*.history.record_age", "network.*"],
)
def test_a_pattern_takes_out_what_it_matches_and_leaves_the_firms_own_columns(source, spec, pattern):
    examples = examples_of(BOOK.applications, source, kept := without_excluded(spec, [pattern]))
    assert not matching([*examples.frame(), *kept.columns_in("own", "network", "neighbours")], pattern)
    assert all(np.isnan(examples.column(name)).all() for name in matching(kept.columns, pattern))
    assert pattern.removesuffix(".*") not in kept.factors
    assert kept.columns_in("own") == spec.columns_in("own")


def test_a_column_of_one_familys_neighbours_leaves_every_profile(spec):
    kept = without_excluded(spec, ["neighbours.payer.leverage"])
    assert "leverage" in kept.columns and "leverage" not in kept.profile


def test_a_date_takes_its_age_with_it_and_an_excluded_column_still_feeds_a_derived_one(source, spec):
    doubled = Derived(
        "doubled", "2 * amount", "number", (Input("amount", "applications", "amount", "number"),)
    )
    derived = [age_of(Input("founded", "firms", "founded", "date")), doubled]
    spec = replace(
        spec, numbers=spec.numbers + [Column(of.name, DERIVED, of.name) for of in derived], derived=derived
    )
    frame = examples_of(BOOK.applications, source, without_excluded(spec, ["founded", "amount"])).frame()
    assert not matching(frame, "*amount") and "founded_age" not in frame
    np.testing.assert_allclose(frame["doubled"], 2 * BOOK.applications["amount"], rtol=1e-6)


def test_a_pattern_that_matches_nothing_names_the_nearest_feature(spec):
    with pytest.raises(InputError, match=r"`group.regoin.\*` matches no feature. Did you mean `group.region"):
        without_excluded(spec, ["group.regoin.*"])
