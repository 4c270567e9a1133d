"""`erase` on whole projects. `traces` decodes every file, so a store that `erase` misses fails here."""

import json
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core import staged
from spillover.core.erased import FILE, Erased
from spillover.core.errors import Damaged, InputError
from spillover.core.files import checksum
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.intake import review_book
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows import monthly, rating
from spillover.flows.erasure import databases
from spillover.flows.erasure.erasing import erase
from spillover.flows.steps import audit, cleaning, repairing
from spillover.lender import Lender
from spillover.serving.decision_log.decisions import decisions_of
from spillover.serving.decision_log.replay import replay
from spillover.serving.endpoint.live import LiveChampion
from spillover.serving.model_cache import ModelCache
from spillover.serving.ratings.stored import Ratings
from tests.data import lender
from tests.support import AS_OF, copy_project, spillover
from tests.support.processes import eventually
from tests.support.scoring import ONLINE_DAY, applications, as_json, in_process, post
from tests.support.traces import traces

SOUND = {"repaired": [], "damaged": []}


def contents(folder, pattern):
    return {path: checksum(path) for path in folder.glob(pattern) if path.is_file()}


def test_a_firm_is_erased_from_all_that_the_demo_stores_beside_a_running_server(demo, tmp_path):
    project = copy_project(demo, tmp_path / "demo")
    ratings, bank = Ratings(project), Lender(project.root)
    rated = ratings.read(ratings.get())
    firm = rated.nlargest(1, "expected_loss")["firm_id"].item()
    aliases = pd.read_csv(project.root / "aliases.csv").query("firm_id == @firm")["alias_id"].tolist()
    bank.stress([firm])
    bank.promote("1", by="dpo", reason=f"Approved despite {firm}.")
    rows = as_json(applications(project).tail(30).assign(date=ONLINE_DAY))
    link = {"source_id": aliases[0], "target_id": rows[1]["firm_id"], "relation": "owner"}
    rows[0] |= {"firm_id": firm, "application_id": f"{firm}/2"}
    rows[1] |= {"links": [link]}
    rows[2] |= {"date": "2019-02-02"}
    key, own_files = {"headers": {"Idempotency-Key": f"loan of {firm}"}}, contents(project.root, "*")

    def pds(client):
        return [score["pd"] for score in post(client, rows)["scores"]]

    with in_process(project) as client:
        first = post(client, rows, **key)["scores"]
        stored = contents(project.state, "*/**/*.parquet")
        planned = erase(project, firm, "dpo", dry_run=True)
        assert contents(project.state, "*/**/*.parquet") == stored and not Erased.of(project.state)

        done = spillover("erase", firm, "--by", "dpo", "--json", cwd=project.root)
        assert done["ids"] == sorted([firm, *aliases]) and done["files"] == planned["files"]
        assert {"reports", ".spillover/ratings", ".spillover/mlflow"} <= set(done["files"]) and not done[
            "left"
        ]
        assert "aliases.csv" in done["your_files"] and done["sources"]["firms"] == "firms.csv"
        eventually(lambda: client.runtime.live.champion.state.erasures)
        assert pds(client) == [score["pd"] for score in first]
        assert [score["decision_id"] for score in post(client, rows, **key)["scores"]] == [
            score["decision_id"] for score in first
        ]
        assert client.get("/rating", params={"firm_id": firm}).status_code == 404
        assert client.get("/rating", params={"firm_id": done["pseudonym"]}).status_code == 200
        assert firm not in json.dumps(post(client, rows[1:2], "/explain"))
    assert len(decisions_of(project, [done["pseudonym"]])) >= 2
    assert all(replay(project, score["decision_id"])["matches"] for score in first[:3])
    assert done["pseudonym"] in audit.trail(project)[-1]["what"]
    assert repairing.repair(project) == SOUND and contents(project.root, "*") == own_files

    # `repair` can still make the files that were rewritten.
    features = FeatureVersion.open(project, Ledger(project).state().generation)
    for path in (features.snapshot_path(features.month), ratings.path(ratings.get())):
        path.unlink()
    assert len((mended := repairing.repair(project))["repaired"]) == 2 and not mended["damaged"]

    # The lender's files still name the firm, and so may an analyst.
    with pytest.raises(InputError, match="has been erased"):
        bank.stress([aliases[0]])
    assert rating.rate(project, ratings.get().day)["differences"] == {}
    monthly.refresh(project, AS_OF)
    assert Ledger(project).state().generation != features.id
    with in_process(project) as client:
        assert pds(client) == pytest.approx([score["pd"] for score in first], abs=1e-7)
    assert traces(project, firm, *aliases) == []
    assert traces(demo, firm)


