"""`validate`, `export-table` and `init`."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from spillover.cli.shared import HERE, AsOfOption, JsonOption, ProjectOption, day, finish, open_project, table

app = typer.Typer()


@app.command()
def validate(
    folder: ProjectOption = HERE,
    as_of: AsOfOption = None,
    export: Annotated[Path | None, typer.Option(help="Write every offending row to this CSV file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the book and write the data-quality page. Nothing is stored."""
    project = open_project(folder)
    from spillover.flows.steps import validating

    result = validating.validate(project, day(as_of), export)
    tables = [
        (
            name,
            f"{counts['read']:,}",
            len(result["features"][name]),
            " to ".join(result["months"][name]),
            f"{counts['read'] - counts['used']:,}",
            ", ".join(f"{column} {rate:.0%}" for column, rate in result["match_rates"].get(name, {}).items()),
        )
        for name, counts in result["reconciliation"].items()
    ]
    booked = project.settings.target.booked
    finish(
        result,
        as_json,
        table(["Table", "Rows", "Your features", "Months", "Left out", "Ids of known firms"], tables),
        f"\nLoans are the applications whose {booked.column} is {' or '.join(booked.values)}."
        if booked
        else "\nEvery application counts as a loan. If some were declined, set `booked` under [target].",
        *_describe_defaults(result["defaults"]),
        f"The book passed. Warnings: {len(result['warnings'])}. Details: {result['report']}",
        _next("retrain", project.root),
    )


@app.command()
def export_table(
    name: Annotated[str, typer.Argument(help="A table of the book, `facilities` or `reconciliation`.")],
    out: Annotated[Path | None, typer.Option(help="A new CSV file. Without it, one in reports/.")] = None,
    folder: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write a table of the last accepted book as CSV, such as the `defaults` that were found in the tape."""
    project = open_project(folder)
    from spillover.flows.steps import exporting

    result = exporting.export_table(project, name, out)
    finish(result, as_json, f"Wrote {result['rows']:,} rows to {result['file']}")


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
    from spillover.core.progress import step
    from spillover.core.settings import SETTINGS_FILE
    from spillover.data.drafting import write_draft

    root = (folder or project).resolve()
    with step("Looking at the files"):
        draft = write_draft(root, encoding)
    sections = {
        "Guessed": draft.guesses,
        "Not used": draft.unused,
        "Questions": draft.questions,
        "Needed from you": draft.needs,
    }
    finish(
        {
            "settings": root / SETTINGS_FILE,
            "guesses": draft.guesses,
            "questions": draft.questions,
            "needs": draft.needs,
            "unused": draft.unused,
        },
        as_json,
        *("\n".join([f"{title}:", *map(_bullet, lines), ""]) for title, lines in sections.items() if lines),
        f"Wrote {root / SETTINGS_FILE}.",
        "Check the horizon (12 months), and edit the file where your answer to a question differs from the draft's.",
        _next("validate", root),
    )


def _bullet(text: str) -> str:
    return textwrap.fill(
        text, 110, initial_indent="- ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def _describe_defaults(found: dict[str, Any] | None) -> list[str]:
    if not found:
        return []
    return [
        f"The tape shows {found['episodes']:,} defaults by {found['firms']:,} firms, and {found['cured']:,} cures."
    ]


def _next(command: str, root: Path) -> str:
    return f"Next: spillover {command}" + (
        "" if root == Path.cwd() else f" --project {shlex.quote(str(root))}"
    )
