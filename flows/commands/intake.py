"""`validate` and `init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from flows.commands.shared import (
    HERE,
    AsOfOption,
    JsonOption,
    ProjectOption,
    day,
    finish,
    open_project,
    table,
)

app = typer.Typer()


@app.command()
def validate(
    folder: ProjectOption = HERE,
    as_of: AsOfOption = None,
    export: Annotated[Path | None, typer.Option(help="Write every offending row to this CSV file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the book and write the data-quality page. Nothing is stored."""
    from book.intake import conclude, review_book
    from book.ledger import Ledger
    from book.progress import step
    from book.quality import export_rows, page_path

    project = open_project(folder)
    with step("Checking the book"):
        review = review_book(project, Ledger(project).state().book, as_of=day(as_of))
    if export:
        export_rows(project, review.findings, export)
    conclude(project, review)
    tables = [
        (
            name,
            f"{review.counts[name].read:,}",
            len(delivery.columns.features),
            "static"
            if delivery.columns.static
            else " to ".join(dict.fromkeys([min(delivery.months), max(delivery.months)])),
            f"{sum(review.counts[name].dropped.values()):,}",
            ", ".join(f"{rate:.0%}" for rate in review.match_rates.get(name, {}).values()),
        )
        for name, delivery in review.deliveries.items()
    ]
    result = {
        "passed": True,
        "rows": {name: len(delivery.rows) for name, delivery in review.deliveries.items()},
        "reconciliation": {
            name: {"read": counts.read, "used": counts.used, "dropped": counts.dropped}
            for name, counts in review.counts.items()
        },
        "match_rates": review.match_rates,
        "payments_within_one_firm": review.within_one_firm,
        "warnings": [
            {"table": found.table, "rule": found.rule, "column": found.column or None, "message": str(found)}
            for found in review.findings
        ],
        "report": page_path(project),
    }
    finish(
        result,
        as_json,
        table(["Table", "Rows", "Features", "Months", "Left out", "Ids matched"], tables),
        f"\nThe book passed. Warnings: {len(review.findings)}. Details: {page_path(project)}",
        "Next: spillover retrain",
    )


@app.command()
def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The folder of your exports.")
    ] = None,
    project: ProjectOption = HERE,
    encoding: Annotated[str, typer.Option(help="The encoding of the CSV files, such as cp1252.")] = "utf-8",
    as_json: JsonOption = False,
) -> None:
    """Draft spillover.toml from the files in a folder. It never overwrites one."""
    from book.drafting import write_draft
    from book.progress import step
    from book.settings import SETTINGS_FILE

    root = (folder or project).resolve()
    with step("Looking at the files"):
        draft = write_draft(root, encoding)
    sections = {"Guessed": draft.guesses, "Not used": draft.unused, "Needed from you": draft.needs}
    finish(
        {
            "settings": root / SETTINGS_FILE,
            "guesses": draft.guesses,
            "needs": draft.needs,
            "unused": draft.unused,
        },
        as_json,
        *("\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines),
        f"\nWrote {root / SETTINGS_FILE}. Check the horizon (12 months), and add to `ignore` every column",
        "that was filled in or changed after the decision.",
        "Next: spillover validate" + ("" if root == Path.cwd() else f" --project {shlex.quote(str(root))}"),
    )
