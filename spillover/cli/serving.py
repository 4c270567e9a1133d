"""`score`, `serve`, `replay` and `bento`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spillover.cli.shared import HERE, HorizonsOption, JsonOption, ProjectOption, finish, open_project, table

if TYPE_CHECKING:
    from spillover.core.project import Project

app = typer.Typer()


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="Applications, with the columns of the book's.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    version: Annotated[
        str | None, typer.Option(help="A number, or `challenger`. The champion by default.")
    ] = None,
    reasons: Annotated[bool, typer.Option(help="Without reasons, scoring is many times faster.")] = True,
    horizons: HorizonsOption = None,
    language: Annotated[str | None, typer.Option(help="Word the reasons by reasons/LANGUAGE.toml.")] = None,
    analyst: Annotated[
        bool, typer.Option("--analyst", help="Give every cause, naming other customers. Not for letters.")
    ] = False,
    reach: Annotated[
        str | None, typer.Option(metavar="GRADE", help="Add the smallest change that would reach this grade.")
    ] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Score a file of applications, each as of its own date."""
    opened = open_project(project)
    _import_xgboost_alone(opened)
    from spillover.serving.curves import read_horizons
    from spillover.serving.files import score_file

    done = score_file(
        opened,
        file,
        out,
        version,
        reasons=reasons,
        horizons=read_horizons(horizons),
        language=language,
        analyst=analyst,
        reach=reach,
    )
    lines = [f"Scored {done['rows']:,} applications with version {done['model_version']} into {out}."]
    if done["warnings"]:
        lines.append(table(["warning", "applications"], ((c, f"{n:,}") for c, n in done["warnings"].items())))
    finish(done, as_json, *lines)


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 3000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    workers: Annotated[
        int | None,
        typer.Option(
            min=1, max=64, help="Processes that answer requests. One for each core by default, up to 4."
        ),
    ] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Serve the champion over HTTP, following each promotion and refresh."""
    opened = open_project(project)
    from spillover.serving.endpoint import server

    def announce(started: dict[str, Any]) -> None:
        finish(
            started,
            as_json,
            f"Serving {started['serving']} at {started['url']}",
            "Every call needs a token. This one "
            + (
                "gives the rating of the borrower whose id you put in:"
                if "/rating?" in started["curl"]
                else "scores a typical application, and is logged as a decision:"
            ),
            f"  {started['curl']}",
            f"The fields are in {started['url']}/openapi.json. Ctrl+C stops the server.",
        )

    server.serve(opened, host, port, announce, workers)


@app.command()
def replay(
    decision_id: Annotated[str, typer.Argument(help="The `decision_id` of an answer of the endpoint.")],
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Recompute a logged decision and compare. Exits with 1 when they differ."""
    opened = open_project(project)
    from spillover.serving.decision_log.replay import replay as recompute

    found = recompute(opened, decision_id)
    sides = [found["logged"], found["recomputed"]]
    rows = [[name, *(side[name] for side in sides)] for name in sides[1] if name != "reasons"]
    rows.append(["reasons", *("\n".join(reason["text"] for reason in side["reasons"]) for side in sides)])
    agreed = (
        "They match."
        if len(set(rows[-1][1:])) == 1
        else "They match. The same reasons are worded differently."
    )
    finish(
        found,
        as_json,
        f"Decided at {found['logged_at']} by version {found['model_version']}, as of {found['date']}.",
        table(["", "logged", "recomputed"], rows),
        agreed if found["matches"] else f"They differ in: {', '.join(found['differences'])}.",
    )
    raise typer.Exit(0 if found["matches"] else 1)


@app.command()
def bento(
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("spillover.bento"),
    as_json: JsonOption = False,
) -> None:
    """Build a Bento of the endpoint. It holds code only: no book, model or secret."""
    from spillover.serving.endpoint.bento import build

    # `bentoml import` looks for a relative path under /.
    out = out.absolute()
    tag = build(out)
    finish(
        {"tag": tag, "out": str(out)},
        as_json,
        f"Built {tag} in {out}. To serve it:",
        f"  export BENTOML_DO_NOT_TRACK=true SPILLOVER_PROJECT=DIR; bentoml import {shlex.quote(str(out))}",
        f"  bentoml serve {tag} --host 127.0.0.1",
        "Callers send the token in DIR/.spillover/api.token, or in SPILLOVER_API_TOKEN if you set that.",
    )


def _import_xgboost_alone(project: "Project") -> None:
    """XGBoost imports scikit-learn if it can, which takes most of a second. Only a lender's own model may need that."""
    from spillover.models.own.importing import is_own, trusted

    if "sklearn" in sys.modules or any(map(is_own, trusted(project))):
        return
    # Python refuses to import a module whose entry is None.
    sys.modules["sklearn"] = None  # type: ignore[assignment]
    try:
        import xgboost  # noqa: F401
    finally:
        del sys.modules["sklearn"]
