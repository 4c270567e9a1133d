"""The gate, the reports and the exports of a bank's book."""

import re
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from spillover.core.ledger import Ledger
from spillover.features.graph.export import export_graph
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows.monitoring import monitor
from spillover.flows.steps import promoting
from spillover.flows.steps.recalibrating import recalibrate
from spillover.models.registry.versions import Registry
from spillover.models.training.sample import LATER
from spillover.monitoring import months
from spillover.monitoring.stress import run_stress
from spillover.monitoring.validation.rows import export
from tests.support import copy_project
from tests.support.bank import AS_OF, asking, read
from tests.support.scoring import in_process, post

QUIET = date(2021, 5, 1)


@pytest.fixture(scope="module")
def exported(rivals, tmp_path_factory):
    project = rivals[0]
    paths = export(project, Registry(project).get("2"), tmp_path_factory.mktemp("exported"))
    return {name: pd.read_csv(paths[name], index_col="application_id") for name in ("rows", "excluded")}


def test_the_test_figures_are_also_given_without_defaults_that_training_saw(rivals, exported):
    result, rows = rivals[1], exported["rows"]
    test = rows[rows["split"] == "test"]
    fitted = rows[(rows["split"] != "test") & (rows["default"] == 1)]
    shared = (test["default"] == 1) & test["firm_id"].isin(fitted["firm_id"])
    assert test.loc[["second", "third"], "purged"].all() and not (test["purged"] & ~shared).any()
    assert result["purged_test_rows"] == test["purged"].sum()
    kept = test[~test["purged"]]
    expected = roc_auc_score(kept["default"], kept["pd"])
    assert result["models"]["logistic"]["purged_test_auc"] == pytest.approx(expected)
    assert re.search(rf"<th>Purged</th><td>\s*{expected:.3f}", Path(result["report"]).read_text())


def test_a_firm_is_one_firm_under_any_of_its_ids(exported):
    rows = exported["rows"].loc[["second", "third"], ["firm_id", "new_firm", "in_backtest"]]
    assert rows.to_numpy().tolist() == [["TWICE", False, True], ["TWICE", False, False]]


def test_every_row_of_every_file_is_used_or_excluded_for_a_reason(rivals, exported):
    project, result = rivals
    for table, counts in result["tables"].items():
        rows = read(project.root, table)
        assert counts["read"] == len(rows) == counts["used"] + sum(counts["excluded"].values())
        if table != "payments":
            assert counts["excluded"][LATER] == (rows["date"] >= str(AS_OF)).sum()
    assert set(result["tables"]) == set(project.settings.tables.given)

    payments, firm = (
        read(project.root, "payments"),
        read(project.root, "aliases").set_index("alias_id")["firm_id"],
    )
    swept = payments["payer_id"].map(firm) == payments["payee_id"].map(firm)
    later = ~swept & (payments["date"] >= str(AS_OF))
    assert result["tables"]["payments"]["excluded"] == {"within one firm": swept.sum(), LATER: later.sum()}
    assert result["tables"]["firms"]["excluded"]["a later period was already known"] > 0

    applications, excluded = result["tables"]["applications"], exported["excluded"]
    assert applications["used"] == len(exported["rows"])
    assert excluded["reason"].value_counts().to_dict() == applications["excluded"]
    assert list(excluded.loc[["declined", "aware", "unaware"], "reason"]) == [
        "not booked",
        "the firm was known to be in default",
        "the firm was already in default, as the lender learned later",
    ]
    assert "Outcomes exist only for booked loans" in Path(result["report"]).read_text()


def test_recalibration_and_a_repeated_gate_keep_to_the_same_loans(rivals, tmp_path):
    project, first = copy_project(rivals[0], tmp_path / "project"), rivals[1]
    version, _ = recalibrate(project, "1", 0.05, "approver-1")
    kept = ("tables", "purged_test_rows", "rows")
    assert [version.results[name] for name in kept] == [first[name] for name in kept]
    promoting.promote(project, version.version, "approver-1", "the long-run level")
    again = promoting.preview(project, "2")["gate"]
    assert again["champion"] == "3"
    assert (again["rows"], again["defaults"]) == (first["gate"]["rows"], first["gate"]["defaults"])


