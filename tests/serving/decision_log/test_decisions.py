import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.leases import leased
from spillover.flows import monthly
from spillover.flows.steps import cleaning
from spillover.models.registry.versions import Registry
from spillover.models.training.comparison import studies_folder
from spillover.serving.decision_log.decisions import (
    DecisionLog,
    decisions_of,
    feature_versions_in_use,
    log_path,
    read_decisions,
)
from spillover.serving.decision_log.replay import replay
from spillover.serving.decision_log.shadow import Shadow
from spillover.serving.model_cache import ModelCache
from tests.support import AS_OF, spillover
from tests.support.late_payments import refresh_with_a_late_payment
from tests.support.processes import eventually
from tests.support.scoring import ONLINE_DAY, in_process, make_current, post, scored

EVER = date(1900, 1, 1), date(2200, 1, 1)


def test_the_log_holds_each_answer_and_the_challengers_pd(contested, new, tmp_path):
    assert read_decisions(contested, *EVER).empty and feature_versions_in_use(contested) == set()
    with in_process(contested) as client:
        unread = new[5] | {"date": "2020-06-30", "default_date": "a private note"}
        scores = post(client, [*new[:5], unread], headers={"Idempotency-Key": "a private key"})["scores"]
        eventually(lambda: read_decisions(contested, *EVER)["challenger_pd"].notna().all())
    logged = read_decisions(contested, date(2020, 7, 1), date(2020, 8, 1))
    assert list(logged["decision_id"]) == [score["decision_id"] for score in scores[:5]]
    assert list(logged["pd"]) == [score["pd"] for score in scores[:5]]
    assert list(logged["request"]) == new[:5]
    assert not any(b"a private" in path.read_bytes() for path in contested.state.glob("decisions.db*"))
    assert scores[1]["decision_id"] in set(decisions_of(contested, [new[1]["firm_id"], "?"])["decision_id"])
    assert decisions_of(contested, []).empty
    assert set(logged["date"]) == {pd.Timestamp(ONLINE_DAY)} and set(logged["challenger_version"]) == {"2"}
    expected = scored(contested, pd.DataFrame(new[:5]), tmp_path, version="2")["pd"]
    assert list(logged["challenger_pd"]) == pytest.approx(list(expected), abs=1e-5)
    assert feature_versions_in_use(contested) == {Ledger(contested).state().generation}
    with closing(sqlite3.connect(log_path(contested))) as log, pytest.raises(sqlite3.IntegrityError):
        log.execute("UPDATE decisions SET pd = 0")


def test_one_process_scores_shadows_and_another_takes_over(contested, new):
    with closing(DecisionLog(contested)) as log, closing(Shadow(ModelCache(contested), log)) as first:
        first.step()
        with in_process(contested) as client:
            post(client, new[:2])
            client.runtime._shadow.step()
            assert read_decisions(contested, *EVER)["challenger_pd"].isna().all()
            first.close()
            eventually(lambda: read_decisions(contested, *EVER)["challenger_pd"].notna().all())


def test_a_retry_gets_the_logged_answer_even_from_another_server_and_champion(contested, new):
    key = {"headers": {"Idempotency-Key": "loan 1"}}
    with in_process(contested) as client, ThreadPoolExecutor(4) as callers:
        first, *others = callers.map(lambda _: post(client, new[:2], **key), range(4))
        assert others == [first] * 3
    make_current(contested, champion="2", challenger=None)
    with in_process(contested) as client:
        assert post(client, [dict(reversed(row.items())) for row in new[:2]], **key) == first
        assert post(client, new[2:4], status=409, **key)["code"] == "key_reused"
        assert post(client, new[:2], headers={"Idempotency-Key": "loan 2"})["model_version"] == "2"
    assert len(read_decisions(contested, *EVER)) == 4


def test_a_decision_that_cannot_be_logged_is_not_given(project, new):
    with in_process(project) as client:
        client.runtime.log._database.read("PRAGMA max_page_count = 1")
        assert "scores" not in post(client, new, status=503)
        client.runtime.log._database.read("PRAGMA max_page_count = 100000")
        post(client, new[:1])
    assert len(read_decisions(project, *EVER)) == 1


