import shutil
from datetime import date

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spillover.core.checksums import sealed
from spillover.core.files import write_json
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.data.storage.tables import StoredTable
from spillover.features.days import day_name, first_day
from spillover.features.store.feature_version import MANIFEST, FeatureVersion
from spillover.flows import monthly
from spillover.models.registry.versions import Registry
from spillover.serving.files import score_file
from tests.support import LENDER, copy_project
from tests.support.scoring import ONLINE_DAY, applications, as_json, in_process, post, scored

BEFORE_THE_BOOK, PAST_THE_BOOK = "2017-03-09", "2031-05-20"


def predictions(project):
    registry = Registry(project)
    version = registry.get()
    table = pd.read_parquet(registry.evidence(version) / "predictions.parquet")
    return table.set_index("application_id")[version.model]


def pds(answer):
    return [score["pd"] for score in answer["scores"]]


@pytest.fixture(scope="module", params=["trained", "bank"])
def either(request, tmp_path_factory, integration_tier):
    """A copy of the tidy project or of the bank's, and a client of its endpoint."""
    project = copy_project(
        request.getfixturevalue(request.param), tmp_path_factory.mktemp("either") / "project"
    )
    with in_process(project) as client:
        yield project, client


@pytest.fixture(scope="module")
def mixed(either, tmp_path_factory):
    """Rows of every kind of month, with what `score` gives them."""
    project, client = either
    online = day_name(first_day(client.runtime.live.champion.scorer.feature_version.month))
    rows = applications(project).sample(160, random_state=0).reset_index(drop=True)
    for at, day in enumerate([online, BEFORE_THE_BOOK, PAST_THE_BOOK]):
        rows.loc[at::5, "date"] = day
    return client, as_json(rows), scored(project, rows, tmp_path_factory.mktemp("mixed"))


def test_a_file_and_a_request_give_the_pds_of_training(either, tmp_path):
    project, client = either
    expected = predictions(project)
    rows = applications(project).sample(frac=1, random_state=0)
    found = scored(project, rows, tmp_path, reasons=False).set_index("application_id")["pd"]
    assert (found[expected.index] - expected).abs().max() < 1e-5
    rows = rows[rows["application_id"].isin(expected.index)].head(100)
    assert pds(post(client, as_json(rows))) == pytest.approx(list(expected[rows["application_id"]]), abs=1e-5)


@settings(max_examples=15)
@given(chosen=st.lists(st.integers(0, 159), min_size=1, max_size=8))
def test_a_request_gets_what_a_file_gets_whatever_comes_with_it(mixed, chosen):
    client, rows, expected = mixed
    scores = post(client, [rows[at] for at in chosen])["scores"]
    for score, (_, row) in zip(scores, expected.iloc[chosen].iterrows(), strict=True):
        assert score["pd"] == pytest.approx(row["pd"], abs=1e-5)
        assert (score["application_id"], score["grade"]) == (row["application_id"], row["grade"])
        assert [r["text"] for r in score["reasons"]] == [text for text in row.filter(like="reason_") if text]
        assert ";".join(warning["code"] for warning in score["warnings"]) == row["warnings"]


def test_the_online_month_is_read_from_feast_alone(project, new, tmp_path):
    expected = scored(project, pd.DataFrame(new), tmp_path)["pd"]
    with in_process(project) as client:
        folder = client.runtime.live.champion.scorer.feature_version.folder
        for kind in ("snapshots", "firms", "applications"):
            shutil.rmtree(folder / kind)
        assert pds(post(client, new)) == pytest.approx(list(expected), abs=1e-5)


def test_an_earlier_month_without_a_stored_snapshot_is_rebuilt_from_the_book(project, tmp_path):
    rows = applications(project)
    rows = rows[rows["date"].str.startswith("2020-03")].head(30)
    expected = list(scored(project, rows, tmp_path)["pd"])
    feature_version = FeatureVersion.open(project, Ledger(project).state().generation)
    (feature_version.folder / "snapshots" / "2020-03.parquet").unlink()
    del feature_version.files["snapshots"]["2020-03"]
    with sealed(feature_version.folder / MANIFEST) as manifest:
        write_json(manifest, feature_version.manifest())
    with in_process(project) as client:
        answer = post(client, as_json(rows))
        assert pds(post(client, as_json(rows.assign(date=ONLINE_DAY)))) != pytest.approx(expected, abs=1e-3)
    assert {score["snapshot_date"] for score in answer["scores"]} == {"2020-03-01"}
    assert pds(answer) == pytest.approx(expected, abs=1e-5)
    assert list(scored(project, rows, tmp_path)["pd"]) == pytest.approx(expected, abs=1e-5)


def test_a_figure_on_the_form_overrides_the_stored_one_and_a_null_does_not(client, new):
    stored, null, given = pds(post(client, [new[0], new[0] | {"leverage": None}, new[0] | {"leverage": 3.0}]))
    assert null == pytest.approx(stored, abs=1e-6)
    explained = post(client, [new[0] | {"leverage": 3.0}], "/explain")["scores"][0]
    assert {a["feature"]: a["value"] for a in explained["attributions"]}["leverage"] == 3.0
    assert explained["pd"] == pytest.approx(given, abs=1e-6)


def test_outcome_and_protected_columns_change_nothing(client, new):
    other = new[0] | {"owner_sex": "other", "default_date": LENDER.last_day.isoformat(), "default": 1}
    plain, changed = pds(post(client, [new[0], other]))
    assert changed == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "model"),
    [("german", "logistic"), ("taiwan", "logistic"), ("sba", "xgboost-graph"), ("smesd", "blend")],
)
def test_a_real_book_is_served_under_its_own_headers(real_books, tmp_path, name, model):
    shutil.copytree(real_books / name, tmp_path / name, copy_function=shutil.copyfile)
    (tmp_path / name).chmod(0o700)
    project = Project.open(tmp_path / name)
    monthly.retrain(project, date(2026, 1, 1), [model])
    expected, table = predictions(project), project.settings.tables.applications
    score_file(project, project.root / table.path, tmp_path / "out.csv", reasons=False)
    found = pd.read_csv(tmp_path / "out.csv", dtype={"application_id": str})
    assert (found.set_index("application_id")["pd"][expected.index] - expected).abs().max() < 1e-5
    rows = pd.read_csv(project.root / table.path, header=(table.header_row or 1) - 1).tail(25)
    with in_process(project) as client:
        answer = post(client, as_json(rows))
        assert post(client, as_json(rows.tail(1)), "/explain")["scores"][0]["attributions"]
    assert pds(answer) == pytest.approx(list(found["pd"].tail(25)), abs=1e-5)
    assert any(score["reasons"] for score in answer["scores"])
    assert not any(w["code"] == "unknown_firm" for score in answer["scores"] for w in score["warnings"])


def test_a_request_with_an_old_date_neither_loads_nor_keeps_the_book(trained, monkeypatch):
    read, months_read = StoredTable.arrow, {}

    def noted(table, columns=None, months=None):
        months_read.setdefault(table.name, set()).update(table.months if months is None else months)
        return read(table, columns, months)

    monkeypatch.setattr(StoredTable, "arrow", noted)
    row = as_json(applications(trained).tail(1))[0]
    with in_process(trained) as client:
        (score,) = post(client, [row | {"date": "2012-05-06"}], "/explain")["scores"]
        assert "unknown_firm" in [warning["code"] for warning in score["warnings"]]
        assert months_read and not any(months_read.values())
        post(client, [row | {"date": "2019-05-06"}], "/explain")
        # That month has applications, and so a stored snapshot.
        assert not any(months_read.values())
