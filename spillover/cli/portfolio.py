"""`portfolio`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project, table
from spillover.core.errors import InputError

app = typer.Typer()

MOST_IN_JSON, MOST_ROWS, MOST_GROUPS = 100, 12, 5


@app.command()
def portfolio(
    month: Annotated[str | None, typer.Argument(help="Such as 2025-01. The latest by default.")] = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Where the migration starts. The month before by default.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="A column of the book, instead of the sector.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new folder, for a CSV file of each table.")] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Show a stored month's exposure, expected loss, migration and concentration, and write its page."""
    opened = open_project(project)
    if out and (out.exists() or out.suffix.lower() == ".csv"):
        raise InputError(f"There are several tables, so name a new folder for --out, not {out}.")
    from spillover.monitoring.pages.portfolio import summary, write_page
    from spillover.monitoring.portfolio import figures
    from spillover.serving.ratings.exports import export_parts

    found = figures.portfolio(opened, month, start, by)
    if out:
        export_parts(opened, found.tables, out)
    page = write_page(opened, found, standing=not (month or start or by))
    result = summary(found, MOST_IN_JSON)
    finish(
        result | {"simulated": opened.settings.simulated, "report": str(page), "out": out and str(out)},
        as_json,
        *["Simulated data."] * opened.settings.simulated,
        "\n\n".join(_describe(result)),
        "",
        *[f"Wrote {out}."] * bool(out),
        f"Page: {page}",
    )


def _describe(result: dict[str, Any]) -> list[str]:
    total, sectors, moves = result["total"], result["sectors"], result["migration"]
    parts = [
        f"On {result['as_of']}, {total['borrowers']:,} borrowers owed {total['exposure']:,.0f}. Version "
        f"{result['version']} expects a loss of {total['expected_loss']:,.0f}, "
        f"of which {total['performing_expected_loss']:,.0f} on those that are not in default.",
        _totals("month", "month", result["months"][-MOST_ROWS:]),
        _totals("grade", "grade", result["grades"]),
    ]
    if sectors:
        more = f"\n... and {len(sectors) - MOST_ROWS:,} more." * (len(sectors) > MOST_ROWS)
        parts.append(_totals(result["by"], "value", sectors[:MOST_ROWS]) + more)
    if moves:
        rows = [
            [grade, *(count or "" for count in row.values())] for grade, row in moves["borrowers"].items()
        ]
        parts.append(table([f"since {moves['from']}", *moves["borrowers"]["new"]], rows))
    if groups := result["groups"][:MOST_GROUPS]:
        rows = [
            [of["party"], of["kind"], of["borrowers"], f"{of['exposure']:,.0f}", f"{of['share']:.2%}"]
            for of in groups
        ]
        parts.append(table(["group of", "connected by", "borrowers", "exposure", "share"], rows))
    if customers := [of for of in result["counterparties"] if of["role"] == "customer"][:MOST_GROUPS]:
        rows = [
            [
                of["party"],
                of["borrowers"],
                of["dependent"],
                f"{of['weighted_exposure']:,.0f}",
                f"{of['share']:.2%}",
            ]
            for of in customers
        ]
        parts.append(
            table(["outside customer", "borrowers", "dependent", "weighted exposure", "share"], rows)
        )
    return parts


def _totals(title: str, key: str, rows: list[dict[str, Any]]) -> str:
    return table(
        [title, "borrowers", "exposure", "mean PD", "expected loss"],
        [
            [
                of[key],
                f"{of['borrowers']:,}",
                f"{of['exposure']:,.0f}",
                "" if of["pd"] is None else f"{of['pd']:.2%}",
                f"{of['expected_loss']:,.0f}",
            ]
            for of in rows
        ],
    )
