"""Runs jobs on a Ray cluster. A job is a function and a few ids, and its results go to the shared folder."""

import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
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
def connected(project: Project) -> Iterator[bool]:
    """Gives whether there is a cluster. An outer block lets workers keep their rows between calls."""
    if not project.settings.services.ray:
        yield False
        return
    require_extra("ray")
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            address = project.settings.services.address("ray")
            try:
                # Ray itself keeps trying for many minutes.
                parts = urlsplit(f"//{address.removeprefix('ray://')}")
                socket.create_connection((parts.hostname, parts.port or 0), 10).close()
                ray.init(address, log_to_driver=False, configure_logging=False, logging_level=logging.ERROR)
            except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise failure(project, "ray", error) from None
            stack.callback(ray.shutdown)
        # Ray prints news of lost nodes, and standard output holds only results.
        stack.enter_context(redirect_stdout(sys.stderr))
        yield True


def cores(project: Project) -> int:
    with connected(project):
        import ray

        return max(int(ray.cluster_resources().get("CPU", 0)), 1)


def spread(project: Project, jobs: Sequence[Job]) -> list[Any]:
    """Run the jobs on the cluster, and give their results in order."""
    with connected(project):
        import ray

        has_gpus = project.settings.training.device != "cpu" and bool(ray.cluster_resources().get("GPU"))
        work, address = ray.remote(_work), project.settings.services.address("ray")

        def submit(job: Job) -> Any:
            gpus = int(job.wants_gpu and has_gpus)
            placed = work.options(name=job.name, num_cpus=1, num_gpus=gpus, max_retries=RETRIES)
            return placed.remote(project.root, address, library_versions(), job)

        futures = list(map(submit, jobs))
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
    while not ray.wait([future], timeout=5)[0]:
        if ray.cluster_resources().get(resource):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > PATIENCE_SECONDS:
            raise failure(project, "ray", f"it has had no {resource} for {PATIENCE_SECONDS} seconds")
    return ray.get(future)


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