def test_a_stress_test_rescores_borrowers_and_takes_an_account_for_its_firm(bank):
    stress = run_stress(bank, ["AC-3"], [])
    borrowers = stress.borrowers.set_index("firm_id")
    assert stress.defaulted == ["DEPOSITOR"] and list(borrowers.index[borrowers["neighbour"]]) == ["SUPPLIER"]
    # HOPEFUL is a neighbour too, and was declined.
    assert stress.unscored == 1 and borrowers["pd_before"].max() < 1
    assert borrowers.index.intersection(["REFUSED", "TWICE", "REG-TWICE", "OVERDRAWN"]).tolist() == [
        "OVERDRAWN"
    ]


def test_the_exported_graph_has_firms_for_accounts_and_the_days_of_defaults(bank, tmp_path):
    feature_version = FeatureVersion.open(bank, Ledger(bank).state().generation)
    network, episodes = (
        feature_version.network(bank, feature_version.month),
        feature_version.same_day.episodes,
    )
    files = export_graph(network, episodes, feature_version.month, tmp_path)["files"]
    nodes, edges = pd.read_csv(files["nodes"], index_col="id:ID"), pd.read_csv(files["relationships"])
    assert nodes.loc["FAILED", "default_date:date"] == "2020-11-20" and "AC-1" not in nodes.index
    paid = edges[edges[":END_ID"] == "SUPPLIER"]
    assert paid[[":START_ID", "amount:double"]].to_numpy().tolist() == [["DEPOSITOR", 400]]


def test_the_monitor_watches_every_applicant_and_tests_only_loans(bank, tmp_path):
    project = copy_project(bank, tmp_path / "project")
    rows, defaults = read(bank.root, "applications"), read(bank.root, "defaults")
    april = rows[rows["date"].str.startswith("2021-04")]
    # A flood from a firm in default, which would be a glaring drift of the PDs if it counted.
    flood = [asking("FAILED", "2021-04-20", application_id=f"x{n}", status="declined") for n in range(100)]
    pd.concat([rows, pd.DataFrame(flood)]).to_csv(project.root / "applications.csv", index=False)
    with in_process(project) as client:
        post(client, flood)
    result = monitor(project, QUIET)
    checks = months.stored(project)[0]["checks"]
    assert result["alerts"] == [] and result["checks"]["scores"] == "ok"
    assert (result["applications"], result["not_booked"]) == (
        len(april) + 100,
        (april["status"] != "drawn").sum() + 100,
    )
    assert result["in_default"] >= 100 and checks["requests"]["drift"] is None
    assert sum(checks["scores"]["grades"].values()) == result["applications"] - result["in_default"]
    # The reference has the declined applications of its windows too.
    assert sum(checks["scores"]["initial_grades"]) > 1.05 * sum(
        Registry(project).get().results["rows"][window] for window in ("validation", "test")
    )

    cohorts = checks["cohorts"]
    loans = rows[(rows["status"] == "drawn") & rows["date"].str[:7].between(cohorts["from"], cohorts["to"])]
    loans = loans.replace({"firm_id": {"REG-TWICE": "TWICE"}}).sort_values("date").drop_duplicates("firm_id")
    pairs = loans.merge(defaults.drop(columns="date"), on="firm_id")
    end = pd.to_datetime(pairs["date"]) + pd.DateOffset(months=12)
    bad = pairs.loc[pd.to_datetime(pairs["default_date"]).between(pairs["date"], end), "firm_id"].nunique()
    assert (cohorts["portfolio"]["loans"], cohorts["portfolio"]["defaults"]) == (len(loans), bad)
    assert sum(counts[-2] for counts in cohorts["migration"]["counts"]) == bad
    assert 0.5 < checks["early"]["defaults"] / checks["early"]["expected"] < 2
