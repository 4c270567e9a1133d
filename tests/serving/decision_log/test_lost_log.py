"""With the decision log removed, replaced or damaged, no answer goes unlogged and no replay is lost."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from spillover.core.errors import Damaged
from spillover.flows.steps import cleaning
from spillover.serving.decision_log.decisions import log_path, read_decisions
from spillover.serving.decision_log.replay import replay
from tests.support.late_payments import refresh_with_a_late_payment
from tests.support.processes import eventually
from tests.support.scoring import in_process, post

EVER = date(1900, 1, 1), date(2200, 1, 1)


def replace_with_a_copy(log):
    with closing(sqlite3.connect(log)) as old, closing(sqlite3.connect(log.with_name("copy"))) as new:
        old.backup(new)
    log.with_name("copy").replace(log)


FAULTS = {
    "removed": lambda log: log.unlink(),
    "removed with its journal": lambda log: [path.unlink() for path in log.parent.glob(f"{log.name}*")],
    "its journal removed": lambda log: log.with_name(f"{log.name}-wal").unlink(),
    "emptied": lambda log: log.write_bytes(b""),
    "replaced": replace_with_a_copy,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_no_score_is_given_once_the_log_is_gone(project, new, fault):
    with in_process(project) as client:
        post(client, new[:1])
        FAULTS[fault](log_path(project))
        for headers in ({}, {"Idempotency-Key": "loan 1"}, {}):
            assert post(client, new[:1], status=503, headers=headers)["code"] == "not_logged"


def test_a_log_that_is_put_back_is_used_again(project, new, tmp_path):
    with in_process(project) as client:
        first = post(client, new[:1])
        log_path(project).rename(tmp_path / "away")
        post(client, new[:1], status=503)
        (tmp_path / "away").rename(log_path(project))
        answers = [first, post(client, new[:1])]
        logged = read_decisions(project, *EVER)["decision_id"]
    assert list(logged) == [answer["scores"][0]["decision_id"] for answer in answers]


def test_clean_keeps_what_replays_need_while_the_log_is_away(project, new, tmp_path):
    refresh_with_a_late_payment(project)
    with in_process(project) as client:
        decision = post(client, new[:1])["scores"][0]["decision_id"]
    for _ in range(2):
        refresh_with_a_late_payment(project)
    log_path(project).rename(tmp_path / "away")
    cleaning.clean(project)
    log_path(project).write_text("not a database" * 50)
    with pytest.raises(Damaged, match=r"decisions\.db .* backup"):
        replay(project, decision)
    shutil.move(tmp_path / "away", log_path(project))
    assert replay(project, decision)["matches"]


def test_the_endpoint_outlives_its_ledger_and_says_so(project, new, tmp_path):
    with in_process(project) as client:
        (project.state / "ledger.db").rename(tmp_path / "away")
        eventually(lambda: "spillover_update_refused 1.0" in client.get("/metrics").text)
        assert post(client, new[:1])["model_version"] == "1"
        (tmp_path / "away").rename(project.state / "ledger.db")
        eventually(lambda: "spillover_update_refused 0.0" in client.get("/metrics").text)
