"""`compare` and `tune`."""

from typing import Annotated

import typer

from spillover.cli.shared import (
    HERE,
    AsOfOption,
    JsonOption,
    ModelsOption,
    ProjectOption,
    day,
    finish,
    open_project,
    table,
)

app = typer.Typer()

TABLES_HELP = (
    "Only this table: baselines, graph, own, fusion, edges, homophily, mixr, hg-dra, "
    "network or control. May be repeated."
)


@app.command()
def compare(
    project: ProjectOption = HERE,
    as_of: AsOfOption = None,
    models: ModelsOption = None,
    tables: Annotated[list[str] | None, typer.Option("--table", help=TABLES_HELP)] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Average over this many seeds.")] = 1,
    as_json: JsonOption = False,
) -> None:
    """Reproduce the papers' tables on this book. Run it again to resume."""
    opened = open_project(project)
    from spillover.flows import runs

    result = runs.start(opened, "compare", day(as_of), models=models or [], tables=tables or [], seeds=seeds)
    rows = [
        [
            label,
            f"{found['validation_auc']:.3f}",
            f"{found['auc']:.3f}",
            "{auc_difference:+.3f} ({auc_difference_low:+.3f} to {auc_difference_high:+.3f})".format(**found),
        ]
        for label, found in result["models"].items()
        if models or tables or found["table"] in ("baselines", "graph", "own", "network", "control")
    ]
    shown = table(["model", "validation AUC", "test AUC", "against xgboost"], rows)
    finish(
        result,
        as_json,
        *["Simulated data."] * opened.settings.simulated,
        shown,
        *(lift["summary"] for lift in result["network"]),
        f"Open {result['report']}",
    )


@app.command()
def tune(
    project: ProjectOption = HERE,
    as_of: AsOfOption = None,
    models: ModelsOption = None,
    seconds: Annotated[
        float, typer.Option(min=0, help="Start no trial after this long, over all models.")
    ] = 600,
    trials: Annotated[int | None, typer.Option(min=1, help="The most trials for each model.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Search the papers' grids on validation data, and write settings that `retrain` takes."""
    opened = open_project(project)
    from spillover.flows import runs

    result = runs.start(opened, "tune", day(as_of), models=models or [], seconds=seconds, trials=trials)
    rows = [
        [name, found["trials"], f"{found['validation_auc_before']:.3f}", f"{found['validation_auc']:.3f}"]
        for name, found in result["models"].items()
    ]
    finish(
        result,
        as_json,
        *["Simulated data."] * opened.settings.simulated,
        table(["model", "trials", "validation AUC before", "after"], rows),
        f"Next: copy {result['settings']} into spillover.toml, then run `spillover retrain`",
    )
