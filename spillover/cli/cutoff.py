"""`cutoff`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project, table

app = typer.Typer()

SHOWN_APPROVALS = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)


@app.command()
def cutoff(
    version: Annotated[
        str | None, typer.Option(help="A number or `challenger`. The champion by default.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(help="The other version of the swap sets. The champion by default.")
    ] = None,
    at: Annotated[
        float | None,
        typer.Option(
            help="The PD from which to decline. By default [promotion] cutoff, or else the riskiest tenth."
        ),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(help="What a good loan earns a year, such as 0.04. By default [pricing] margin."),
    ] = None,
    lgd: Annotated[
        float | None,
        typer.Option(help="The share of its amount that a default loses. By default [portfolio] lgd."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A CSV file for every cut-off's figures and swap sets.")
    ] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Show the approval rate, bad rate and profit at each cut-off, and the swap sets at one."""
    opened = open_project(project)
    from spillover.monitoring.cutoff.analysis import analyse, as_table
    from spillover.serving.ratings.exports import export

    found = analyse(opened, version, against, at, margin, lgd)
    if out:
        export(opened, as_table(found), out)
    curve = [{name: value for name, value in point.items() if name != "swaps"} for point in found["curve"]]
    written = [f"Wrote {len(curve)} cut-offs into {out}."] if out else []
    finish(found | {"curve": curve, "out": out}, as_json, *_describe(found), *written)


def _describe(found: dict[str, Any]) -> list[str]:
    from spillover.core.pages import figure
    from spillover.monitoring.cutoff.totals import SETS

    money = ",.0f" if found["has_amounts"] else ",.1f"

    def cells(of: dict[str, Any]) -> list[str]:
        seen, expected = of["observed"], of["expected"]["all"]
        return [
            *(f"{of[name]:,.0f}" for name in ("booked", "not_booked")),
            *(figure(part["bad_rate"], ".2%") for part in (seen, expected)),
            *(figure(part["profit"], money) for part in (seen, expected)),
        ]

    header = [
        "booked",
        "not booked",
        "observed\nbad rate",
        "expected\nbad rate",
        "observed\nprofit",
        "expected\nprofit",
    ]
    marks = {
        found["lenders_cutoff"]: "as many as booked",
        found["break_even"]: "break-even",
        found["cutoff"]: "chosen",
    }
    shown = {
        next(of["cutoff"] for of in found["curve"] if of["approval_rate"] > share - 0.005)
        for share in SHOWN_APPROVALS
    }
    rows = [
        (f"{of['cutoff']:.2%}", f"{of['approval_rate']:.1%}", *cells(of), marks.get(of["cutoff"], ""))
        for of in found["curve"]
        if of["cutoff"] in {*shown, *marks}
    ]
    days = f", from {found['from']} to {found['to']}" if found["from"] else ""
    lines = [
        *["Simulated data."] * found["simulated"],
        f"Version {found['version']} on {found['applications']:,.0f} applications that it was not fitted on{days}.",
        "",
        table(["cut-off", "approved", *header, ""], rows),
    ]
    for name, other in found["against"].items():
        if other["lacking"]:
            lines += ["", f"No swap sets against {other['title']}. {other['lacking']}"]
            continue
        rate, sets = ", at the same approval rate" * (name != "decisions"), found["at"]["swaps"][name]
        lines += ["", f"Declining from {found['cutoff']:.2%}, against {other['title']}{rate}:"]
        lines.append(
            table(["", *header], [(title.lower(), *cells(sets[key])) for key, title in SETS.items()])
        )
        if other["left_out"]:
            lines.append(
                f"{other['left_out']:,.0f} applications with no out-of-sample score from it are left out."
            )
    return [
        *lines,
        "",
        "Observed figures count only booked loans, as the rest have no outcome. Expected ones count both, by PD.",
        f"Profit is over {found['horizon_months']} months, at a margin of {found['margin']:.2%} a year and an LGD of "
        f"{found['lgd']:.0%}."
        + " Each loan counts as 1: name `amount` under [borrowers]."
        * (not found["has_amounts"]),
    ]
