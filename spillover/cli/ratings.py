"""`rate`, `watchlist` and `explain`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spillover.cli.shared import (
    HERE,
    AsOfOption,
    HorizonsOption,
    JsonOption,
    ProjectOption,
    finish,
    open_project,
    table,
)
from spillover.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

MOST_FIRMS, MOST_FACTORS, MOST_PARTIES = 20, 10, 8


@app.command()
def rate(
    project: ProjectOption = HERE,
    as_of: AsOfOption = None,
    out: Annotated[Path | None, typer.Option(help="Also write the ratings to this CSV file.")] = None,
    horizons: HorizonsOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Rate a stored month anew.")] = False,
    by: Annotated[str | None, typer.Option(help="With --replace, your name, for the audit trail.")] = None,
    reason: Annotated[str | None, typer.Option(help="With --replace, why.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Rate every borrower as known before --as-of, update the watchlist, and store the month.

    Without --as-of, it is today or, if earlier, the last month's start that the feeds cover.
    """
    if (by or reason) and not replace:
        raise InputError("--by and --reason are for replacing a stored month. Add --replace.")
    opened = open_project(project)
    from spillover.core.spreadsheets import write_csv
    from spillover.flows import runs
    from spillover.serving import curves
    from spillover.serving.ratings.exports import destination
    from spillover.serving.ratings.stored import Ratings

    asked = curves.portfolio_horizons(opened, horizons)
    replacing = {"by": by or "", "reason": reason or ""} if replace else {}
    with destination(opened, out) if out else nullcontext() as partial:
        result = runs.start(opened, "rate", as_of.date() if as_of else None, **replacing)
        if partial:
            write_csv(curves.ratings_with(opened, Ratings(opened).get(result["month"]), asked), partial)
    hint = ["Horizons are columns of --out: add it, here or to `spillover ratings`."] * bool(
        asked and not out
    )
    finish(result | {"out": out and str(out)}, as_json, *_describe_month(result, out), *hint)


@app.command()
def ratings(
    month: Annotated[str | None, typer.Argument(help="Such as 2025-01. The latest by default.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the month's ratings to this CSV file.")] = None,
    horizons: HorizonsOption = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Rate the month again from what is stored. Exits with 1 if it differs."),
    ] = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """List the stored months of ratings, and export or reproduce one. Your files are not read."""
    opened = open_project(project)
    from spillover.serving.ratings.stored import Ratings

    stored = Ratings(opened)
    rated = stored.get(month)
    months = [
        {"month": of.month, "as_of": of.as_of, "version": of.version} | of.totals
        for of in ([rated] if month or out or check else stored.months().values())
    ]
    result: dict[str, Any] = {"months": months}
    counts = ["borrowers", "in_default", "exposure", "expected_loss", "watchlist"]
    rows = [[of["as_of"], of["version"], *(f"{of[name]:,.0f}" for name in counts)] for of in months]
    lines = [table(["as of", "version", *(name.replace("_", " ") for name in counts)], rows)]
    if out:
        from spillover.serving.curves import ratings_with, read_horizons
        from spillover.serving.ratings.exports import export

        export(opened, ratings_with(opened, rated, read_horizons(horizons)), out)
        result["out"] = str(out)
        lines.append(f"Wrote {out}.")
    if check:
        from spillover.serving.ratings.reproducing import reproduce

        result |= reproduce(opened, rated)
        differing = ", ".join(f"`{name}` for {count:,}" for name, count in result["differences"].items())
        lines.append(f"Rated again, the month {f'differs: {differing}' if differing else 'is the same'}.")
    finish(result, as_json, *["Simulated data."] * opened.settings.simulated, *lines)
    raise typer.Exit(0 if result.get("matches", True) else 1)


