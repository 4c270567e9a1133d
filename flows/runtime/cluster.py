"""Ray, through prefect-ray. A job is a function and a few ids, and its results go to the shared folder."""

import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from spillover.core import telemetry
from spillover.core.errors import InputError
from spillover.core.progress import each
from spillover.core.project import Project
from spillover.core.services import failure, require_extra
from spillover.core.settings import SETTINGS_FILE
from spillover.core.settings.services import VARIABLES
from spillover.models.libraries import library_versions

# A job is run again this many times when its worker is lost.
RETRIES = 5
# How long a cluster may lack what a job needs, while a lost worker is replaced.
PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Job:
    name: str
    # Workers import it, and call it with the project and then the arguments.
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    wants_gpu: bool = False


@contextmanager
def connected(project: Project) -> Iterator[Any]:
    """The task runner, or None without a cluster. An outer block lets workers keep their rows between calls."""
    if not project.settings.services.ray:
        yield None
        return
    require_extra("ray")
    import ray
    from prefect_ray import RayTaskRunner

    class Runner(RayTaskRunner):
        @staticmethod
        def _run_prefect_task(*_: Any, task: Any, parameters: dict[str, Any], **__: Any) -> Any:
            # Prefect's engine would call its server, which may be private to the machine that began the run.
            return task.fn(**parameters)

    address = project.settings.services.address("ray")
    options = {"log_to_driver": False, "configure_logging": False, "logging_level": logging.ERROR}
    runner = Runner(address, options)
    try:
        if not ray.is_initialized():
            # Ray itself keeps trying for many minutes.
            parts = urlsplit(f"//{address.removeprefix('ray://')}")
            socket.create_connection((parts.hostname, parts.port or 0), 10).close()
        runner.__enter__()
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise failure(project, "ray", error) from None
    try:
        # Ray prints news of lost nodes, and standard output holds only results.
        with redirect_stdout(sys.stderr):
            yield runner
    finally:
        runner.__exit__(None, None, None)


def cores(project: Project) -> int:
    with connected(project):
        import ray

        return max(int(ray.cluster_resources().get("CPU", 0)), 1)


def spread(project: Project, jobs: Sequence[Job]) -> list[Any]:
    """Run the jobs on the cluster, and give their results in order."""
    with connected(project) as runner:
        import ray
        from prefect import task
        from prefect_ray.context import remote_options

        has_gpus = project.settings.training.device != "cpu" and bool(ray.cluster_resources().get("GPU"))

        def submit(job: Job) -> Any:
            with remote_options(num_cpus=1, num_gpus=int(job.wants_gpu and has_gpus), max_retries=RETRIES):
                work = partial(
                    _work, project.root, project.settings.services.address("ray"), library_versions(), job
                )
                return runner.submit(task(lambda: work(), name=job.name), {})

        # In an empty context, or Prefect would send along the calling task and every table that it holds.
        futures = [Context().run(submit, job) for job in jobs]
        try:
            return [
                _result(project, future, "GPU" if job.wants_gpu and has_gpus else "CPU")
                for job, future in each(list(zip(jobs, futures, strict=True)), "On the cluster")
            ]
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError):
                raise InputError(str(error.cause)) from None
            raise
        except (ray.exceptions.RayError, ConnectionError) as error:
            raise failure(project, "ray", error) from None


def _result(project: Project, future: Any, resource: str) -> Any:
    import ray

    last_seen = time.monotonic()
    while not ray.wait([future.wrapped_future], timeout=5)[0]:
        if ray.cluster_resources().get(resource):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > PATIENCE_SECONDS:
            raise failure(project, "ray", f"it has had no {resource} for {PATIENCE_SECONDS} seconds")
    return future.result()


def _work(root: Path, address: str, libraries: dict[str, str], job: Job) -> Any:
    """Runs on a worker."""
    telemetry.switch_off_telemetry()
    worker = f"The Ray worker {socket.gethostname()}"
    if not (root / SETTINGS_FILE).is_file():
        raise InputError(f"{worker} cannot see {root}. Mount the project at that path on every worker.")
    # A fit is stored under its libraries' versions, so one made with others would never be found.
    if other := sorted({name for name, _ in libraries.items() ^ library_versions().items()}):
        raise InputError(f"{worker} has other versions of {', '.join(other)}. Install the same everywhere.")
    # A fit's key depends on whether there is a cluster, and only the driver may have been told of it.
    os.environ[VARIABLES["ray"]] = address
    return job.function(Project.open(root), *job.arguments)
