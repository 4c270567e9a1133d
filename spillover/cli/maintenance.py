"""`clean`, `repair` and `erase`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project

app = typer.Typer()


@app.command()
def clean(project: ProjectOption = HERE, as_json: JsonOption = False) -> None:
    """Apply [retention], and reclaim the space that no registered model or logged decision needs."""
    opened = open_project(project)
    from spillover.flows.steps import cleaning

    result = cleaning.clean(opened)
    finish(
        result,
        as_json,
        *[f"Decisions that expired: {result['expired_decisions']:,}."] * bool(result["expired_decisions"]),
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


@app.command()
def erase(
    party: Annotated[str, typer.Argument(metavar="ID", help="The id of a firm, an owner or another party.")],
    by: Annotated[str, typer.Option("--by", help="The person who answers for it, for the audit trail.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")
    ] = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Replace a party's id and aliases with pseudonyms in all that Spillover stores. It cannot be undone."""
    opened = open_project(project)
    from spillover.flows.erasure import erasing

    result = erasing.erase(opened, party, by, dry_run)
    finish(result, as_json, *_describe_erasure(result))


def _describe_erasure(result: dict[str, Any]) -> Iterator[str]:
    ids = ", ".join(result["ids"]) or "the party"
    if result["dry_run"]:
        yield f"Nothing was changed. Without --dry-run, {ids} would be replaced in:"
    else:
        yield f"Erased {ids}. The party is now {result['pseudonym']}, also in later deliveries and requests."
    for kind, counts in (("file", result["files"]), ("row", result["rows"])):
        yield from (f"  {place}: {count:,} {kind}{'s' * (count != 1)}" for place, count in counts.items())
    sections = {
        "Check these yourself. The id may mean something else there, or their format is unknown": result[
            "left"
        ],
        "Your tables named the party when they were last read, and are never changed": [
            f"{table}: {source}" for table, source in result["sources"].items()
        ],
        "Your own files in this folder that have the id": result["your_files"],
        "Beyond Spillover's reach": result["beyond_reach"],
    }
    for heading, lines in sections.items():
        if lines:
            yield from (f"{heading}:", *(f"  {line}" for line in lines))