def test_a_replay_is_exact_after_a_refresh_and_a_new_champion(contested, new):
    undated = {name: value for name, value in new[1].items() if name != "date"}
    with in_process(contested) as client:
        scores = post(client, [new[0], undated, new[2] | {"date": "2019-02-02"}])["scores"]
        before = post(client, new[:1], "/explain")["scores"][0]["pd"]
        with (contested.root / "payments.csv").open("a") as payments:
            header = pd.read_csv(contested.root / "payments.csv", nrows=0).columns
            late = {
                "payer_id": new[9]["firm_id"],
                "payee_id": new[0]["firm_id"],
                "date": "2020-06-30",
                "amount": 9e5,
            }
            payments.write(",".join(str(late.get(name, "late")) for name in header) + "\n")
        monthly.refresh(contested, AS_OF)
        eventually(lambda: client.runtime.live.champion.state == Ledger(contested).state())
        explained = post(client, new[:1], "/explain")["scores"][0]
        assert new[9]["firm_id"] in json.dumps(explained["neighbours"]) and before == pytest.approx(
            scores[0]["pd"], abs=1e-6
        )
    make_current(contested, champion="2", challenger=None)
    for score in scores:
        found = replay(contested, score["decision_id"])
        assert found["matches"] and found["recomputed"] == {n: score[n] for n in ("pd", "grade", "reasons")}
    assert found["logged"]["features"]["amount"] == new[2]["amount"]
    with pytest.raises(InputError, match="no decision"):
        replay(contested, "nothing")


def test_a_replay_is_exact_after_clean_has_removed_its_online_store(project, new):
    with in_process(project) as client:
        scores = post(client, new)["scores"]
    first = FeatureVersion.open(project, Ledger(project).state().generation)
    for _ in range(2):
        refresh_with_a_late_payment(project)
    cleaning.clean(project)
    assert not first.online_folder.exists()
    for score in scores[::13]:
        assert replay(project, score["decision_id"])["differences"] == []


def test_tidying_spares_a_server_that_lags_and_a_persons_own_work(project, new):
    refresh_with_a_late_payment(project)
    (trials := studies_folder(project) / "trials").mkdir(parents=True)
    with in_process(project) as client:
        served = client.runtime.live.champion.scorer.feature_version
        # It refuses every state from here on, and has logged no decision yet.
        make_current(project, champion="404")
        eventually(lambda: client.runtime.live.refused)
        for _ in range(3):
            refresh_with_a_late_payment(project)
        cleaning.tidy(project)
        # The model's, the server's and the last two.
        assert len(list(served.folder.parent.iterdir())) == 4
        assert served.online_folder.exists() and trials.exists()
        decision = post(client, new[:1])["scores"][0]["decision_id"]
        make_current(project, champion="1")
        eventually(lambda: served.id not in leased(served.folder.parent))
        cleaning.tidy(project)
    assert not served.online_folder.exists()
    assert replay(project, decision)["matches"]


def test_the_command_reports_a_log_that_was_tampered_with(project, new):
    with in_process(project) as client:
        decision = post(client, new[:1])["scores"][0]["decision_id"]
    with closing(sqlite3.connect(log_path(project))) as log:
        log.executescript("DROP TRIGGER no_update_of_decisions; UPDATE decisions SET pd = 0.5")
    assert spillover("replay", decision, "--json", cwd=project.root, status=1)["differences"] == ["pd"]


def test_a_corrupt_bundle_is_refused_and_the_old_one_keeps_serving(contested, new):
    registry = Registry(contested)
    weights = registry.bundle_folder(registry.get("2")) / "weights.json"
    sound = weights.read_text()
    weights.write_text(sound.replace("1", "2"))
    with in_process(contested) as client:
        make_current(contested, champion="2", challenger=None)
        eventually(lambda: "spillover_update_refused 1.0" in client.get("/metrics").text)
        assert post(client, new[:1])["model_version"] == "1"
        with pytest.raises(InputError, match="checksum"), in_process(contested):
            pass
        weights.write_text(sound)
        eventually(lambda: post(client, new[:1])["model_version"] == "2")
