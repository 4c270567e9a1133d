"""The Prefect flows."""

from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from spillover.core.project import Project
from spillover.flows import monitoring, monthly, studies
from spillover.flows.runtime import failures


def as_task(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    # Arguments and results bypass Prefect, which would hash whole tables and hold them until the flow ends.
    # Steps do their own caching, by content.
    calls, results = [partial(function, *arguments)], []
    task(lambda: results.append(calls.pop()()), name=name, cache_policy=NO_CACHE, persist_result=False)()
    return results.pop()


@flow(name="refresh")
def refresh(folder: Path, as_of: date) -> dict[str, Any]:
    result = monthly.refresh(project := Project.open(folder), as_of, as_task)
    failures.resolve(project, "refresh", as_of)
    return result


@flow(name="retrain")
def retrain(
    folder: Path, as_of: date, models: list[str] | None = None, seed: int | None = None
) -> dict[str, Any]:
    result = monthly.retrain(project := Project.open(folder), as_of, models or (), seed, as_task)
    failures.resolve(project, "retrain", as_of)
    return result


@flow(name="compare")
def compare(
    folder: Path, as_of: date, models: list[str] | None, tables: list[str] | None, seeds: int
) -> dict[str, Any]:
    return studies.compare(Project.open(folder), as_of, models or (), tables or (), seeds, as_task)


@flow(name="tune")
def tune(
    folder: Path, as_of: date, models: list[str] | None, seconds: float, trials: int | None
) -> dict[str, Any]:
    return studies.tune(Project.open(folder), as_of, models or (), seconds, trials, as_task)


@flow(name="monitor")
def monitor(folder: Path, as_of: date | None = None) -> dict[str, Any]:
    result = monitoring.monitor(project := Project.open(folder), as_of, as_task)
    failures.resolve(project, "monitor", as_of or date.max)
    create_table_artifact(
        [*result["alerts"], *result["warnings"]],
        key=f"monitor-{result['month'] or 'undated'}",
        description=f"Status of version {result['version']}: {result['status']}",
    )
    return result
