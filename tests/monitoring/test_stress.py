import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.files import checksum
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.models.registry.location import follow_move
from spillover.monitoring.contagion import spread
from spillover.monitoring.pages.home import write_home_page
from spillover.monitoring.pages.stress import publish
from spillover.monitoring.stress import run_stress
from spillover.monitoring.stress_summary import summary
from tests.support import AS_OF, spillover
from tests.support.browser import open_page
from tests.support.pages import page_text


def table(project, name):
    return pd.read_csv(project.root / f"{name}.csv", parse_dates=["date"])


def recent_payments(project, before=AS_OF):
    payments, end = table(project, "payments"), pd.Timestamp(before)
    return payments[payments["date"].between(end - pd.DateOffset(months=6), end, inclusive="left")]


@pytest.fixture(scope="module")
def customer(trained):
    """A borrower that has never defaulted and pays many firms."""
    loans = table(trained, "applications")
    sound = loans.groupby("firm_id")["default_date"].count().loc[lambda count: count == 0].index
    return (
        recent_payments(trained)
        .loc[lambda rows: rows["payer_id"].isin(sound)]
        .groupby("payer_id")["payee_id"]
        .nunique()
        .idxmax()
    )


def test_stress_gives_the_pds_that_the_real_default_would(project, customer):
    supposed = run_stress(project, [customer], []).borrowers.query("not shocked").set_index("firm_id")
    loans = pd.read_csv(project.root / "applications.csv", dtype=str, keep_default_na=False)
    loans.loc[loans["firm_id"] == customer, "default_date"] = str(AS_OF - timedelta(days=1))
    loans.to_csv(project.root / "applications.csv", index=False)
    monthly.refresh(project, AS_OF)
    again = run_stress(project, [customer], [], rounds=3)
    real = again.borrowers.set_index("firm_id").loc[supposed.index]
    assert supposed["change"].abs().max() > 1e-4
    assert supposed["pd_after"].to_numpy() == pytest.approx(real["pd_before"].to_numpy(), abs=1e-6)
    assert real["change"].abs().max() < 1e-6
    assert f"in default since {AS_OF - timedelta(days=1)}, so nothing changes" in summary(again)["warning"]


def test_a_default_spreads_one_step_a_round_and_counts_once():
    before = np.full(4, 0.2)

    def rescore(failed):
        """A chain: the shock adds a half of the rest to the first PD, and each default does so to the next."""
        pds = before.copy()
        pds[[0, *(failed[failed < 3] + 1)]] = 0.6
        pds[failed] = 0.99
        return pds

    pds, losses = spread(before, rescore, np.ones(4), 3, 4000, 0)
    expected = [[0.6, 0.2, 0.2, 0.2], [0.6, 0.4, 0.2, 0.2], [0.6, 0.4, 0.3, 0.2]]
    np.testing.assert_allclose(pds, expected, atol=0.01)
    np.testing.assert_allclose(losses.mean(axis=1), pds.sum(axis=1))


def test_exposure_is_the_share_of_a_firms_receipts(trained, customer):
    stress = run_stress(trained, [customer], [])
    borrowers = stress.borrowers.set_index("firm_id")
    paid = recent_payments(trained)
    received = paid.groupby("payee_id")["amount"].sum()
    share = (paid[paid["payer_id"] == customer].groupby("payee_id")["amount"].sum() / received).fillna(0)
    assert borrowers["share.payer"].to_dict() == pytest.approx(
        share.reindex(borrowers.index, fill_value=0).to_dict()
    )
    assert borrowers.loc[borrowers["share.payer"] > 0, "neighbour"].all()
    assert set(borrowers.index[borrowers["shocked"]]) <= {customer}
    listed = summary(stress)["most_exposed"]
    assert listed[0]["firm_id"] == borrowers["share.payer"].idxmax() and all(
        firm["shares"] for firm in listed
    )


def test_a_sector_gets_a_page_and_nothing_stored_changes(project):
    def stored():
        return {
            path: checksum(path)
            for path in project.state.rglob("*")
            if path.is_file() and path.suffix != ".log"
        }

    # The first command in a copy would otherwise record where the project now lies.
    follow_move(project)
    before = stored()
    result = spillover(
        "stress", "--sector", "Retail", "--rounds", "2", "--draws", "2", "--json", "--project", project.root
    )
    assert stored() == before
    sectors = table(project, "firms").sort_values("date").groupby("firm_id")["sector"].last()
    assert result["defaulted"] == (sectors == "retail").sum()
    rows, loss = pd.read_csv(result["rows"]), result["loss"]
    own = rows[rows["firm_id"].map(sectors) == "retail"]
    assert len(own) == result["shocked"]["borrowers"] > 0 and (own["pd_after"] == 1).all()
    assert loss["direct"] == pytest.approx(0.45 * own["exposure"] @ (1 - own["pd_before"]))
    assert loss["after"] - loss["before"] == pytest.approx(sum(of["added_loss"] for of in result["rounds"]))
    assert result["report"].endswith(f"stress-{AS_OF:%Y-%m}-sector-Retail-version-1.html")
    assert (result["warning"] is None) == (result["neighbours"]["extra_defaults"] > 0)
    assert "not a causal estimate" in page_text(result["report"])
    listed = (
        ", ".join(sorted(sectors.index[sectors == "retail"])[:3]) + f" and {result['defaulted'] - 3} more"
    )
    assert re.search(rf"{listed}\s*sector=Retail\s*[\d-]+ \d\d:\d\d UTC", page_text(write_home_page(project)))


