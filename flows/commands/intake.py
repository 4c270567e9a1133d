"""`validate` and `init`."""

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
    from book import versions
    from book.intake import conclude, review_book
    from book.ledger import Ledger
    from book.progress import step
    from book.quality import export_rows, page_path

    project = open_project(folder)
    with step("Checking the book"):
        current = Ledger(project).state().book
        review = review_book(project, versions.load(project, current) if current else None, as_of=day(as_of))
    if export:
        export_rows(project, review.findings, export)
    conclude(project, review)
    tables = [
        (
            name,
            f"{len(delivery.rows):,}",
            len(delivery.columns.features),
            " to ".join(dict.fromkeys([min(delivery.months), max(delivery.months)])),
        )
        for name, delivery in review.deliveries.items()
    ]
    result = {
        "passed": True,
        "rows": {name: len(delivery.rows) for name, delivery in review.deliveries.items()},
        "warnings": [
            {"table": found.table, "rule": found.rule, "column": found.column or None, "message": str(found)}
            for found in review.findings
        ],
        "report": page_path(project),
    }
    finish(
        result,
        as_json,
        table(["Table", "Rows", "Features", "Months"], tables),
        f"\nThe book passed. Warnings: {len(review.findings)}. Details: {page_path(project)}",
        "Next: spillover retrain",
    )
