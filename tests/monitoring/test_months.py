"""A lender with no downturn, trained once and then watched for a year and a half."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evidently.ui.workspace import Workspace
from sklearn.metrics import roc_auc_score

from spillover.core.project import Project
from spillover.data import versions
from spillover.flows import monthly
from spillover.flows.steps import refreshing
from spillover.models.registry.versions import Registry
from spillover.monitoring import months
from spillover.monitoring.context import MonthContext
from spillover.monitoring.drift import workspace
from spillover.monitoring.drift.causes import add_causes
from spillover.monitoring.drift.inputs import check_columns, check_scores
from spillover.monitoring.drift.network import check_network
from spillover.monitoring.drift.requests import check_requests
from spillover.monitoring.drift.rows import comparisons
from spillover.monitoring.drift.sharing import design_effects
from spillover.monitoring.drift.watched import watched
from spillover.monitoring.outcomes.backtests import check_cohorts
from spillover.monitoring.outcomes.early import check_early_defaults
from spillover.monitoring.outcomes.estimate import estimates
from spillover.monitoring.outcomes.vintages import vintages
from spillover.monitoring.pages.month import write_month_page
from spillover.monitoring.reference import Reference
from spillover.serving.decision_log.decisions import Decision, DecisionLog, Exchange, log_path
from spillover.simulation import Scenario, write_project
from tests.support.books import store_book
from tests.support.browser import open_page

LENDER = Scenario(firms=3000, months=46, seed=3, downturn_month=None)
TRAINED = 28


@pytest.fixture(scope="module")
def context_of(tmp_path_factory, integration_tier):
    """Gives the view as of a month's start, with some of the book's tables replaced."""
    folder = tmp_path_factory.mktemp("quiet")
    write_project(LENDER, folder, parquet=True)
    project = Project.open(folder)
    monthly.retrain(project, LENDER.first_day(TRAINED).item(), ["xgboost-graph"])
    end, registry = LENDER.first_day(LENDER.months).item(), Registry(project)
    book = refreshing.accept_book(project, end)
    feature_version, version = refreshing.build_features(project, book, end), registry.get()
    champion = version.version, registry.load(version), Reference.load(registry.evidence(version))

    rows = book.load()

    def make(month=LENDER.months, **tables):
        as_of, changed = LENDER.first_day(month).item(), book
        if tables:
            changed = versions.open_book(
                project, store_book(project, replace(rows, tables=rows.tables | tables))
            )
        return MonthContext(
            project, changed, feature_version, *champion, months.choose_month(book, as_of, True), as_of
        )

    return make


def raised(check):
    return {(alert.kind, alert.column) for alert in check.alerts if alert.level == "alert"}


def compared(context):
    return comparisons(context, Registry(context.project).get())


def test_a_longer_history_raises_no_alert(context_of):
    found = [months.measure(context_of(month)) for month in range(TRAINED + 2, LENDER.months + 1, 2)]
    assert [month["alerts"] for month in found] == [[]] * len(found)
    assert not any(month["lacking"] for month in found)


def test_applicants_with_the_same_neighbours_are_no_larger_a_sample(context_of):
    context, name = context_of(), "neighbours.payer.leverage"
    row = np.flatnonzero(~np.isnan(context.current.column(name)))[:1]
    assert design_effects(context.current.take(row))[name] == pytest.approx(1)
    assert design_effects(context.current.take(row.repeat(40)))[name] == pytest.approx(40)

    # A quarter of the month's applications come from one firm.
    rows = context.stored.tables["applications"].read()
    rows.loc[context.rows[::4], "firm_id"] = rows["firm_id"][context.rows[row[0]]]
    check = check_columns(context_of(applications=rows))
    means = [drift for drift in check.figures["columns"] if drift["column"].startswith("neighbours.payer")]
    assert max(drift["psi"] for drift in means) > 0.25
    assert {drift["status"] for drift in means} == {"ok"}


def test_a_shifted_and_a_thinned_column_are_caught_in_order_of_importance(context_of):
    rows = context_of().stored.tables["applications"].read()
    last = rows.index[context_of().rows]
    rows.loc[last, "overdraft_use"] += rows["overdraft_use"].std()
    rows.loc[last[::3], "amount"] = np.nan
    rows.loc[last[::4], "product"] = "factoring"
    context = context_of(applications=rows)
    check = check_columns(context)
    assert raised(check) == {
        ("feature_drift", "overdraft_use"),
        ("missing_values", "amount"),
        ("new_category", "product"),
    }
    order = [context.reference.importance.get(alert.column, 0) for alert in check.alerts]
    assert order == sorted(order, reverse=True)


def test_a_shift_among_large_firms_is_placed_there_and_its_effect_is_the_rise_in_the_mean_pd(context_of):
    def explained(context):
        month = {
            "checks": {"columns": check_columns(context).figures, "scores": check_scores(context).figures}
        }
        segments = add_causes(context, month, compared(context))
        return watched(month), segments

    context = context_of()
    before, _ = explained(context)
    rows, sales = context.stored.tables["applications"].read(), context.current.column("revenue")
    rows.loc[context.rows[sales > np.nanquantile(sales, 0.6)], "overdraft_use"] += 0.4
    after, segments = explained(context_of(applications=rows))

    rise = after["PD"]["mean"] - before["PD"]["mean"]
    moves = {name: after[name]["effect"] - before[name]["effect"] for name in after if name != "PD"}
    assert moves.pop("overdraft_use") == pytest.approx(rise, rel=0.4)
    assert max(map(abs, moves.values())) < rise / 4
    sizes = [row for row in segments if row["column"] == "overdraft_use" and row["by"].startswith("size")]
    assert [row["status"] for row in sizes[:2]] + [sizes[3]["status"]] == ["ok", "ok", "alert"]
    assert sizes[3]["mean"] - sizes[3]["reference_mean"] == pytest.approx(0.4, abs=0.08)


def test_the_references_rows_are_those_that_its_bins_were_frozen_from(context_of):
    context = context_of()
    scored, training = compared(context)
    for name in training.columns:
        bins = context.reference.columns[name]
        assert len(training.reference) == sum(bins.counts)
        assert bins.edges is None or bins.count(training.reference[name].to_numpy()).tolist() == bins.counts
    assert len(scored.reference) == sum(context.reference.scores.counts)


def test_applicants_that_the_network_does_not_know_are_caught(context_of):
    rows = context_of().stored.tables["applications"].read()
    strangers = rows.index[context_of().rows[::2]]
    rows.loc[strangers, "firm_id"] = "new " + rows["firm_id"][strangers]
    context = context_of(applications=rows)
    assert ("unlinked_firms", None) in raised(check_network(context))
    assert ("network_drift", "network.degree") in raised(check_columns(context))


def test_changes_in_payments_are_caught(context_of):
    payments = context_of().stored.tables["payments"].read()
    last = payments["date"] >= LENDER.first_day(LENDER.months - 1)
    rewired = payments.assign(payee_id=payments["payee_id"].mask(last, payments["payee_id"].shift(7)))
    halved = payments.assign(amount=payments["amount"].mask(last, payments["amount"] / 2))
    assert raised(check_network(context_of(payments=rewired))) == {("edge_churn", "payments")}
    assert raised(check_network(context_of(payments=halved))) == {("payment_volume", "payments")}
    assert raised(check_network(context_of(payments=payments[~last]))) == {("feed_stopped", "payments")}


def test_the_back_test_equals_a_count_by_hand_of_unseen_loans(context_of):
    context = context_of()
    figures, rows = check_cohorts(context).figures, context.book.applications
    registry = Registry(context.project)
    used = pd.read_parquet(registry.evidence(registry.get()) / "predictions.parquet")
    cohort = rows[rows["date"].dt.strftime("%Y-%m").between(figures["from"], figures["to"])]
    assert not cohort["application_id"].isin(used["application_id"][used["split"] != "test"]).any()
    cohort = cohort.drop_duplicates("firm_id")
    bad = cohort["default_date"] <= cohort["date"] + pd.DateOffset(months=12)
    assert (figures["portfolio"]["loans"], figures["portfolio"]["defaults"]) == (len(cohort), bad.sum())
    assert figures["ranking"]["auc"] == pytest.approx(
        roc_auc_score(bad, context.ranks(cohort.index.to_numpy()))
    )
    assert np.sum(figures["migration"]["counts"], axis=1).sum() == len(cohort)
    assert np.array(figures["migration"]["counts"])[:, -2].sum() == bad.sum()


def test_what_was_expected_of_a_month_stays_and_is_met_by_its_own_outcomes(context_of):
    early, late = context_of(31), context_of()
    then = estimates(early)[-1]
    (now,) = (row for row in estimates(late) if row["month"] == then["month"])
    rows = late.book.applications
    loans = rows[rows["date"].dt.strftime("%Y-%m") == then["month"]].drop_duplicates("firm_id")
    bad, pds = (
        loans["default_date"] <= loans["date"] + pd.DateOffset(months=12),
        late.pds(loans.index.to_numpy()),
    )
    assert (then["loans"], then["defaults"], now["defaults"]) == (len(loans), None, bad.sum())
    assert then["default_rate"]["expected"] == pytest.approx(pds.mean())
    for figure, seen in {"default_rate": bad.mean(), "auc": roc_auc_score(bad, pds)}.items():
        assert (then[figure]["observed"], now[figure]["observed"]) == (None, pytest.approx(seen))
        assert now[figure]["expected"] == pytest.approx(then[figure]["expected"])

    quarter = rows[rows["date"].dt.to_period("Q") == "2020Q2"]
    young, old = ({of["cohort"]: of["rates"] for of in vintages(at)}["2020 Q2"] for at in (early, late))
    assert old[12] == pytest.approx(
        (quarter["default_date"] <= quarter["date"] + pd.DateOffset(months=12)).mean()
    )
    assert len(young) == 3


def test_just_after_training_only_the_test_window_is_back_tested(context_of):
    context = context_of(TRAINED)
    figures, registry = check_cohorts(context).figures, Registry(context.project)
    used = pd.read_parquet(registry.evidence(registry.get()) / "predictions.parquet")
    tested = context.book.applications.merge(used[used["split"] == "test"], on="application_id")
    assert figures["portfolio"]["loans"] == figures["from_test_window"] == tested["firm_id"].nunique()
    assert figures["ranking"]["status"] == "insufficient_data" != figures["portfolio"]["status"]
    month = months.measure(context)
    assert month["checks"]["cohorts"]["status"] != "ok"
    assert "not their ranking" in month["checks"]["cohorts"]["lacking"]
    assert months.figures_of(month)["mature_defaults"] > 0
    assert check_cohorts(context_of(TRAINED - 8)).status == "insufficient_data"


def test_defaults_that_the_pds_do_not_foresee_are_caught_early_and_at_maturity(context_of):
    rows = context_of().stored.tables["applications"].read()
    struck = (rows["date"] >= LENDER.first_day(TRAINED - 10)) & (rows.index % 5 == 0)
    failed = rows["default_date"].mask(struck, rows["date"] + pd.Timedelta(days=45))
    context = context_of(applications=rows.assign(default_date=failed))
    assert raised(check_early_defaults(context)) == {("early_defaults", None)}
    assert raised(check_cohorts(context)) == {("calibration", None), ("auc_fall", None)}


def thinned(context_of, kept):
    """The last month, with only its first `kept` applications."""
    rows = context_of().stored.tables["applications"].read()
    return context_of(applications=rows.drop(context_of().rows[kept:]).reset_index(drop=True))


@pytest.mark.parametrize("kept", [0, 20])
def test_a_thin_month_is_never_green(context_of, tmp_path, kept):
    context = thinned(context_of, kept)
    month, evidently = months.measure(context), tmp_path / "drift.html"
    assert month["status"] != "ok"
    assert {month["checks"][name]["status"] for name in ("scores", "columns")} == {"insufficient_data"}
    workspace.publish(context.project, month, compared(context), evidently)
    assert f"The month has {kept} applications" in write_month_page(context.project, month).read_text()
    assert evidently.exists() == bool(kept)


@pytest.mark.system
def test_evidently_shows_a_thin_months_columns_and_no_verdict(context_of, tmp_path):
    context = thinned(context_of, 20)
    workspace.publish(context.project, months.measure(context), compared(context), tmp_path / "drift.html")
    with open_page(tmp_path / "drift.html") as page:
        page.get_by_text("overdraft_use").first.wait_for()
        assert "Dataset Drift" not in page.inner_text("body")


def test_a_full_disk_leaves_evidentlys_workspace_readable(context_of, tmp_path, monkeypatch):
    context = context_of()
    month, folder = months.measure(context), workspace.folder(context.project)
    workspace.publish(context.project, month, [], tmp_path / "drift.html")
    before = {path: path.read_bytes() for path in folder.rglob("*.json")}
    add_run = Workspace.add_run

    def cut_short(draft, *given):
        next(Path(draft.path).rglob(f"{add_run(draft, *given).id}.json")).write_text("{")
        raise OSError("No space left on device")

    monkeypatch.setattr(Workspace, "add_run", cut_short)
    with pytest.raises(OSError, match="No space"):
        workspace.publish(context.project, month, [], tmp_path / "drift.html")
    assert {path: path.read_bytes() for path in folder.rglob("*.json")} == before


def test_later_rows_and_outcomes_change_no_earlier_month(context_of):
    earlier = context_of(40)
    assert months.measure(earlier) == months.measure(
        context_of(40, **earlier.stored.load().before(earlier.as_of).tables)
    )


@contextmanager
def differing_requests(context):
    """Logs a request for each of the month's applications, every other one with 1,000 times its amount."""
    features = list(context.book.schema.of("applications").features)
    decisions = []
    for (at, row), score in zip(
        context.whole_rows(context.rows).iterrows(), context.pds(context.rows), strict=True
    ):
        sent = row[features].astype(object).where(row[features].notna(), None).to_dict()
        sent["amount"] *= 1000 if at % 2 else 1.001
        who = row["application_id"], row["firm_id"], f"{row['date']:%Y-%m-%d}"
        decisions.append(
            Decision(str(at), "2022-01-01T00:00:00Z", *who, "1", "", "", score, "A", None, sent, [], [], b"")
        )
    log = DecisionLog(context.project)
    try:
        log.append(Exchange(b"", b""), decisions)
        yield
    finally:
        log.close()
        log_path(context.project).unlink()


@pytest.mark.system
def test_the_months_page_shows_differing_requests_and_migration(context_of):
    context = context_of()
    with differing_requests(context):
        path = write_month_page(context.project, months.measure(context))
    with open_page(path) as page:
        assert "Requests that differ from the book" in page.inner_text("body")
        assert "Matrix weighted bandwidth" in page.inner_text("body")


def test_logged_requests_that_differ_from_the_book_are_caught(context_of):
    context = context_of()
    assert check_requests(context).status == "insufficient_data"
    with differing_requests(context):
        check = check_requests(context)
    assert raised(check) == {("request_mismatch", "amount")}
    assert check.alerts[0].value == pytest.approx(0.5, abs=0.01)
