import json
import re
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover import InputError, Lender
from spillover.cli.main import app
from spillover.core.ledger import Entry, Ledger
from spillover.core.project import Project
from spillover.flows import monthly, rating
from spillover.flows.steps import audit, cleaning, promoting, repairing
from spillover.models.registry.versions import Registry
from spillover.monitoring import watchlist_alerts
from spillover.serving.ratings import exports
from spillover.serving.ratings.reproducing import differences, reproduce
from spillover.serving.ratings.stored import Ratings
from tests.support import copy_project
from tests.support.bank import AS_OF, read
from tests.support.scoring import client_of, in_process
from tests.support.webhook import webhook

FEBRUARY, MARCH = date(2021, 2, 1), date(2021, 3, 1)
# Only the watchlist gets reasons, as in a large book.
SETTINGS = "\n[portfolio]\nlgd = 0.5\nreasons_up_to = 100\n"


def configured(project, text):
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write(text)
    return Project.open(project.root)


@pytest.fixture(scope="session")
def rated(bank, shared_project):
    """The bank with a portfolio champion, rated in January and February 2021."""

    def build(folder):
        project = configured(copy_project(bank, folder), SETTINGS)
        monthly.retrain(project, AS_OF, ["xgboost-graph"], portfolio=True)
        for day in (AS_OF, FEBRUARY):
            rating.rate(project, day)

    return shared_project("rated", build)


@pytest.fixture
def copy(rated, tmp_path):
    return copy_project(rated, tmp_path / "project")


def test_a_month_agrees_with_the_files_the_month_before_and_the_application_model(rated):
    lender = Lender(rated.root)
    january, table = (lender.ratings(month).set_index("firm_id") for month in ("2021-01", None))
    assert table.index.is_unique and january["previous_pd"].isna().all()
    np.testing.assert_array_equal(table["previous_pd"], january["pd"].reindex(table.index))
    np.testing.assert_allclose(table["expected_loss"], table["pd"] * table["exposure"] / 2)

    known = read(rated.root, "defaults").query("date < '2021-02-01'").groupby(["firm_id", "default_date"])
    cured = known["cure_date"].first().fillna("9999") < "2021-02-01"
    failed = table.index.isin(cured.index[~cured].get_level_values(0))
    assert failed.sum() > 20 and ((table["pd"] == 1) == failed).all()
    assert set(table["grade"][failed]) == {"default"} and not table["watch"][failed].any()
    assert table["reason_1"][table["watch"]].notna().mean() > 0.9
    assert table["reason_1"][~table["watch"] & ~failed].isna().all()

    # The features in service, which `score` reads, end with 2020.
    some = table[table["origination_date"] < "2021"].iloc[::10]
    loans = lender.table().set_index("application_id").loc[list(some["origination_id"])]
    np.testing.assert_allclose(some["origination_pd"], lender.score(loans, reasons=False)["pd"], 1e-5)
    assert table.loc["TWICE", "origination_id"] == "third"


def test_no_later_row_changes_a_rating_and_an_earlier_month_has_trainings_pds(copy):
    ratings, day = Ratings(copy), "2021-02-01"
    february = ratings.read(ratings.get())
    for name in ("applications", "firms", "payments", "links", "events", "defaults", "aliases"):
        rows = read(copy.root, name)
        for column in {"end_date", "cure_date"} & set(rows):
            rows[column] = rows[column].where(rows[column] < day)
        rows[rows["date"] < day].to_csv(copy.root / f"{name}.csv", index=False)
    # With no last book to compare with, the shorter files pass the checks.
    Ledger(copy).append(Entry("forget", "a test", replace(Ledger(copy).state(), book=None)))
    # Without a day, it is the last month that the files cover.
    assert rating.rate(copy, by="approver-1", reason="to test")["status"] == "replaced"
    assert ratings.get().book != ratings.ever_stored()[1].book
    pd.testing.assert_frame_equal(ratings.read(ratings.get()), february)
    assert audit.trail(copy)[-1]["by"] == "approver-1" and "to test" in audit.trail(copy)[-1]["what"]
    with pytest.raises(InputError, match="use --as-of 2021-02-01"):
        rating.rate(copy, MARCH)

    registry = Registry(copy, portfolio=True)
    trained = pd.read_parquet(registry.evidence_file(registry.get(), "predictions.parquet"))
    last = trained["date"].max()
    trained, earlier = (
        trained[trained["date"] == last].set_index("firm_id")["xgboost-graph"],
        rating.rate(copy, last.date()),
    )
    table = ratings.read(ratings.get(earlier["month"])).set_index("firm_id")
    assert len(trained) > 100
    np.testing.assert_allclose(table["pd"][trained.index], trained, 1e-5)
    assert ratings.get().month == "2021-02" and table["previous_pd"].isna().all()
    assert "Do not back-test" in earlier["warnings"][0] and "2021-01 was stored" in earlier["warnings"][1]


