"""The Prefect flows."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from prefect import flow, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from book.project import Project
from flows import monitoring, monthly, studies


def as_task(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    # The closure keeps Prefect from walking and hashing whole tables. Steps do their own caching, by content.
    return task(lambda: function(*arguments), name=name, cache_policy=NO_CACHE, persist_result=False)()


@flow(name="refresh")
def refresh(folder: Path, as_of: date) -> dict[str, Any]:
    return monthly.refresh(Project.open(folder), as_of, as_task)


@flow(name="retrain")
def retrain(
    folder: Path, as_of: date, models: list[str] | None = None, seed: int | None = None
) -> dict[str, Any]:
    return monthly.retrain(Project.open(folder), as_of, models or (), seed, as_task)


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
    result = monitoring.monitor(Project.open(folder), as_of, as_task)
    create_table_artifact(
        [*result["alerts"], *result["warnings"]],
        key=f"monitor-{result['month'] or 'undated'}",
        description=f"Status of version {result['version']}: {result['status']}",
    )
    return result
