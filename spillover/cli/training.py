"""`retrain` and `refresh`."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from spillover.cli.shared import (
    HERE,
    AsOfOption,
    JsonOption,
    ModelsOption,
    PortfolioOption,
    ProjectOption,
    day,
    finish,
    open_project,
    table,
)
from spillover.core.people import author

app = typer.Typer()

SeedOption = Annotated[
    int | None, typer.Option(min=0, max=2**31 - 1, help="Instead of `seed` under [training].")
]
AuthorOption = Annotated[
    str | None,
    typer.Option("--by", help="Who runs it, for the audit trail. Without it, the account's name."),
]


@app.command()
def retrain(
    project: ProjectOption = HERE,
    as_of: AsOfOption = None,
    models: ModelsOption = None,
    seed: SeedOption = None,
    by: AuthorOption = None,
    portfolio: PortfolioOption = False,
    as_json: JsonOption = False,
) -> None:
    """Check the book, train a new version, test it at the gate and write its validation report."""
    opened = open_project(project)
    from spillover.data import later_failure
    from spillover.flows import runs
    from spillover.flows.runtime.environment import prepare
    from spillover.models.registry import mlflow_process

    with later_failure.noted(opened, "retrain"), mlflow_process.opened(opened, prepare):
        result = runs.start(
            opened,
            "retrain",
            day(as_of),
            models=models or [],
            seed=seed,
            portfolio=portfolio,
            by=author(opened.settings, by),
        )
    finish(result, as_json, *describe_retrain(result, opened.settings.simulated))


@app.command()
def refresh(project: ProjectOption = HERE, as_of: AsOfOption = None, as_json: JsonOption = False) -> None:
    """Check a new delivery and update the features that scoring uses, with no training."""
    opened = open_project(project)
    from spillover.flows import runs

    result = runs.start(opened, "refresh", day(as_of))
    kept = (
        "This was a backfill, so the online snapshot stays"
        if result["backfill"]
        else "The online snapshot is"
    )
    finish(
        result,
        as_json,
        f"{kept} that of {result['online_month']}.{describe_wait(result)}",
        "Next: spillover monitor",
    )


def describe_wait(result: dict[str, Any]) -> str:
    """Follows a sentence about the online snapshot."""
    return f" It waits for {' and '.join(result['waits_for'])}." if result["waits_for"] else ""


def describe_retrain(result: dict[str, Any], simulated: bool) -> list[str]:
    from spillover.core.pages import figure, static_note

    aucs = ("validation_auc", "test_auc", "purged_test_auc", "new_firm_test_auc")
    rows = [
        [
            name + " *" * (name == result["selected"]),
            *(figure(of[auc]) for auc in aucs),
            f"{of['fit_seconds']:.1f}",
        ]
        for name, of in result["models"].items()
    ]
    notes = [
        # A version of an older release has neither.
        *(result[part]["summary"] for part in ("benchmark", "network") if result.get(part)),
        "The applications have no dates, so this split is not out of time." * (not result["out_of_time"]),
        static_note(result["static_tables"]),
    ]
    return [
        *["Simulated data."] * simulated,
        table(["model", "validation AUC", "test AUC", "purged", "new firms", "seconds"], rows),
        "* is registered. `purged` and `new firms` are AUCs on parts of the test window.",
        "Rows: " + ", ".join(f"{count:,} {window}" for window, count in result["rows"].items()) + ".",
        *describe_version(result, list(filter(None, notes))),
    ]


def describe_version(result: dict[str, Any], notes: Sequence[str] = ()) -> list[str]:
    """The verdict comes before the `notes`, which must not bury a suspected leak."""
    from spillover.models.registry.versions import is_portfolio

    number, passed = result["version"], result["gate_passed"]
    if result["champion"] == number:
        role = (
            f"is the {'portfolio ' * is_portfolio(number)}champion"
            + ", recorded as unapproved" * result["promoted"]
        )
        then = "spillover rate" if is_portfolio(number) else "spillover serve"
    else:
        role = "is registered" + (
            f", and version {result['champion']} stays champion"
            if result["champion"]
            else ", but there is no champion yet"
        )
        then = next_step(number, result["gate"])
    waiting = "features_wait_on" in result and result["champion"] != number
    return [
        f"Gate {'passed' if passed else 'failed'}: {result['gate']['summary']}",
        *notes,
        f"Version {number} ({result['selected']}) {role}.",
        *["The champion cannot read the new features, so they go online when this version is promoted."]
        * waiting,
        f"Report: {result['report']}",
        f"Next: {then}",
    ]


def next_step(version: str, verdict: dict[str, Any]) -> str:
    """For a version that is not the champion."""
    command = f"spillover promote {version} --by NAME"
    if verdict["passed"]:
        return command
    if remedy := verdict.get("remedy"):
        return f'{remedy}\nTo use this version all the same: {command} --reason "..."'
    override = f'{command} --reason "...", only to override the gate'
    return f"{override}. `spillover reject` turns a challenger down." if verdict.get("champion") else override
