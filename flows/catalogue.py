"""What each flow does and what its runs are called, however they are started."""

from collections.abc import Callable, Mapping
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Any

from spillover.core.project import Project
from spillover.data import later_failure
from spillover.flows.runtime import failures, last_runs

# The module that has each flow's steps, as a function of the flow's name.
MODULES = {
    "refresh": "monthly",
    "retrain": "monthly",
    "monitor": "monitoring",
    "rate": "rating",
    "compare": "studies",
    "tune": "studies",
}


def perform(
    project: Project,
    flow: str,
    as_of: date | None,
    run: Callable[..., Any],
    publish_table: Callable[..., object],
    **options: Any,
) -> dict[str, Any]:
    """The body of every flow. `run` makes a task of each step, and `publish_table` an artifact of some rows."""
    steps = getattr(import_module(f"spillover.flows.{MODULES[flow]}"), flow)
    name = title(flow, options)
    with last_runs.recorded(project, name), later_failure.noted(project, name):
        result: dict[str, Any] = steps(project, as_of, run=run, **options)
    failures.resolve(project, name, as_of or date.max)
    if flow == "monitor":
        publish_table(
            [*result["alerts"], *result["warnings"]],
            key=f"monitor-{'portfolio-' * options.get('portfolio', False)}{result['month'] or 'undated'}",
            description=f"Status of version {result['version']}: {result['status']}",
        )
    return result


def title(flow: str, options: Mapping[str, Any]) -> str:
    """What tells a run for the portfolio model from the application model's, as on the command line."""
    return flow + " --portfolio" * bool(options.get("portfolio"))


def run_name(folder: Path | str, flow: str, as_of: date | None) -> str:
    return f"{Path(folder).name}: {flow} as of {as_of or date.today()}"
