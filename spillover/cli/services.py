"""`services`."""

from enum import StrEnum
from typing import Annotated

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project, table

app = typer.Typer()


class Action(StrEnum):
    CHECK = "check"
    JOIN = "join"
    LEAVE = "leave"
    MOVED = "moved"
    COPIED = "copied"


ACTIONS = (
    "check: try each server. join: move the project's records to them. leave: bring its records back. "
    "moved: this folder is the project, at a new path. copied: make this copy a project of its own."
)
LEFT = "The project's records are in its folder. Next: remove [services] and the SPILLOVER_ addresses."


@app.command()
def services(
    action: Annotated[Action, typer.Argument(help=ACTIONS)] = Action.CHECK,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Check PostgreSQL, Redis, MLflow and Ray, or move the project to or from them."""
    opened = open_project(project)
    from spillover.core.services import TITLES, Tenancy
    from spillover.flows.runtime import cluster
    from spillover.flows.steps import services as steps

    if action != Action.CHECK:
        getattr(steps, action)(opened)
    if action == Action.LEAVE:
        finish(dict.fromkeys([*TITLES, "name"]), as_json, LEFT)
        return
    with cluster.connected(opened):
        steps.check(opened, *TITLES)
    settings, tenancy = opened.settings.services, Tenancy.stored(opened)
    found = {name: settings.shown(name) if getattr(settings, name) else None for name in TITLES}
    rows = [[TITLES[name], f"{at} answers" if at else "not set"] for name, at in found.items()]
    named = [f"On the servers this project is {tenancy.name}."] if tenancy else []
    finish(found | {"name": tenancy and tenancy.name}, as_json, table(["service", "state"], rows), *named)
