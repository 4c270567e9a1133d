"""PostgreSQL, Redis and a remote MLflow. Every result is set beside the embedded run's."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import date

import pandas as pd
import psycopg
import pytest
from feast import FeatureStore

from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.core.services import ServiceError, Tenancy
from spillover.flows import monthly
from spillover.flows.erasure.erasing import erase
from spillover.flows.steps import audit, cleaning, promoting, services
from spillover.lender import Lender
from spillover.models.registry.paths import artifacts_folder
from spillover.models.registry.tracking import Tracking
from spillover.models.registry.versions import Registry
from spillover.serving.decision_log.decisions import Decision, DecisionLog, Exchange, read_decisions
from spillover.serving.decision_log.replay import replay
from tests.support import AS_OF, SPILLOVER, copy_project, spillover
from tests.support.late_payments import refresh_with_a_late_payment
from tests.support.processes import eventually, free_port
from tests.support.scoring import ONLINE_DAY, applications, as_json, in_process, make_current, post, served
from tests.support.servers import PASSWORD
from tests.support.traces import traces

EVER = date(1900, 1, 1), date(2200, 1, 1)


@pytest.fixture(scope="module")
def new(trained):
    rows = as_json(applications(trained).tail(24).drop(columns="default_date").assign(date=ONLINE_DAY))
    return [*rows, rows[0] | {"firm_id": "a stranger", "application_id": "100% new?"}]


def remove_models(project):
    """A remote MLflow has these, but not the evidence beside them."""
    for model in list(artifacts_folder(project).glob("*/artifacts/model")):
        shutil.rmtree(model)


def pds(client, rows):
    return [score["pd"] for score in post(client, rows)["scores"]]


def test_a_new_project_on_the_servers_with_two_replicas(project, use, postgres, redis, mlflow, new):
    with in_process(project) as client:
        embedded = [pds(client, [row])[0] for row in new]
    checksum = Registry(project).get().checksum
    shutil.rmtree(project.root / ".spillover")
    project = use(project, postgres=postgres, redis=redis, mlflow=mlflow)
    for model in ("blend", "logistic"):
        monthly.retrain(project, AS_OF, [model])
    registry, name = Registry(project), Tenancy.of(project).name
    assert registry.get().checksum == checksum
    assert not list(project.state.rglob("*.db"))
    assert Tracking(project).client.get_model_version_by_alias(name, "challenger").version == "2"

    reads, feast = (
        redis.client.info("stats")["keyspace_hits"],
        FeatureStore(str(project.root / "feature_repo")),
    )
    found = feast.get_online_features(["firm:leverage"], [{"firm_id": new[0]["firm_id"]}]).to_df()
    assert found["leverage"][0] == Lender(project.root).features(pd.DataFrame(new[:1]))["leverage"][0]
    assert redis.client.info("stats")["keyspace_hits"] > reads

    remove_models(project)
    with ExitStack() as stack, ThreadPoolExecutor(8) as callers:
        started = callers.map(lambda workers: stack.enter_context(served(project, workers)), (1, 2))
        replicas = [stack.enter_context(server.client()) for server in started]

        def ask(turn):
            return post(
                replicas[turn % 2], [new[turn // 2]], headers={"Idempotency-Key": f"loan {turn // 2}"}
            )

        reads = redis.client.info("stats")["keyspace_hits"]
        answers = list(callers.map(ask, range(2 * len(new))))
        assert answers[::2] == answers[1::2]
        assert [answer["scores"][0]["pd"] for answer in answers[::2]] == embedded
        assert redis.client.info("stats")["keyspace_hits"] >= reads + len(new)
        eventually(lambda: read_decisions(project, *EVER)["challenger_pd"].notna().all(), 120)
        assert len(read_decisions(project, *EVER)) == len(new)

        with postgres.down():
            assert post(replicas[0], new[:1], status=503)["code"] == "not_logged"
            refused = spillover("status", "--project", project.root, status=1).stderr
            assert "PostgreSQL at postgresql://127.0.0.1" in refused
        promoting.promote(project, "2", "the risk committee", "a drill")
        for replica in replicas:
            eventually(lambda replica=replica: post(replica, new[:1])["model_version"] == "2", 120)
    assert replay(project, answers[0]["scores"][0]["decision_id"])["matches"]

    command = [SPILLOVER, "ui", "--port", "0", "--json", "--project", project.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as dashboards:
        try:
            link = json.loads(dashboards.stdout.readline())["mlflow"]
        finally:
            dashboards.kill()
    assert link.endswith(f"/#/models/{name}")

    with psycopg.connect(postgres.url, autocommit=True) as database:
        for change in ("UPDATE {}.decisions SET pd = 0", "DELETE FROM {}.entries", "TRUNCATE {}.shadows"):
            with pytest.raises(psycopg.Error, match="append-only"):
                database.execute(change.format(name))
    stored = [path for folder in (project.root, mlflow.artifacts.parent) for path in folder.rglob("*")]
    secret = PASSWORD.partition(",")[0]
    assert secret not in refused
    assert not [path for path in stored if path.is_file() and secret.encode() in path.read_bytes()]


def test_joining_and_leaving_lose_nothing_and_fork_nothing(project, use, postgres, redis, mlflow, new):
    everything = {"postgres": postgres, "redis": redis, "mlflow": mlflow}
    with in_process(project) as old:
        first = post(old, new[:3], headers={"Idempotency-Key": "before"})
        before = Ledger(project).entries()
        project = use(project, **everything)
        with pytest.raises(InputError, match="services join"):
            audit.status(project)
        name = spillover("services", "join", "--json", cwd=project.root)["name"]
        for _ in range(2):
            post(old, new[:1], status=503)
    assert Ledger(project).entries() == before
    with pytest.raises(InputError, match="services leave"):
        audit.status(use(project))
    with pytest.raises(InputError, match=f"schema {name}"):
        audit.status(use(project, postgres=postgres.url.removesuffix("postgres") + "template1"))

    project = use(project, **everything)
    monthly.retrain(project, AS_OF, ["logistic"])
    remove_models(project)
    with in_process(project) as client:
        assert post(client, new[:3], headers={"Idempotency-Key": "before"}) == first
        assert pds(client, new[:3]) == [score["pd"] for score in first["scores"]]
        eventually(lambda: read_decisions(project, *EVER)["challenger_pd"].count() == 3)
        before, decisions = Ledger(project).entries(), read_decisions(project, *EVER)
        services.leave(project)
        post(client, new[:1], status=503)
    assert not redis.client.keys(f"*{name}*")

    project = use(project)
    assert Ledger(project).entries() == before and read_decisions(project, *EVER).equals(decisions)
    assert Registry(project).load(Registry(project).get("2")).name == "logistic"
    assert int(Tracking(project).client.get_model_version_by_alias("spillover", "challenger").version) == 2
    assert replay(project, decisions["decision_id"].iloc[-1])["matches"]


def test_a_party_is_erased_from_the_servers_and_decisions_expire_there(
    project, use, postgres, redis, mlflow, new
):
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write("[retention]\ndecision_days = 30\n")
    services.join(project := use(project, postgres=postgres, redis=redis, mlflow=mlflow))
    name, firm = Tenancy.of(project).name, new[0]["firm_id"]
    with closing(DecisionLog(project)) as log:
        old = Decision(
            "1",
            "2022-01-01T00:00:00Z",
            None,
            firm,
            "2022-01-01",
            "1",
            "",
            "",
            0.1,
            "E",
            None,
            {},
            [],
            [],
            b"",
        )
        log.append(Exchange(b"", b""), [old])
    with in_process(project) as client:
        before = post(client, new)["scores"]
        assert erase(project, firm, "approver-1")["rows"]["the decision log"]
        eventually(lambda: client.runtime.live.champion.state.erasures)
        reads = redis.client.info("stats")["keyspace_hits"]
        assert pds(client, new) == [score["pd"] for score in before]
        assert redis.client.info("stats")["keyspace_hits"] > reads
        assert cleaning.clean(project)["expired_decisions"] == 1
    assert replay(project, before[0]["decision_id"])["matches"]
    with psycopg.connect(postgres.url, autocommit=True) as database:
        for table in ("requests", "decisions", "entries"):
            assert firm not in str(database.execute(f"SELECT * FROM {name}.{table}").fetchall())
            with pytest.raises(psycopg.Error, match="append-only"):
                database.execute(f"DELETE FROM {name}.{table}")
    rows = redis.client.mget(redis.client.keys(f"*{name}*"))
    assert rows and not any(firm.encode() in row for row in rows)
    assert traces(project, firm) == traces(Project(mlflow.artifacts.parent), firm) == []


def test_a_copy_never_acts_as_the_original(project, use, postgres, redis, tmp_path):
    both = {"postgres": postgres, "redis": redis}
    services.join(project := use(project, **both))
    copy, before = copy_project(project, tmp_path / "copy"), Ledger(project).entries()
    with pytest.raises(InputError, match="services copied"):
        make_current(copy, champion=None)
    with pytest.raises(InputError, match="no copy"):
        services.copied(project)
    services.copied(copy)
    make_current(copy, challenger="1")
    assert Ledger(copy).entries()[:-1] == before == Ledger(project).entries()
    for own in (project, copy):
        with closing(DecisionLog(own)) as log:
            assert log.append(exchange := Exchange(b"{}", bytes(own.root)), [], "loan 1") == exchange
    keys = set(redis.client.keys(f"*{Tenancy.of(project).name}*"))
    services.leave(copy)
    assert keys and keys <= set(redis.client.keys())

    shutil.copytree(project.root, tmp_path / "restored")
    restored = use(type(project)(tmp_path / "restored"), **both)
    services.moved(restored)
    assert Ledger(restored).entries() == before


def test_an_old_backup_cannot_overwrite_the_servers_records(project, use, postgres, tmp_path):
    Tenancy.of(project)
    backup = copy_project(project, tmp_path / "backup")
    services.join(project := use(project, postgres=postgres))
    make_current(project, challenger="1")
    before = Ledger(project).entries()
    services.moved(backup := use(backup, postgres=postgres))
    with pytest.raises(InputError, match="old backup"):
        services.join(backup)
    assert Ledger(project).entries() == before
    assert Ledger(use(backup)).entries() == before[:-1]


def test_a_ledger_that_postgresql_has_lost_is_refused_and_restored(project, use, postgres):
    services.join(project := use(project, postgres=postgres))
    make_current(project, challenger="1")
    before = Ledger(project).entries()
    with psycopg.connect(postgres.url, autocommit=True) as database:
        database.execute(f"DROP TABLE {Tenancy.of(project).name}.entries")
    with pytest.raises(InputError, match=r"PostgreSQL's schema .* `spillover repair`"):
        cleaning.clean(project)
    assert Ledger(project).restore() == len(before)
    make_current(project, challenger=None)
    assert Ledger(project).entries()[:-1] == before


def test_scores_stay_right_when_redis_loses_rows_or_is_down(project, use, redis, new):
    with in_process(project) as client:
        embedded = pds(client, new)
    redis.client.flushall()
    monthly.refresh(project := use(project, redis=redis), AS_OF)
    keys, before = redis.client.keys(), Ledger(project).entries()
    for damage in (lambda: redis.client.delete(*keys[::2]), redis.client.flushall):
        with in_process(project) as client:
            assert pds(client, new) == embedded
            damage()
            assert pds(client, new) == embedded
        monthly.refresh(project, AS_OF)
        assert redis.client.dbsize() == len(keys) > 1000
    with redis.down():
        with in_process(project) as client:
            assert pds(client, new) == embedded
        for command in (lambda: monthly.refresh(project, AS_OF), lambda: cleaning.clean(project)):
            with pytest.raises(ServiceError, match=r"Redis at redis://127\.0\.0\.1"):
                command()
    assert Ledger(project).entries() == before


def test_clean_frees_an_old_generation_on_the_servers(project, use, postgres, redis, new):
    services.join(project := use(project, postgres=postgres, redis=redis))
    with in_process(project) as client:
        decision = post(client, [new[0] | {"application_id": "nul\0"}])["scores"][0]["decision_id"]
    name, first = Tenancy.of(project).name, Ledger(project).state().generation
    for _ in range(2):
        refresh_with_a_late_payment(project)
    assert redis.client.keys(f"*{name}_{first}")
    cleaning.clean(project)
    kept = {key[-len(first) :].decode() for key in redis.client.keys(f"*{name}_*")}
    assert len(kept) == 2 and first not in kept
    assert replay(project, decision)["matches"]


def test_a_damaged_or_absent_mlflow_changes_nothing(project, use, mlflow):
    services.join(project := use(project, mlflow=mlflow))
    registry, tracking = Registry(project), Tracking(project)
    run = tracking.client.get_model_version_by_alias(tracking.model_name, "champion").run_id
    with next(mlflow.artifacts.glob(f"*/{run}/**/bundle.json")).open("a") as manifest:
        manifest.write(" ")
    remove_models(project)
    with pytest.raises(InputError, match="checksum"):
        registry.load(registry.get())
    assert not (registry.folder(registry.get()) / "model").exists()

    before = registry.ledger.entries()
    project = use(project, mlflow=f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ServiceError, match=r"MLflow at .* does not answer"):
        monthly.retrain(project, AS_OF, ["logistic"])
    assert registry.ledger.entries() == before
