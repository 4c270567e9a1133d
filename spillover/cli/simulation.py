"""`spillover simulate`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from spillover.cli.shared import JsonOption, finish, table

app = typer.Typer()


@app.command()
def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    firms: Annotated[int, typer.Option(help="How many firms trade at any one time.")] = 4000,
    months: Annotated[int, typer.Option(help="How many months the book covers.")] = 48,
    seed: Annotated[int, typer.Option(help="The same seed gives the same book.")] = 0,
    contagion: Annotated[float, typer.Option(help="Scales the network's effect; 0 gives none.")] = 1.0,
    downturn: Annotated[bool, typer.Option(help="Whether the book ends in a downturn.")] = True,
    downturn_month: Annotated[int, typer.Option(help="Its first month, from 0 or from the end.")] = -3,
    failure_month: Annotated[
        int | None, typer.Option(help="The month, counted likewise, in which a large customer fails.")
    ] = None,
    extra_features: Annotated[int, typer.Option(help="Columns beyond the 25 usual features.")] = 0,
    loans_per_firm: Annotated[float, typer.Option(help="Repeat loans a year.")] = 1.2,
    payments_per_firm: Annotated[float, typer.Option(help="Payments a year.")] = 21.0,
    bank: Annotated[
        bool, typer.Option("--bank", help="A bank's book: declines, late defaults, account numbers.")
    ] = False,
    undated_links: Annotated[
        bool, typer.Option("--undated-links", help="With --bank, owners have no history.")
    ] = False,
    core_banking: Annotated[
        bool,
        typer.Option("--core-banking", help="A bank's book with a loan tape, transactions and balances."),
    ] = False,
    parquet: Annotated[
        bool | None, typer.Option("--parquet/--csv", help="Without either, only a large book is Parquet.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a simulated lender's project."""
    from spillover.core.progress import step
    from spillover.simulation import Scenario, write_project

    scenario = Scenario(
        firms=firms,
        months=months,
        seed=seed,
        contagion=contagion,
        downturn_month=downturn_month if downturn else None,
        failure_month=failure_month,
        extra_features=extra_features,
        loans_per_firm=loans_per_firm,
        payments_per_firm=payments_per_firm,
        bank=bank or core_banking,
        core_banking=core_banking,
        undated_links=undated_links,
    )
    with step(f"Simulating {firms:,} firms over {months} months"):
        rows = write_project(scenario, folder, parquet).written
    finish(
        {
            "project": folder.resolve(),
            "simulated": True,
            "first_day": scenario.start,
            "last_day": scenario.last_day,
            "rows": rows,
        },
        as_json,
        f"A simulated lender, from {scenario.start} to {scenario.last_day}, is in {folder}.\n",
        table(["table", "rows"], ((name, f"{count:,}") for name, count in rows.items())),
        f"\nNext: spillover retrain --project {shlex.quote(str(folder))}",
    )
