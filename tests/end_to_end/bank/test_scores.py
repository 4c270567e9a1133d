"""Each way in which a bank's files differ from a tidy book's, from the files to the answer."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import spillover
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.features.store.offline import OfflineStore
from spillover.flows import monthly
from spillover.flows.steps import refreshing
from spillover.models.registry.versions import Registry
from spillover.monitoring.pages.stress import publish
from spillover.monitoring.stress import run_stress
from spillover.serving import files
from spillover.serving.scorer import Scorer
from tests.support import copy_project
from tests.support.bank import AS_OF, LENDER, asking, owner, read
from tests.support.scoring import as_json, post, scored

STATIC = "may flatter the model"


@pytest.fixture(scope="module")
def used(bank):
    return spillover.Lender(bank.root).predictions().set_index("application_id")


def features(project, *rows):
    return spillover.Lender(project.root).features(pd.DataFrame(rows))


def codes(score):
    return [warning["code"] for warning in score["warnings"]]


def test_a_declined_application_is_scored_and_has_no_outcome(bank, used, tmp_path):
    rows = read(bank.root, "applications")
    assert set(rows.set_index("application_id").loc[used.index, "status"]) == {"drawn"}
    assert 0 < scored(bank, rows[rows["application_id"] == "declined"], tmp_path)["pd"].item() < 1
    assert "status" not in features(bank, asking("REFUSED"))


def test_a_retrain_stops_to_ask_about_decisions_and_about_year_ends(bank, tmp_path):
    firms = read(bank.root, "firms").query("period_end.str.endswith('11-30')")
    firms = firms.drop_duplicates(["firm_id", "period_end"]).drop(columns="date")
    firms.rename(columns={"period_end": "date"}).to_csv(tmp_path / "firms.csv", index=False)
    paths = {name: bank.root / f"{name}.csv" for name in ("applications", "defaults")} | {
        "firms": "firms.csv"
    }
    text = "".join(f"[tables.{name}]\npath = '{path}'\n" for name, path in paths.items())
    (tmp_path / "spillover.toml").write_text(text)
    with pytest.raises(InputError) as asked:
        monthly.retrain(Project.open(tmp_path), AS_OF, ["logistic"])
    assert "booked = " in str(asked.value) and "lag_days" in str(asked.value)


def test_a_firms_default_labels_its_clean_loan_and_loans_made_during_it_are_left_out(used):
    found = used["default"].reindex(["clean", "unaware", "aware", "cured"])
    np.testing.assert_array_equal(found, [1, np.nan, np.nan, 0])


def test_a_firm_has_a_pd_of_one_from_the_news_of_its_default_until_its_cure(bank, client, tmp_path):
    rows = [asking("OVERDRAWN", day) for day in ("2019-02-19", "2019-02-20", "2019-07-31", "2019-08-01")]
    rows.append(asking("AC-4", product="unheard of"))
    for path in ("/score", "/explain"):
        scores = post(client, rows, path)["scores"]
        assert [score["pd"] == 1 for score in scores] == [False, True, True, False, True]
        for score in scores[1:3] + scores[4:]:
            assert (score["grade"], codes(score)) == ("default", ["in_default"])
            assert [reason["text"] for reason in score["reasons"]] == ["The firm is in default"]
    for reasons in (False, True):
        written = scored(bank, pd.DataFrame(rows), tmp_path, reasons=reasons)
        assert list(written["pd"]) == pytest.approx([score["pd"] for score in scores], abs=1e-5)
    assert list(written.loc[1, "grade":"warnings"]) == [
        "default",
        1,
        "The firm is in default",
        "",
        "",
        "",
        "in_default",
    ]


def test_a_customer_that_never_borrowed_shows_its_default_from_the_month_after_the_news(bank):
    found = features(bank, asking("SUPPLIER", "2019-04-30"), asking("SUPPLIER", "2019-05-01"))
    assert list(found["network.defaults.payer"]) == [0, 1]


def test_a_restatement_replaces_only_its_own_period_and_age_counts_from_the_periods_end(bank, client):
    days = ["2019-04-30", "2019-05-01", "2019-06-01", "2019-07-01"]
    found = features(bank, *(asking("RESTATED", day) for day in days))
    assert list(found["leverage"]) == pytest.approx([0.1, 0.2, 0.2, 0.3])
    assert list(found["history.statement_age"]) == [485, 121, 152, 182]
    # 550 and 551 days after the end of 2018, and only a year after the figures arrived.
    fresh, stale = post(client, [asking("RESTATED", day) for day in ("2020-07-03", "2020-07-04")])["scores"]
    assert set(codes(stale)) - set(codes(fresh)) == {"stale_statement"}


def test_accounts_count_as_their_firm_and_sweeps_as_nothing(bank, client):
    rows = [asking(firm, "2019-03-12") for firm in ("SUPPLIER", "AC-2")]
    found = features(bank, *rows)
    trade = found[["network.degree.payer", "network.volume.payer", "network.degree.payee"]]
    assert trade.to_numpy().tolist() == [[1, 300, 0]] * 2
    by_id, by_account = post(client, [asking("SUPPLIER"), asking("AC-2")])["scores"]
    assert by_account["pd"] == pytest.approx(by_id["pd"], abs=1e-6) and codes(by_account) == codes(by_id)
    assert "through the aliases" in (bank.reports / "data-quality.html").read_text()


def test_trade_is_unknown_until_the_feed_has_begun(bank, client):
    rows = [asking("OLDCO", day) for day in ("2018-07-31", "2018-08-01")]
    np.testing.assert_array_equal(features(bank, *rows)["network.degree.payer"], [np.nan, 0])
    assert ["before_payments" in codes(score) for score in post(client, rows)["scores"]] == [True, False]


def test_a_declared_owner_who_failed_raises_the_pd_with_that_reason(bank, client):
    figures = as_json(pd.read_csv(bank.root / "firms.csv").drop(columns=["firm_id", "date"]).head(1))[0]

    def declaring(person, path="/score"):
        return post(client, [asking("FRESH", links=[owner(person, "FRESH")], **figures)], path)["scores"][0]

    def about_links(score):
        return [reason["text"] for reason in score["reasons"] if reason["feature"] == "links"]

    # The first two own firms that are alike but for the default.
    failed, sound, stranger = map(declaring, ("MS-FAILED", "MS-SOUND", "MS-NOBODY"))
    assert failed["pd"] > 1.1 * sound["pd"]
    assert about_links(failed) == [
        "Our assessment of the ownership and other links declared on the application"
    ]
    assert not about_links(stranger)
    assert "FAILED" not in str(failed) and "default" not in str(failed)
    alone = post(client, [asking("FRESH", **figures)])["scores"][0]
    assert failed["pd"] >= alone["pd"] == stranger["pd"] and "unknown_party" in codes(stranger)
    assert (codes(failed), codes(alone)) == (["unknown_firm"], ["unknown_firm", "no_links"])
    around = declaring("MS-FAILED", "/explain")["neighbours"]
    assert {found["neighbour"]: found["effect"] for found in around}["FAILED"] > 0


def test_a_declared_owner_counts_alike_in_training_in_a_file_and_in_a_request(bank, used, client, tmp_path):
    form = asking("NEWCO", "2019-03-12")
    rows = [form | {"application_id": "new"}, form | {"application_id": "another"}]
    assert list(features(bank, *rows)["network.defaults.co_owned"]) == [1, 0]
    trained, links = used.loc["new", "xgboost-graph"], {"links": [owner("MR-OLD", "NEWCO")]}
    stored, without, sent, both = (
        score["pd"] for score in post(client, [*rows, *(row | links for row in rows[::-1])])["scores"]
    )
    assert [stored, sent, both] == pytest.approx([trained] * 3, abs=1e-5) and without < trained
    assert list(scored(bank, pd.DataFrame(rows), tmp_path)["pd"]) == pytest.approx(
        [stored, without], abs=1e-5
    )


@pytest.mark.system
def test_an_undated_register_is_used_only_when_asked_for_and_every_report_says_so(bank, tmp_path):
    project = copy_project(bank, tmp_path / "project")
    links = read(bank.root, "links").query("application_id.isna() and end_date.isna()")
    links.drop(columns="date").to_csv(project.root / "links.csv", index=False)
    latest = read(bank.root, "firms").drop_duplicates("firm_id", keep="last")
    latest.drop(columns="date").to_csv(project.root / "firms.csv", index=False)
    path, lender = project.root / "spillover.toml", spillover.Lender(project.root)
    with pytest.raises(InputError, match="static"):
        lender.retrain(AS_OF, ["logistic"])

    for name in ("links", "firms"):
        path.write_text(path.read_text().replace(f'"{name}.csv"', f'"{name}.csv"\nstatic = true'))
    result = lender.retrain(AS_OF, ["logistic"])
    # The champion reads the age of statements, which these have lost.
    assert (result["static_tables"], result["gate"]["status"]) == (["firms", "links"], "not_comparable")
    lender.promote("2", "approver-1", "the history is gone")
    rows = pd.DataFrame([asking("OLDCO", "2018-01-01"), asking("RESTATED"), asking("SUPPLIER")])
    found = lender.features(rows)
    assert found["network.degree.link_in:owner"][0] == 1 and "history.statement_age" not in found
    assert list(lender.score(rows)["warnings"][1:]) == [
        "no_links;unusual_blank",
        "no_statement;unusual_blank",
    ]

    project = Project.open(project.root)
    pages = [result["report"], project.reports / "data-quality.html", lender.monitor(AS_OF)["report"]]
    pages.append(publish(project, run_stress(project, ["DEPOSITOR"], []), "a default")["report"])
    lender.compare(AS_OF, ["logistic"], ["baselines"])
    pages += [project.reports / name for name in ("compare.html", "index.html", "drift-2020-12.html")]
    assert [page for page in pages if STATIC not in Path(page).read_text()] == []
    assert STATIC not in (bank.reports / "validation-1.html").read_text()


@settings(max_examples=1)
@given(day=st.dates(LENDER.first_day(8).item(), LENDER.first_day(20).item()))
@example(day=date(2019, 3, 12))
def test_no_later_row_or_outcome_changes_an_earlier_pd(bank, tmp_path_factory, day):
    folder = tmp_path_factory.mktemp("then")
    (folder / "spillover.toml").write_text((bank.root / "spillover.toml").read_text())
    for name in bank.settings.tables.given:
        rows = read(bank.root, name).query(f"date <= '{day}'")
        ended = {end: rows[end].where(rows[end].fillna("") <= str(day)) for end in {"end_date"} & set(rows)}
        rows.assign(**ended).to_csv(folder / f"{name}.csv", index=False)
    then, as_of, registry = Project.open(folder), day + timedelta(days=1), Registry(bank)
    feature_version = refreshing.build_features(then, refreshing.accept_book(then, as_of), as_of)
    scorer = Scorer(
        then, "1", registry.load(registry.get()), feature_version, OfflineStore(then, feature_version)
    )
    at_the_time, with_hindsight = (
        next(files.scored(one, folder / "applications.csv", reasons=False))["pd"].to_numpy()
        for one in (scorer, files.file_scorer(bank))
    )
    assert (at_the_time == 1).any()
    np.testing.assert_allclose(at_the_time, with_hindsight, atol=1e-6)
