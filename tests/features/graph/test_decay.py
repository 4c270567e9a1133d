"""A fact is seen from the day on which it was learned, and ages from the day on which it happened."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spillover.core.checksums import sealed
from spillover.core.files import read_json, write_json
from spillover.data.tables import Timing
from spillover.features.store.feature_version import MANIFEST, FeatureVersion
from spillover.features.store.offline import OfflineStore
from tests.features.books import (
    assert_same,
    examples_of,
    offline_of,
    random_book,
    sources,
    typed,
    with_tables,
)

RECENCY = "history.default_recency"


def with_defaults(**columns):
    book = random_book(0)
    applications = book.applications.drop(columns="default_date")
    return with_tables(book, applications=applications, defaults=typed(**columns))


def asked(*dates):
    return typed(firm_id="F1", date=list(dates), amount=1, region="north")


def decayed(since, until, half_life_days):
    return 0.5 ** ((pd.Timestamp(until) - pd.Timestamp(since)).days / half_life_days)


def test_an_old_default_that_is_loaded_late_is_not_recent(prepared):
    firms = [f"F{number}" for number in range(0, 25, 2)] + ["F1"]
    offline, spec = prepared(with_defaults(firm_id=firms, default_date="2012-03-01", date="2020-08-10"))
    found = examples_of(asked("2020-08-20", "2020-09-20"), offline, spec)
    assert found.column("history.defaulted").tolist() == [0, 1]
    assert found.column("network.defaulted_share.payer")[1] > 0
    for name in (RECENCY, "network.recently_defaulted_share.payer", "group.region.default_rate"):
        assert abs(found.column(name)[1]) < 1e-4


def test_it_does_not_displace_a_newer_default(prepared):
    book = with_defaults(
        firm_id="F1", default_date=["2020-03-01", "2012-03-01"], date=["2020-04-15", "2020-08-10"]
    )
    offline, spec = prepared(book)
    assert examples_of(asked("2020-09-20"), offline, spec).column(RECENCY) == pytest.approx(
        decayed("2020-03-01", "2020-09-01", 365.25 / 2)
    )


def test_a_lag_delays_an_event_and_does_not_make_it_younger(prepared):
    book = with_tables(random_book(0), events=typed(firm_id=["F1"], date="2020-06-29", cause="tax"))
    offline, spec = prepared(
        replace(book, schema=replace(book.schema, timing={"events": Timing(lag_days=180)}))
    )
    assert examples_of(asked("2020-06-30", "2020-07-20"), offline, spec).column(
        "history.events"
    ) == pytest.approx([0, decayed("2020-01-01", "2020-07-01", 365.25)])


def test_a_feature_version_of_the_first_release_computes_its_months_as_it_did(prepared):
    book = with_defaults(firm_id=["F1"], default_date="2012-03-01", date="2020-08-10")
    rows = book.applications
    book = with_tables(book, applications=rows[rows["date"].dt.month != 9].reset_index(drop=True))
    offline, spec = prepared(book)
    manifest = offline.feature_version.folder / MANIFEST
    new_keys = ("recipe", "coverage", "outcomes")
    with sealed(manifest) as older:
        write_json(older, {key: value for key, value in read_json(manifest).items() if key not in new_keys})
    old = OfflineStore(offline.project, FeatureVersion.open(offline.project, offline.feature_version.id))
    assert examples_of(asked("2020-09-20"), old, spec).column(RECENCY) == pytest.approx(
        decayed("2020-08-10", "2020-09-01", 365.25 / 2)
    )


@pytest.mark.integration
def test_a_model_of_the_first_release_reads_new_snapshots_as_it_read_its_own(prepared):
    happened = pd.date_range("2018-06-01", periods=20, freq="37D")
    learned = pd.to_datetime(["2020-03-10", "2020-08-20"]).repeat(10)
    book = with_defaults(firm_id=[f"F{number}" for number in range(20)], default_date=happened, date=learned)
    # The first release saw only the days of the news.
    as_news = with_tables(book, defaults=book.tables["defaults"].assign(default_date=learned))
    first, spec = prepared(as_news)
    lagged = replace(book, schema=replace(book.schema, timing={"events": Timing(lag_days=200)}))
    expected = examples_of(book.applications, first, replace(spec, recipe=1))
    for source in sources(offline_of(first.project, lagged)):
        assert_same(examples_of(book.applications, source, replace(spec, recipe=1)), expected)
    assert not np.allclose(
        examples_of(book.applications, source, spec).column(RECENCY), expected.column(RECENCY)
    )


@pytest.mark.integration
def test_payments_from_before_their_declared_start_are_not_read(prepared):
    book = random_book(0)
    payments = book.tables["payments"]
    offline, spec = prepared(with_tables(book, payments=payments[payments["date"] >= "2020-05"]))
    timing = {"payments": Timing(complete_from="2020-04-10")}
    declared = offline_of(offline.project, replace(book, schema=replace(book.schema, timing=timing)))
    rows = asked("2020-05-20", "2020-07-20")
    volumes = [
        examples_of(rows, source, spec).column("network.volume.payer") for source in (declared, offline)
    ]
    np.testing.assert_array_equal(*volumes)
    assert np.isnan(volumes[0][0]) and volumes[0][1] > 0