@pytest.mark.integration
def test_an_id_that_is_a_small_number_or_a_category_changes_no_pd(folder):
    book = lender.tables("firms", "payments", "links")
    for rows in book.values():
        for name in {"firm_id", "payer_id", "payee_id", "target_id"} & set(rows):
            rows[name] = rows[name].str.lstrip("0")
    loans = book["applications"]
    loans["application_id"] = loans["application_id"].str[1:].astype(int)
    loans["default_date"] = (loans["date"] + pd.Timedelta(days=2)).where(loans.index % 5 == 0)
    # Broker 7 is not firm 7. The owner AG-0001 is also an agent, and has nothing to do with AG-0001-2.
    loans["broker"] = loans["firm_id"].str[-1].where(loans.index % 2 == 0, "none")
    loans["agent"] = np.select([loans.index % 15 < 2, loans.index % 7 < 2], ["AG-0001", "AG-0001-2"], "own")
    book["links"].loc[:1, "source_id"] = ["AG-0001", "AG-0001-2"]
    split = "horizon_months = 1\n[split]\nvalidation_from = 2021-01-01\ntest_from = 2021-05-01"
    project, as_of = folder.write(book, target=split), date(2021, 9, 1)
    monthly.retrain(project, as_of, ["logistic"])
    bank, asked = Lender(project.root), loans.drop(columns="default_date")
    pds, before = bank.score(asked, version="1")["pd"], bank.table()

    pseudonym = erase(project, "7", "dpo")["pseudonym"]
    agent = erase(project, "AG-0001", "dpo")["pseudonym"]
    expected = before.replace({"firm_id": {"7": pseudonym}, "agent": {"AG-0001": agent}})
    pd.testing.assert_frame_equal(bank.table(), expected)
    assert bank.score(asked, version="1")["pd"].equals(pds) and repairing.repair(project) == SOUND
    evidence = next(project.state.rglob("evidence/rows.parquet"))
    assert pseudonym in set(pd.read_parquet(evidence)["firm_id"])

    monthly.retrain(project, as_of, ["logistic"])
    cleaning.clean(project)
    pd.testing.assert_frame_equal(bank.table(), expected)
    assert list(bank.score(asked, version="1")["pd"]) == pytest.approx(list(pds), abs=1e-7)
    owners = set(bank.table("links")["source_id"])
    assert "AG-0001-2" in owners and "AG-0001" not in owners


@pytest.mark.integration
def test_an_erasure_that_is_cut_short_leaves_a_working_project_and_can_be_finished(folder, monkeypatch):
    book = lender.bank()
    book["aliases"].loc[0, "alias_id"] = "GB29-1234"
    book["payments"]["payer_id"] = book["payments"]["payer_id"].replace("a-0001", "GB29-1234")
    booked = 'booked = { column = "Status", values = ["Drawn"] }'
    project, as_of = folder.write(book, target=booked), date(2021, 9, 1)
    monthly.refresh(project, as_of)
    with pytest.raises(InputError, match="has a party `A0001`"):
        erase(project, "A0001", "dpo")

    def fail(*_):
        raise OSError("No space left on device")

    moves = iter([shutil.move] * 5)
    for fault in (
        (databases, "in_ledger", fail),
        (staged.shutil, "move", lambda *paths: next(moves, fail)(*paths)),
    ):
        with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
            patched.setattr(*fault)
            erase(project, "0001", "dpo")
        monthly.refresh(project := Project.open(project.root), as_of)
        assert repairing.repair(project) == SOUND and not Ledger(project).entries("erase")

    pseudonym = erase(project, "0001", "dpo")["pseudonym"]
    firms = set(versions.load(project, Ledger(project).state().book).tables["firms"]["firm_id"])
    assert traces(project, "GB29-1234") == [] and pseudonym in firms and "0001" not in firms
    (project.state / FILE).unlink()
    for run in (
        lambda: monthly.refresh(project, as_of),
        lambda: review_book(project, Ledger(project).state().book),
        lambda: LiveChampion(ModelCache(project)),
    ):
        with pytest.raises(Damaged, match="lacks a party that was erased"):
            run()
