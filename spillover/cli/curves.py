"""`export-curves`."""

from pathlib import Path
from typing import Annotated

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project
from spillover.core.errors import InputError

app = typer.Typer()


@app.command()
def export_curves(
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    month: Annotated[
        str | None, typer.Argument(help="A stored month of ratings, such as 2025-01. The latest by default.")
    ] = None,
    applications: Annotated[
        Path | None, typer.Option(help="Score this file, and export its curves in place of the borrowers'.")
    ] = None,
    version: Annotated[
        str | None, typer.Option(help="With --applications, a number or `challenger`.")
    ] = None,
    months: Annotated[int, typer.Option(min=1, help="How far each curve goes.")] = 60,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write cumulative and marginal PDs for an IFRS 9 engine, with a row for each exposure and month."""
    if month and applications:
        raise InputError("Give a stored month or --applications, not both.")
    if version and not applications:
        raise InputError("A stored month has its own version, so --version needs --applications.")
    opened = open_project(project)
    from spillover.serving import curve_export

    if applications:
        parts = curve_export.of_applications(opened, applications, version, months)
    else:
        parts = curve_export.of_borrowers(opened, month, months)
    done = curve_export.export(opened, parts, out, applications)
    lines = [f"Wrote {months} months for each of {done['exposures']:,} exposures into {out}."]
    if done["extrapolated_from"]:
        lines.append(f"From month {done['extrapolated_from']} they are beyond the data, and `extrapolated`.")
    finish(done, as_json, *["Simulated data."] * opened.settings.simulated, *lines)
