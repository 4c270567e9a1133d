"""The options, output and logging that all commands share."""

import json
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from spillover.core.project import Project

ProjectOption = Annotated[Path, typer.Option("--project", help="The folder that holds spillover.toml.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
AsOfOption = Annotated[
    datetime | None,
    typer.Option("--as-of", formats=["%Y-%m-%d"], help="Hide every row and outcome of this day or later."),
]
ModelsOption = Annotated[
    list[str] | None,
    typer.Option("--model", help="Only this model, or package.module:Class. May be repeated."),
]
PortfolioOption = Annotated[
    bool,
    typer.Option(
        "--portfolio", help="For the model that rates existing borrowers, not the one for applications."
    ),
]
HorizonsOption = Annotated[
    str | None,
    typer.Option("--horizons", help="Months, such as 6,12,24. Each adds a cumulative PD, as pd_6m."),
]
HERE = Path()
# Whether the command must work even if the settings are faulty.
EMERGENCY = ContextVar("emergency", default=False)


def day(as_of: datetime | None) -> date:
    return as_of.date() if as_of else date.today()


def open_project(folder: Path, *, deploying: bool = False) -> "Project":
    """Open the project, and send the libraries' logs and warnings to its log file.

    Call it before importing any of the libraries.
    With `deploying`, do not ask for the schedules to be deployed.
    """
    from spillover.core.migrations.format_2 import OUTDATED_SCHEDULES
    from spillover.core.progress import say
    from spillover.core.project import Project
    from spillover.flows.runtime import failures
    from spillover.flows.runtime.environment import prepare
    from spillover.models.registry.location import try_to_follow_move

    project = Project.open(folder, urgent=EMERGENCY.get())
    prepare(project)
    try_to_follow_move(project)
    for failure in failures.outstanding(project):
        say(f"Warning: {failure.headline} {failure.error}")
    if not deploying and (project.state / OUTDATED_SCHEDULES).exists():
        say(
            "Warning: an older release deployed this project's schedules, and they cannot run with this one. "
            "Run `spillover schedule`, with PREFECT_API_URL set if you have a Prefect server."
        )
    if EMERGENCY.get() and (fault := project.salvage_settings()):
        say(f"Warning: {fault}\nThis command goes on, but others will not until that is corrected.")
    return project


def finish(result: dict[str, Any], as_json: bool, *lines: str) -> None:
    """Print the result for a program or, without --json, the lines for a person."""
    typer.echo(json.dumps(result, default=str, allow_nan=False) if as_json else "\n".join(lines))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from tabulate import tabulate

    return tabulate(list(rows), header, disable_numparse=True)