@pytest.mark.integration
def test_without_dates_every_booked_loan_is_owed_in_full(tmp_path):
    x = np.arange(600)
    loans = pd.DataFrame({"firm_id": [f"F{n // 2}" for n in x], "x": x, "amount": 100.0 + x % 7})
    loans.assign(default=((x > 250) ^ (x % 5 == 0)).astype(int)).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "l.csv").write_text(
        "source_id,target_id,relation\nAnn,F0,owner\nAnn,F1,owner\nAnn,F3,owner\n"
    )
    (tmp_path / "spillover.toml").write_text(
        '[tables.applications]\npath = "a.csv"\nallow = ["x"]\n[tables.links]\npath = "l.csv"\nstatic = true'
    )
    monthly.retrain(project := Project.open(tmp_path), AS_OF, ["logistic"])
    result = publish(project, run_stress(project, ["F1"], [], "1", rounds=3), "F1")
    assert (result["shocked"]["exposure"], result["loss"]["exposure"]) == (205, loans["amount"].sum())
    assert result["loss"]["added"] == result["loss"]["direct"] > 0
    assert [firm["firm_id"] for firm in result["most_exposed"]] == ["F3"]
    other = run_stress(project, ["F0"], [], "1")
    assert "F0 is in default already" in summary(other)["warning"]
    second, again = (publish(project, other, "F1")["report"] for _ in range(2))
    assert second == again == result["report"].replace(".html", "-(2).html")


@pytest.mark.system
def test_the_page_works_in_a_browser(project):
    result = publish(project, run_stress(project, [], ["sector=retail"]), "retail")
    with open_page(result["report"]) as page:
        assert result["most_exposed"][0]["firm_id"] in page.inner_text("body")
        assert page.eval_on_selector("img", "picture => picture.naturalWidth") > 0


def test_a_model_without_the_network_says_so(project, customer):
    monthly.retrain(project, AS_OF, ["logistic"])
    result = publish(project, run_stress(project, [customer], [], "2"), customer)
    assert "reads no network" in result["warning"]
    assert result["neighbours"]["borrowers"] > 0
    assert result["neighbours"]["extra_defaults"] == 0


@pytest.mark.parametrize(
    ("firms", "where", "message"),
    [
        ([], [], "Say who defaults"),
        (["F7"], [], "no dated row of `F7`"),
        ([], ["sector=retial"], "Did you mean `retail`"),
        ([], ["retail"], "not COLUMN=VALUE"),
        ([], ["owner_sex=male"], "not COLUMN=VALUE"),
    ],
)
def test_an_unknown_firm_or_sector_is_named(trained, firms, where, message):
    with pytest.raises(InputError, match=message):
        run_stress(trained, firms, where)


def test_the_exported_graph_is_the_network_known_before_the_month(project, tmp_path):
    start = pd.Timestamp(AS_OF) - pd.DateOffset(months=4)
    options = ["--json", "--out", tmp_path / "graph", "--project", project.root]
    files = spillover("export-graph", "--month", f"{start:%Y-%m}", *options)["files"]
    nodes, edges = pd.read_csv(files["nodes"]), pd.read_csv(files["relationships"])
    assert nodes["id:ID"].is_unique
    assert {*edges[":START_ID"], *edges[":END_ID"]} <= set(nodes["id:ID"])
    paid = edges[edges[":TYPE"] == "PAID"].set_index([":START_ID", ":END_ID"])
    expected = recent_payments(project, start).groupby(["payer_id", "payee_id"])["amount"]
    assert paid["amount:double"].to_dict() == pytest.approx(expected.sum().to_dict())
    assert paid["payments:int"].to_dict() == expected.size().to_dict()
    links = table(project, "links")
    held = links[(links["date"] < start) & ~(pd.to_datetime(links["end_date"]) < start)]
    linked = edges[edges[":TYPE"] != "PAID"]
    assert set(map(tuple, linked.iloc[:, :3].values)) == set(
        map(tuple, held[["source_id", "target_id", "relation"]].values)
    )
    loans = table(project, "applications")
    defaulted = loans.loc[pd.to_datetime(loans["default_date"]) < start, "firm_id"]
    assert set(nodes.loc[nodes["defaulted:boolean"], "id:ID"]) == set(defaulted)
    assert "latest network" in spillover("export-graph", "--month", "2090-01", *options, status=2)["error"]
