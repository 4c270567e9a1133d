"""Feast's own client and command on `feature_repo/`, set beside what a model reads."""

import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from feast import FeatureStore

from spillover.core.errors import InputError
from spillover.core.ledger import Entry, Ledger, State
from spillover.data.tables import Book, Columns, Schema
from spillover.features.store.publishing import publish
from spillover.lender import Lender
from tests.features.books import SCHEMA, empty_project, offline_of, random_book, typed, with_tables
from tests.support import bank as simulated
from tests.support import copy_project
from tests.support.processes import answers, free_port, running, wait_for

FEAST = str(Path(sys.executable).with_name("feast"))
ODD = 'debt: "net" / €.1@v2'
OWN_DEFINITIONS = """
from datetime import timedelta
from pathlib import Path

from definitions import firm, firm_id
from feast import FeatureService, FeatureView, Field, FileSource
from feast.types import Int64, String

source = FileSource(name="visits", path=str(Path("visits.parquet").absolute()), timestamp_field="at")
schema = [Field(name="firm_id", dtype=String), Field(name="visits", dtype=Int64)]
visits = FeatureView(name="visits", entities=[firm_id], schema=schema, source=source, ttl=timedelta(0))
review = FeatureService(name="review", features=[firm[["leverage"]], visits])
"""


def make_current(project, book, commit=True):
    feature_version = offline_of(project, book).feature_version
    publish(project, feature_version)
    if commit:
        Ledger(project).append(Entry("refresh", "spillover", State(feature_version.book, feature_version.id)))
    return str(project.root / "feature_repo")


def with_statements(values, column="leverage"):
    firms = typed(
        firm_id=["007", "007"], date=["2020-04-10", "2020-09-10"], sector=["farm", None], **{column: values}
    )
    schema = Schema(SCHEMA.tables | {"firms": Columns({column: "number", "sector": "category"})})
    return replace(with_tables(random_book(0, months=2), firms=firms), schema=schema)


def online(store, feature, *firms):
    found = store.get_online_features([f"firm:{feature}"], [{"firm_id": firm} for firm in firms])
    return found.to_dict()[feature]


def test_every_view_gives_what_the_champion_reads(bank, tmp_path, monkeypatch):
    copy = copy_project(bank, tmp_path / "o'brien [2024] é")
    monkeypatch.chdir(copy.root)
    store, lender = FeatureStore("feature_repo"), Lender(copy.root)
    views = store.list_feature_views()
    assert {view.name for view in views} == {"firm", "history", "network", "group", "neighbours"}
    assert all(view.description and all(field.description for field in view.features) for view in views)
    refs = [f"{view.name}:{field.name}" for view in views for field in view.features]
    firms = [
        *simulated.read(bank.root, "firms")["firm_id"].unique()[:40],
        "REG-TWICE",
        " AC-1",
        "RESTATED",
        "nobody",
    ]

    def check(found, days):
        rows = [simulated.asking(firm, day) for firm, day in zip(found["firm_id"], days, strict=True)]
        expected = lender.features(pd.DataFrame(rows))
        form = lender.table().columns
        of_the_form = [
            *form,
            *(f"group.{name}.{of}" for name in form for of in ("share", "default_rate", "events")),
        ]
        expected = expected.drop(columns=of_the_form, errors="ignore")
        assert expected.shape[1] > 100
        for name, values in expected.items():
            if values.dtype == object:
                assert found[name].tolist() == values.tolist(), name
            else:
                np.testing.assert_allclose(found[name].astype(float), values, rtol=1e-6, err_msg=name)

    days = ["2020-12-31", "2018-01-15", "2019-06-30", "2019-07-01"]
    asked = pd.DataFrame([(firm, day) for firm in firms for day in days], columns=["firm_id", "day"])
    asked["event_timestamp"] = pd.to_datetime(asked["day"]) + pd.Timedelta(hours=23)
    found = store.get_historical_features(asked, refs).to_df()
    assert found[["firm_id", "day"]].equals(asked[["firm_id", "day"]])
    check(found, found["day"])
    found = store.get_online_features(refs, {"firm_id": firms}).to_df()
    check(found, [date.today().isoformat()] * len(firms))
    assert found["leverage"].iloc[-2] == pytest.approx(0.3)