@app.command()
def watchlist(
    month: Annotated[str | None, typer.Argument(help="Such as 2025-01. The latest by default.")] = None,
    by: Annotated[
        str | None, typer.Option(help="A column of the book to split by, such as the manager.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A CSV file or, with --by, a new folder for a file of each value.")
    ] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Show a stored month's watchlist, the largest rise in expected loss first."""
    opened = open_project(project)
    from spillover.serving.ratings import exports
    from spillover.serving.ratings import watchlist as listing
    from spillover.serving.ratings.stored import Ratings

    rated, by = Ratings(opened).get(month), by or opened.settings.watchlist.by
    firms = listing.watchlist(opened, rated, by)
    parts = listing.parts(firms, by) if by else {}
    if out and by and not out.suffix:
        exports.export_parts(opened, parts, out)
    elif out:
        exports.export(opened, firms, out)
    groups = [
        {"value": value, "firms": len(rows)} | rows[["exposure", "expected_loss_rise"]].sum().to_dict()
        for value, rows in parts.items()
    ]
    sums = [
        [of["value"], of["firms"], f"{of['exposure']:,.0f}", f"{of['expected_loss_rise']:+,.0f}"]
        for of in groups
    ]
    finish(
        {
            "month": rated.month,
            "by": by,
            "groups": groups,
            "firms": as_json and listing.records(firms),
            "out": out and str(out),
        },
        as_json,
        *["Simulated data."] * opened.settings.simulated,
        *_describe_watchlist(firms, by),
        *["", table([str(by), "firms", "exposure", "rise in expected loss"], sums[:MOST_FIRMS])] * bool(by),
        "",
        f"{rated.month}: {_movements(rated.totals)}",
        f"Wrote {out}." if out else "Next: spillover explain FIRM",
    )


@app.command()
def explain(
    firm: Annotated[str, typer.Argument(help="A borrower's id, or an alias of it.")],
    start: Annotated[
        str | None,
        typer.Option("--from", help="A stored month, such as 2024-12. The one before --to by default."),
    ] = None,
    end: Annotated[str | None, typer.Option("--to", help="A later one. The latest by default.")] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Say why a borrower's rating moved between two stored months."""
    opened = open_project(project)
    from spillover.serving.ratings import movement

    result = movement.explain(opened, firm, start, end)
    finish(result, as_json, *["Simulated data."] * result["simulated"], *describe_movement(result))


def describe_movement(result: dict[str, Any], most: int = MOST_FACTORS) -> list[str]:
    from spillover.serving.ratings.movement import steps

    old, new = result["from"], result["to"]
    parties = [
        [
            of["party"],
            of["role"],
            f"{of['old_share']:.0%}",
            f"{of['new_share']:.0%}",
            of["default_date"] or "",
            f"{of['log_odds']:+.2f}",
        ]
        for of in result["counterparties"][: min(most, MOST_PARTIES)]
    ]
    header = ["counterparty", "is", f"share, {old['month']}", new["month"], "defaulted", "effect, log-odds"]
    return [
        f"{result['firm_id']} went from grade {old['grade']} in {old['month']} to {new['grade']} in {new['month']}.",
        table(
            ["factor", old["month"], new["month"], "effect, points"],
            [[*step[:3], f"{100 * step.effect:+.2f}"] for step in steps(result, most)],
        ),
        *["", table(header, parties)] * bool(parties),
    ]


def describe_story(story: dict[str, Any]) -> list[str]:
    """Of the demo."""
    suppliers, days = story["suppliers"], story["median_days_of_warning"]
    rows = [
        [
            of["firm_id"],
            *("" if of[name] is None else f"{of[name]:.1%}" for name in ("share", "previous_pd", "pd")),
            of["entered_by"] or "",
            of["defaulted"] or "",
        ]
        for of in suppliers[:MOST_PARTIES]
    ]
    return [
        f"{story['customer']}, a customer of {len(suppliers)} borrowers, failed on {story['failed']}. "
        f"On {story['as_of']}, {story['listed']} of them were on the watchlist, "
        f"{story['listed'] - story['listed_before']} newly.",
        f"{story['defaulted']} have defaulted since ({story['defaulted'] / len(suppliers):.0%}, against "
        f"{story['others_defaulted']:.0%} of the other borrowers). {story['warned']} of those were on the list first"
        + (f", by a median of {days:.0f} days." if story["warned"] else "."),
        "",
        table(["supplier", "share of receipts", "PD before", "PD after", "entered by", "defaulted"], rows),
        "",
        *describe_movement(story["explanation"], most=4),
    ]


def _describe_month(result: dict[str, Any], out: Path | None) -> list[str]:
    done = {"stored": "Rated", "replaced": "Rated anew"}.get(result["status"], "Stored already:")
    rules = [(rule, f"{count:,}") for rule, count in result["entered_by"].items()]
    return [
        *["Simulated data."] * result["simulated"],
        f"{done} {result['borrowers']:,} borrowers as of {result['as_of']}, with version {result['version']}. "
        f"{result['in_default']:,} are in default.",
        f"Exposure {result['exposure']:,.0f}, expected loss {result['expected_loss']:,.0f}.",
        _movements(result),
        *[table(["rule", "entered"], rules)] * bool(rules),
        *[f"Wrote {out}."] * bool(out),
        *[f"Page: {result['report']}"] * bool(result["report"]),
        "Next: spillover watchlist",
    ]


def _describe_watchlist(firms: "pd.DataFrame", by: str | None) -> list[str]:
    from spillover.serving.ratings.watchlist import briefly, records

    rows = [
        [
            of["firm_id"],
            *[briefly(of[name]) for name in filter(None, [by])],
            f"{of['expected_loss']:,.0f}",
            f"{of['expected_loss_rise']:+,.0f}",
            f"{of['pd']:.1%}",
            of["grade"],
            of["previous_grade"] or "",
            of["watch_since"],
            of["watch_note"],
        ]
        for of in records(firms.head(MOST_FIRMS))
    ]
    header = ["firm", *filter(None, [by]), "expected loss", "rise", "PD", "grade", "was", "since", "why"]
    more = len(firms) - len(rows)
    return [
        *[table(header, rows)] * bool(rows),
        *[f"... and {more:,} more. --out writes them all."] * bool(more),
    ]


def _movements(totals: dict[str, Any]) -> str:
    return "{watchlist:,} firms are on the watchlist: {entered:,} entered, and {left:,} left.".format_map(
        totals
    )
