"""`clean` and `repair`."""

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project

app = typer.Typer()


@app.command()
def clean(project: ProjectOption = HERE, as_json: JsonOption = False) -> None:
    """Reclaim the space that no registered model or logged decision needs."""
    opened = open_project(project)
    from spillover.flows.steps import cleaning

    result = cleaning.clean(opened)
    finish(
        result,
        as_json,
        f"Freed {result['freed_bytes'] / 1e6:,.1f} MB. {result['kept_bytes'] / 1e6:,.1f} MB remain.",
    )


@app.command()
def repair(project: ProjectOption = HERE, as_json: JsonOption = False) -> None:
    """Check the stored files, and rebuild the ledger and the features if need be. Exits with 2 if damage remains."""
    opened = open_project(project)
    from spillover.flows.steps import repairing

    result = repairing.repair(opened)
    rebuilt = [f"Rebuilt {what}." for what in result["repaired"]]
    finish(result, as_json, *rebuilt, *(result["damaged"] or ["All that is stored matches its checksums."]))
    raise typer.Exit(2 if result["damaged"] else 0)