def test_a_stored_month_outlasts_new_settings_a_failed_run_a_clean_up_and_damage(copy, monkeypatch):
    path = copy.root / "spillover.toml"
    path.write_text(path.read_text().replace("lgd = 0.5", "lgd = 0.9"))
    project, entries = Project.open(copy.root), Ledger(copy).entries()
    ratings = Ratings(project)
    stored = ratings.read(ratings.get())
    again = rating.rate(project, FEBRUARY)
    assert again["status"] == "kept" and set(again["differences"]) == {"lgd", "expected_loss"}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Ledger, "append", lambda *_, **__: 1 / 0)
        rating.rate(project, MARCH)
    assert Ledger(project).entries() == entries and len(list(ratings.folder.glob("*.parquet"))) == 3

    cleaning.clean(project)
    assert len(list(ratings.folder.glob("*.parquet"))) == 2
    assert reproduce(project, ratings.get())["matches"]
    ratings.path(ratings.get()).write_bytes(b"damaged")
    with pytest.raises(InputError, match="spillover repair"):
        ratings.read(ratings.get())
    assert repairing.repair(project) == {"repaired": ["the ratings of 2021-02"], "damaged": []}
    assert differences(ratings.read(ratings.get()), stored) == {}


def test_a_move_adds_up_and_names_the_customer_that_failed(copy):
    lender = Lender(copy.root)
    table = lender.ratings().dropna(subset="previous_pd")
    new = table[(table["watch_since"] == "2021-02") & table["entered_by"].str.contains("customer_default")]
    supplier = new.nlargest(1, "expected_loss_rise").iloc[0]
    failed = table[(table["pd"] == 1) & (table["previous_pd"] < 1)].iloc[0]

    def explained(firm, *months):
        found = lender.explain(firm, *months)
        effects = [found["model_effect"], found["default_effect"], *(of["effect"] for of in found["factors"])]
        assert sum(effects) == pytest.approx(found["to"]["pd"] - found["from"]["pd"], abs=1e-12)
        assert all(of["old"] != of["new"] for of in found["factors"])
        return json.loads(json.dumps(found, allow_nan=False))

    found = explained(supplier["firm_id"], "2021-01", "2021-02")
    assert found["model_effect"] == found["default_effect"] == 0
    assert found["change"] == supplier["pd"] - supplier["previous_pd"]
    customer = next(of for of in found["counterparties"] if of["default_date"] and of["role"] == "customer")
    assert customer["party"] in supplier["watch_note"] and customer["log_odds"] > 0
    assert explained(failed["firm_id"])["default_effect"] > 0
    assert explained("REG-TWICE")["firm_id"] == "TWICE"
    for arguments, words in [
        (["nobody"], "No borrower"),
        (["TWICE", "2021-02", "2021-01"], "must be a month before"),
    ]:
        with pytest.raises(InputError, match=words):
            lender.explain(*arguments)

    monthly.retrain(copy, AS_OF, ["logistic"], portfolio=True)
    promoting.promote(copy, "P2", "approver-1", "to test")
    rating.rate(copy, FEBRUARY, by="approver-1", reason="a new model")
    assert explained(supplier["firm_id"])["model_effect"] != 0
    # A grade falls only if the new version itself would have given a better one before.
    after_the_change = lender.ratings()["watch_rules"]
    for day in (AS_OF, FEBRUARY):
        rating.rate(copy, day, by="approver-1", reason="the new model throughout")
    pd.testing.assert_series_equal(after_the_change, lender.ratings()["watch_rules"])


