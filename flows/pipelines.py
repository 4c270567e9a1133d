"""The Prefect flows."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow, runtime, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from spillover.core.project import Project
from spillover.flows import catalogue


def as_task(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """`name` is a verb, which names the task, and then what this run of it works on."""
    # Arguments and results bypass Prefect, which would hash whole tables and hold them until the flow ends.
    # Steps do their own caching, by content.
    calls, results = [partial(function, *arguments)], []
    task(
        lambda: results.append(calls.pop()()),
        name=name.split()[0],
        # Prefect would take text for a template.
        task_run_name=lambda: name,
        cache_policy=NO_CACHE,
        persist_result=False,
    )()
    return results.pop()


def _run_name() -> str:
    given = runtime.flow_run.parameters
    return catalogue.run_name(
        given["folder"], catalogue.title(runtime.flow_run.flow_name, given), given["as_of"]
    )


def _perform(name: str, folder: Path, as_of: date | None, **options: Any) -> dict[str, Any]:
    return catalogue.perform(Project.open(folder), name, as_of, as_task, create_table_artifact, **options)


@flow(name="refresh", flow_run_name=_run_name)
def refresh(folder: Path, as_of: date) -> dict[str, Any]:
    return _perform("refresh", folder, as_of)


@flow(name="retrain", flow_run_name=_run_name)
def retrain(
    folder: Path,
    as_of: date,
    models: Sequence[str] = (),
    seed: int | None = None,
    portfolio: bool = False,
    by: str | None = None,
) -> dict[str, Any]:
    return _perform("retrain", folder, as_of, models=models, seed=seed, portfolio=portfolio, by=by)


@flow(name="rate", flow_run_name=_run_name)
def rate(
    folder: Path,
    as_of: date | None = None,
    by: str | None = None,
    reason: str | None = None,
) -> dict[str, Any]:
    return _perform("rate", folder, as_of, by=by, reason=reason)


@flow(name="compare", flow_run_name=_run_name)
def compare(
    folder: Path, as_of: date, models: Sequence[str], tables: Sequence[str], seeds: int
) -> dict[str, Any]:
    return _perform("compare", folder, as_of, models=models, tables=tables, seeds=seeds)


@flow(name="tune", flow_run_name=_run_name)
def tune(
    folder: Path, as_of: date, models: Sequence[str], seconds: float, trials: int | None
) -> dict[str, Any]:
    return _perform("tune", folder, as_of, models=models, seconds=seconds, trials=trials)


@flow(name="monitor", flow_run_name=_run_name)
def monitor(folder: Path, as_of: date | None = None, portfolio: bool = False) -> dict[str, Any]:
    return _perform("monitor", folder, as_of, portfolio=portfolio)
