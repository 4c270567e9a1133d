"""`status` and the commands that change the champion."""

from dataclasses import replace
from typing import Annotated

import typer

from flows.commands.shared import HERE, JsonOption, ProjectOption, finish, open_project, table

app = typer.Typer()


@app.command()
def status(project: ProjectOption = HERE, as_json: JsonOption = False) -> None:
    """Show the champion, the challenger and every version."""
    from models.registry import Registry

    registry = Registry(open_project(project))
    state = registry.ledger.state()
    versions = [{"version": v.version, "model": v.model, "as_of": v.as_of} for v in registry.versions()]
    roles = {state.champion: "champion", state.challenger: "challenger"}
    finish(
        {"champion": state.champion, "challenger": state.challenger, "versions": versions},
        as_json,
        table(
            ["version", "model", "as of", "role"],
            ([*v.values(), roles.get(v["version"], "")] for v in versions),
        ),
    )


@app.command()
def promote(
    version: str,
    by: Annotated[str, typer.Option(help="Who approves it.")],
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Make a version the champion."""
    opened = open_project(project)
    from book.ledger import Entry
    from models.registry import Registry
    from models.tracking import Tracking

    registry = Registry(opened)
    with opened.lock():
        number, state = registry.get(version).version, registry.ledger.state()
        state = replace(
            state, champion=number, challenger=None if state.challenger == number else state.challenger
        )
        registry.ledger.append(Entry("promote", by, state, {"version": number, "approved": True}))
        Tracking(opened).mirror()
    finish({"champion": number}, as_json, f"Version {number} is the champion.")