def test_the_watchlist_is_ranked_split_and_posted_without_names_unless_asked(copy, tmp_path, monkeypatch):
    listed = Lender(copy.root).watchlist(by="owner_sex")
    assert listed["expected_loss_rise"].is_monotonic_decreasing and listed["owner_sex"].nunique() > 1
    app(
        ["watchlist", "--by", "sector", "--out", str(tmp_path / "lists"), "--project", str(copy.root)],
        standalone_mode=False,
    )
    files = [pd.read_csv(path) for path in (tmp_path / "lists").iterdir()]
    assert sorted(pd.concat(files)["firm_id"]) == sorted(listed["firm_id"]) and len(files) > 1
    exports.export(copy, listed.assign(firm_id="=1+1"), tmp_path / "list.csv")
    assert set(pd.read_csv(tmp_path / "list.csv")["firm_id"]) == {"'=1+1"}
    with pytest.raises(InputError, match="would be read as the book's firms"):
        exports.export(copy, listed, copy.root / "firms.csv")
    with pytest.raises(InputError, match="Did you mean `sector`"):
        Lender(copy.root).watchlist(by="sectr")

    with webhook() as server:
        monkeypatch.setenv("SPILLOVER_WEBHOOK", server.url)
        server.status = 500
        assert rating.rate(copy, FEBRUARY)["webhook"] == "failed"
        server.status, project = 200, configured(copy, "[watchlist]\nsend_firms = 2\n")
        assert [watchlist_alerts.notify(project, server.url, Ratings(project).get()) for _ in "12"] == [
            "sent",
            "already_sent",
        ]
    plain, named = server.bodies
    assert plain["watchlist"] == len(listed) and "F000" not in json.dumps(plain)
    entered = listed["firm_id"][listed["watch_since"] == "2021-02"]
    assert set(re.findall(r"F\d{7}", json.dumps(named))) == set(entered[:2])


def test_the_route_gives_the_latest_rating_by_id_or_alias_to_a_caller_with_the_token(copy):
    table = Lender(copy.root).ratings().set_index("firm_id")
    firm = table.index[table["entered_by"].str.contains("customer_default").fillna(False)][0]
    with in_process(copy) as client:
        found = client.get("/rating", params={"firm_id": firm})
        assert (found.json()["pd"], found.json()["month"]) == (table["pd"][firm], "2021-02")
        assert found.json()["watch"] and "customer_default" not in found.text
        assert set(re.findall(r"F\d{7}", found.text)) == {firm}
        assert client.get("/rating?firm_id=REG-TWICE").json()["firm_id"] == "TWICE"
        queries = ("?firm_id=nobody", "", "?firm_id=a&firm_id=b", "?firm=a")
        assert [client.get(f"/rating{query}").status_code for query in queries] == [404, 422, 422, 422]
        assert client_of(client.runtime).get("/rating", params={"firm_id": firm}).status_code == 401


def test_a_stored_month_gives_curves_and_a_firm_in_default_has_1_throughout(copy, tmp_path):
    lender, where = Lender(copy.root), ["--project", str(copy.root), "--out", str(tmp_path / "out.csv")]
    app(["rate", "--as-of", str(FEBRUARY), "--horizons", "6,12,24", *where], standalone_mode=False)
    table = pd.read_csv(tmp_path / "out.csv").set_index("firm_id")
    failed, curves = table["grade"] == "default", table[["pd_6m", "pd_12m", "pd_24m"]]
    assert (curves[failed] == 1).all(axis=None) and (curves["pd_12m"] == table["pd"]).all()
    assert (curves["pd_6m"] < curves["pd_24m"])[~failed].all()
    app(["export-curves", "--months", "24", *where], standalone_mode=False)
    for rows in (pd.read_csv(tmp_path / "out.csv"), lender.curves(months=24)):
        by_month = rows.pivot(index="firm_id", columns="month", values="cumulative_pd")
        np.testing.assert_allclose(by_month.loc[table.index, [6, 12, 24]], curves)
    with in_process(copy) as client:
        firm = table.index[~failed][0]
        near, far, faulty = (
            client.get("/rating", params={"firm_id": firm, "horizons": asked}).json()
            for asked in ("6,24", 60, "x")
        )
    assert near["pd_24m"] == pytest.approx(curves["pd_24m"][firm]) and not near["warnings"]
    assert far["warnings"][0]["code"] == "beyond_data" and faulty["code"] == "invalid_horizons"
    with pytest.raises(InputError, match="no month 72"):
        lender.rate(MARCH, horizons=[72])
    assert Ratings(copy).get().month == "2021-02"
