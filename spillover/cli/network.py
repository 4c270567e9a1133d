"""`stress` and `export-graph`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project, table
from spillover.core.errors import InputError
from spillover.monitoring.stress_limits import FEWEST_DRAWS, MOST_DRAWS, MOST_ROUNDS, ROUNDS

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
    version: Annotated[
        str | None, typer.Option(help="Instead of the portfolio champion or, without one, the champion.")
    ] = None,
    rounds: Annotated[
        int, typer.Option(min=1, max=MOST_ROUNDS, help="How many steps the shock takes from firm to firm.")
    ] = ROUNDS,
    draws: Annotated[
        int | None,
        typer.Option(
            min=FEWEST_DRAWS, max=MOST_DRAWS, help="Of who defaults in turn. 20, or fewer in a large book."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For those draws.")] = 0,
    name: Annotated[str | None, typer.Option(help="What to call the scenario and its files.")] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Give the loss if some firms default, on them and on the firms around them. It changes nothing stored."""
    opened = open_project(project)
    from spillover.monitoring.pages.stress import stress_test

    where = [*(f"{_sector_column(opened, version)}={sector}" for sector in sectors or []), *(where or [])]
    result = stress_test(opened, firms or [], where, version, rounds, draws, seed, name)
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
    from spillover.monitoring.stress import stress_version

    found = stress_version(project, version)
    if column := sector_column(project.settings, Registry(project, found.portfolio).load(found).spec):
        return column.column
    raise InputError(
        "No column looks like a sector. Set `sector` under [segments], or use --where COLUMN=VALUE."
    )


def _describe_stress(result: dict[str, Any]) -> list[str]:
    near, loss = result["neighbours"], result["loss"]
    lines = [
        f"Firms supposed to default before {result['month']}: {result['defaulted']:,}. "
        f"Borrowers among them: {result['shocked']['borrowers']:,}. Borrowers next to them: {near['borrowers']:,}.",
        f"Expected loss goes from {loss['before']:,.0f} to {loss['after']:,.0f}, by version {result['version']}.",
    ]
    if near["borrowers"]:
        lines.append(f"The neighbours' mean PD goes from {near['pd_before']:.2%} to {near['pd_after']:.2%}.")
    rounds = [
        [
            of["round"] or "0, the shocked borrowers",
            f"{of['extra_defaults']:+,.2f}",
            f"{of['added_loss']:+,.0f}",
            f"{of['error']:,.0f}" * (of["round"] > 1),
        ]
        for of in result["rounds"]
    ]
    lines += ["", table(["round", "added defaults", "added loss", "standard error"], rounds), ""]
    rows = [
        [
            firm["firm_id"],
            ", ".join(f"{relation} {share:.0%}" for relation, share in firm["shares"].items()),
            f"{firm['exposure']:,.0f}",
            f"{firm['pd_before']:.2%}",
            f"{firm['pd_after']:.2%}",
            f"{firm['grade_before']} to {firm['grade_after']}",
            f"{firm['added_loss']:+,.0f}",
        ]
        for firm in result["most_exposed"][:SHOWN]
    ]
    if rows:
        header = ["most exposed", "share", "exposure", "PD before", "PD after", "grade", "added loss"]
        lines += [table(header, rows), ""]
    notes = [*filter(None, [result["warning"]]), *result["remarks"], result["note"]]
    return [*lines, *notes, f"Page: {result['report']}"]