@pytest.mark.integration
def test_a_client_follows_the_ledger_and_a_copy_follows_its_own(tmp_path):
    project = empty_project(tmp_path / "project")
    store = FeatureStore(make_current(project, with_statements([5, 6], ODD)))
    assert online(store, ODD, "007", "7", "nobody") == [6, 6, None]
    assert online(store, "sector", "007") == [None]
    asked = pd.DataFrame({"firm_id": [7] * 3, "event_timestamp": ["2020-09-10", "2020-04-09", "2020-09-09"]})
    found = store.get_historical_features(
        asked, [f"firm:{ODD}", "firm:sector"], full_feature_names=True
    ).to_arrow()
    assert found[f"firm__{ODD}"].to_pylist() == [6, None, 5]
    assert found["firm__sector"].to_pylist() == [None, None, "farm"]
    copy = copy_project(project, tmp_path / "copy")

    make_current(project, with_statements([5, 7], ODD), commit=False)
    assert online(store, ODD, "007") == [6]
    make_current(project, with_statements([5, 7], ODD))
    assert online(store, ODD, "007") == [7]
    make_current(project, with_statements([5, 8]))
    with pytest.raises(InputError, match="refresh_registry"):
        online(store, ODD, "007")
    store.refresh_registry()
    assert online(store, "leverage", "007") == [8]
    shutil.rmtree(project.root)
    assert online(FeatureStore(str(copy.root / "feature_repo")), ODD, "007") == [6]


def test_a_book_without_firms_has_the_other_views(tmp_path):
    book = random_book(0, months=2)
    names = ("applications", "payments")
    book = Book(
        {name: book.tables[name] for name in names}, Schema({name: SCHEMA.of(name) for name in names})
    )
    store = FeatureStore(make_current(empty_project(tmp_path), book))
    assert {view.name for view in store.list_feature_views()} == {"history", "network", "neighbours"}
    found = store.get_online_features(["history:history.is_firm"], {"firm_id": ["F1", "nobody"]})
    assert found.to_dict()["history.is_firm"] == [1, 0]


def test_the_folder_is_private_and_mended_and_nobody_elses_is_overwritten(tmp_path, capsys):
    project, book = empty_project(tmp_path), with_statements([5, 6])
    folder = Path(make_current(project, book))
    sound = (settings := folder / "feature_store.yaml").read_text()
    folder.chmod(0o755)
    settings.write_text(sound[:200])
    make_current(project, book)
    assert settings.read_text() == sound and folder.stat().st_mode & 0o777 == 0o700
    settings.write_text(theirs := "project: ours\nregistry: data/registry.db\n")
    make_current(project, book)
    assert settings.read_text() == theirs and "of your own" in capsys.readouterr().err


@pytest.mark.integration
def test_publishing_does_not_import_feast():
    modules = "spillover.features.store.publishing, spillover.features.store.point_in_time"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'feast' not in sys.modules"], check=True
    )


def test_feasts_command_with_definitions_of_the_users_own(system_tier, tmp_path):
    folder = Path(make_current(empty_project(tmp_path), with_statements([5, 6])))

    def feast(*arguments):
        done = subprocess.run([FEAST, "--chdir", folder, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    visits = {"firm_id": ["007"], "at": pd.to_datetime(["2020-05-01"], utc=True), "visits": [3]}
    pd.DataFrame(visits).to_parquet(folder / "visits.parquet")
    (folder / "review.py").write_text(OWN_DEFINITIONS)
    assert "Deleted" not in feast("apply")
    feast("materialize", "2020-01-01T00:00:00", "2021-01-01T00:00:00")
    assert {"firm", "network", "visits"} <= set(feast("feature-views", "list").split())
    store = FeatureStore(str(folder))
    review = store.get_feature_service("review")
    found = store.get_online_features(review, [{"firm_id": "007"}]).to_dict()
    assert found == {"firm_id": ["007"], "leverage": [6], "visits": [3]}
    asked = pd.DataFrame({"firm_id": ["007"], "event_timestamp": pd.to_datetime(["2020-06-01"])})
    assert store.get_historical_features(asked, review).to_df()[["leverage", "visits"]].values.tolist() == [
        [5, 3]
    ]

    url = f"http://127.0.0.1:{(port := free_port())}"
    with running(
        [FEAST, "--chdir", folder, "ui", "--host", "127.0.0.1", "--port", port], tmp_path / "ui.log"
    ) as ui:
        wait_for(lambda: answers(f"{url}/health"), ui)
        assert (
            "leverage"
            in httpx.get(f"{url}/api/v1/feature_views/firm?project=spillover", trust_env=False).text
        )
