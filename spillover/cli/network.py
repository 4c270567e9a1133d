"""`stress` and `export-graph`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project, table
from spillover.core.errors import InputError

if TYPE_CHECKING:
    from spillover.core.project import Project

app = typer.Typer()

SHOWN = 10


@app.command()
def stress(
    firms: Annotated[
        list[str] | None, typer.Option("--firm", help="A firm that defaults. May be repeated.")
    ] = None,
    sectors: Annotated[list[str] | None, typer.Option("--sector", help="A sector that defaults.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="The firms with this category default.")
    ] = None,
    version: Annotated[str | None, typer.Option(help="Instead of the champion.")] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Suppose that some firms default, and rescore the firms around them. It changes nothing stored."""
    opened = open_project(project)
    from spillover.monitoring.pages.stress import publish
    from spillover.monitoring.stress import run_stress

    firms = firms or []
    where = [*(f"{_sector_column(opened, version)}={sector}" for sector in sectors or []), *(where or [])]
    scenario = ", ".join([*where, *(firms if len(firms) <= 3 else [f"{len(firms)} firms"])])
    result = publish(opened, run_stress(opened, firms, where, version), scenario)
    finish(result, as_json, *["Simulated data."] * opened.settings.simulated, *_describe_stress(result))


@app.command()
def export_graph(
    month: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m"], help="Instead of the online snapshot's month.")
    ] = None,
    out: Annotated[Path | None, typer.Option(file_okay=False, help="A folder. Without it, reports/.")] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write the network as it was known at the start of a month, as CSV for Neo4j's importer."""
    opened = open_project(project)
    from spillover.core.ledger import Ledger
    from spillover.features.days import month_name, month_of, to_day
    from spillover.features.graph import export
    from spillover.features.store.feature_version import FeatureVersion

    if (current := Ledger(opened).state().generation) is None:
        raise InputError("No book has been taken in yet. Run `spillover refresh` first.")
    feature_version = FeatureVersion.open(opened, current)
    wanted = int(month_of(to_day(month.date()))) if month else feature_version.month
    if wanted > feature_version.month:
        raise InputError(
            f"The latest network is that of {month_name(feature_version.month)}. "
            "Name that month or an earlier one, or run `spillover refresh`."
        )
    opened.reports.mkdir(mode=0o700, exist_ok=True)
    network, episodes = feature_version.network(opened, wanted), feature_version.same_day.episodes
    result = export.export_graph(network, episodes, wanted, out or opened.reports)
    finish(
        result,
        as_json,
        *["Simulated data."] * opened.settings.simulated,
        f"Wrote {result['nodes']:,} nodes and {result['relationships']:,} relationships for {result['month']}.",
        f"Next: {result['command']}",
    )


def _sector_column(project: "Project", version: str | None) -> str:
    from spillover.models.registry.versions import Registry
    from spillover.monitoring.segments import sector_column

    registry = Registry(project)
    if column := sector_column(project.settings, registry.load(registry.get(version)).spec):
        return column.column
    raise InputError(
        "No column looks like a sector. Set `sector` under [segments], or use --where COLUMN=VALUE."
    )


def _describe_stress(result: dict[str, Any]) -> list[str]:
    near = result["neighbours"]
    lines = [
        f"Firms supposed to default: {result['defaulted']:,}. Borrowers next to them: {near['borrowers']:,}."
    ]
    if near["borrowers"]:
        lines.append(f"Their mean PD goes from {near['pd_before']:.2%} to {near['pd_after']:.2%}.")
    rows = [
        [
            firm["firm_id"],
            f"{firm['pd_before']:.2%}",
            f"{firm['pd_after']:.2%}",
            f"{firm['grade_before']} to {firm['grade_after']}",
        ]
        for firm in result["most_exposed"][:SHOWN]
    ]
    if rows:
        lines.append(table(["most exposed", "PD before", "PD after", "grade"], rows))
    return [*lines, *filter(None, [result["warning"]]), result["note"], f"Page: {result['report']}"]
