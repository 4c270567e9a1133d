"""A Ray cluster of two nodes. Every result is set beside the embedded run's."""

import ipaddress
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.features.store import materialise
from spillover.flows import monthly, studies
from spillover.flows.runtime import cluster, cluster_jobs
from spillover.models.registry.versions import Registry
from spillover.models.training import candidates, comparison, tuning
from tests.support import AS_OF, copy_project, servers, spillover
from tests.support.processes import eventually


@pytest.fixture(scope="module")
def ray_cluster(system_tier):
    with pytest.MonkeyPatch.context() as patch, servers.ray_cluster() as running:
        for name, value in servers.RAY_SWITCHES.items():
            patch.setenv(name, value)
        yield running


def working_on(node, title):
    for process in node.processes():
        with suppress(psutil.Error):
            if " ".join(process.cmdline()).startswith(f"ray::{title}"):
                return True
    return False


def test_a_retrain_survives_the_loss_of_a_node(trained, project, ray_cluster):
    head, other, on_a_node, _ = ray_cluster
    shutil.rmtree(project.root / ".spillover")
    command = ["retrain", "--as-of", AS_OF, "--model", "blend", "--json", "--project", project.root]
    with ThreadPoolExecutor(1) as background:
        run = background.submit(spillover, *command, env={"SPILLOVER_RAY_ADDRESS": on_a_node})
        eventually(lambda: run.done() or working_on(other, "snapshots"), servers.SECONDS)
        assert not run.done(), run.result()
        for process in [*head.processes(), *other.processes()]:
            with suppress(psutil.NoSuchProcess):
                for end in (end for found in process.net_connections() for end in (found.laddr, found.raddr)):
                    assert not end or ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback
        other.kill()
        run.result()
    assert Registry(project).get().checksum == Registry(trained).get().checksum
    assert Registry(project).get().generation == Registry(trained).get().generation


def test_all_the_work_is_done_on_the_cluster_with_the_embedded_results(
    project, tmp_path, use, ray_cluster, monkeypatch
):
    def results(project):
        table = studies.compare(project, AS_OF, ["xgboost-graph"], ["control"])["csv"]
        tuned = studies.tune(project, AS_OF, ["xgboost"], trials=tuning.ROUND * 2 + 1)["models"]
        predictions = monthly.retrain(project, AS_OF, ["logistic", "xgboost"])["predictions"]
        return (
            pd.read_csv(table).drop(columns="fit_seconds").to_csv(),
            tuned,
            pd.read_parquet(predictions).to_csv(),
        )

    embedded = results(copy_project(project, tmp_path / "embedded"))
    shutil.rmtree(project.root / ".spillover")
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    for module, work in [
        (materialise, "take_snapshot"),
        (candidates, "fit_bundle"),
        (comparison, "fit_bundle"),
        (tuning, "validation_auc"),
    ]:
        monkeypatch.setattr(module, work, None)
    project = use(project, ray=ray_cluster[-1])
    with cluster.connected(project):
        assert results(project) == embedded

        def gpus(_):
            import ray

            return len(ray.get_gpu_ids())

        asked = [
            cluster.Job(name, gpus, (), cluster_jobs.wants_gpu(name))
            for name in ("xgboost", "fusion", "blend")
        ]
        assert cluster.spread(project, asked) == [0, 1, 1]

        unmounted = Project(tmp_path / "unmounted")
        vars(unmounted)["settings"] = project.settings
        with pytest.raises(InputError, match=r"^The Ray worker .* Mount the project"):
            cluster.spread(unmounted, asked[:1])
