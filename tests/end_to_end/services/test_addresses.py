import subprocess
import sys

import pytest

from spillover.core import services
from spillover.core.errors import InputError
from spillover.core.ledger import Ledger
from spillover.core.services import ServiceError
from spillover.core.settings import Settings
from spillover.flows import monthly
from spillover.flows.runtime import cluster
from tests.support import AS_OF
from tests.support.processes import free_port


def test_the_environment_overrides_the_file_and_no_dump_shows_a_password(project, use):
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write('\n[services]\nredis = "redis://file:6379"\nmlflow = "https://mlflow.example/"\n')
    found = use(project, redis="redis://:hunter2@cache:6379/1").settings
    assert found.services.shown("redis") == "redis://cache:6379/1"
    assert found.services.shown("mlflow") == "https://mlflow.example"
    assert "hunter2" not in repr(found) + Settings.model_dump_json(found)


@pytest.mark.parametrize(
    ("key", "address"),
    [
        ("ray", "auto"),
        ("ray", "local"),
        ("postgres", "mysql://me:hunter2@127.0.0.1/book"),
        ("postgres", "postgresql://me:a@hunter2@127.0.0.1/book"),
        ("redis", "redis://:hunter2/b@127.0.0.1"),
        ("mlflow", "127.0.0.1:5000"),
    ],
)
def test_a_faulty_address_is_refused_and_not_quoted(trained, use, key, address):
    with pytest.raises(InputError, match=f"services.{key}: write it as") as refused:
        use(trained, **{key: address})
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("key", "address"),
    [
        ("postgres", "postgresql://127.0.0.1:{}/book"),
        ("redis", "redis://127.0.0.1:{}"),
        ("ray", "127.0.0.1:{}"),
    ],
)
def test_a_missing_extra_is_named(project, use, monkeypatch, key, address):
    monkeypatch.setattr(services, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=f"the extra `{key}`"):
        monthly.retrain(use(project, **{key: address.format(free_port())}), AS_OF, ["logistic"])


def test_a_cluster_that_is_down_stops_a_retrain_but_not_a_refresh_that_needs_none(project, use):
    before = Ledger(project).entries()
    project = use(project, ray=f"ray://127.0.0.1:{free_port()}")
    with pytest.raises(ServiceError, match=r"Ray at ray://127\.0\.0\.1.*refused"), cluster.connected(project):
        pass
    with pytest.raises(ServiceError):
        monthly.retrain(project, AS_OF, ["logistic"])
    monthly.refresh(project, AS_OF)
    assert Ledger(project).entries() == before


def test_a_project_without_services_needs_no_extra(project):
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["psycopg", "hiredis", "redis", "ray"]))
from spillover.core.project import Project
from spillover.flows import monthly, studies
from spillover.flows.steps import audit, cleaning
from spillover.serving.model_cache import ModelCache
project = Project.open({str(project.root)!r})
cleaning.clean(project)
ModelCache(project).scorer("1", ModelCache(project).registry.ledger.state().generation)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
