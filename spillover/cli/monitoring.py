"""`monitor`, `ui` and `demo`."""

import shlex
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from spillover.cli.shared import (
    HERE,
    AsOfOption,
    JsonOption,
    PortfolioOption,
    ProjectOption,
    finish,
    open_project,
    table,
)

app = typer.Typer()

MOST_LINES = 8


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A new folder, or an earlier demo's.")
    ] = Path("demo"),
    as_json: JsonOption = False,
) -> None:
    """Simulate a lender, train its models, and rate and monitor it through a customer's failure and a downturn."""
    from spillover.flows import demo

    demo.prepare_folder(folder)
    project = open_project(folder)
    from spillover.core.tokens import Token
    from spillover.serving.endpoint.example import curl

    result = demo.play(project)
    result["curl"] = curl("http://127.0.0.1:3000", Token.of(project, "api"), project.root / "request.json")
    finish(result, as_json, *_describe_demo(result, folder))


@app.command()
def monitor(
    project: ProjectOption = HERE,
    as_of: AsOfOption = None,
    portfolio: PortfolioOption = False,
    as_json: JsonOption = False,
) -> None:
    """Report the drift of the month before --as-of, and back-test the cohorts that have matured.

    Without --as-of, it is the latest whole month that has applications.
    """
    opened = open_project(project)
    from spillover.flows import runs

    result = runs.start(opened, "monitor", as_of.date() if as_of else None, portfolio=portfolio)
    finish(result, as_json, *_describe_month(result))


@app.command()
def ui(
    project: ProjectOption = HERE,
    port: Annotated[
        int,
        typer.Option(
            min=0,
            max=65532,
            help="The workbench's. Evidently, MLflow and Prefect take the next three; 0 takes any.",
        ),
    ] = 8400,
    name: Annotated[
        str | None,
        typer.Option(
            "--as", metavar="NAME", help="Your name in the audit trail. By default, your account's."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Serve the workbench, with Evidently, MLflow, Prefect and Data Docs, behind one sign-in, until Ctrl-C."""
    opened = open_project(project)
    from spillover.core.errors import InputError
    from spillover.core.people import account, signed
    from spillover.core.progress import say
    from spillover.core.tokens import Token
    from spillover.workbench import server

    if name is not None and opened.settings.access.oidc:
        raise InputError("With [access.oidc], each person's name comes from the provider. Leave out --as.")

    def ready(addresses: dict[str, str], token: Token | None) -> None:
        home, printable = addresses["Home"], token and token.printable
        link = printable and f"{home}?{urlencode({'token': printable})}"
        way = f"give it {token.variable}" if token else "use your organisation's account"
        shown = {"Sign in": link or f"open the home page, and {way}"} | addresses
        finish(
            {title.lower().replace(" ", "_"): at for title, at in addresses.items()}
            | {"sign_in": link, "token": printable},
            as_json,
            *(f"{title + ':':<11}{address}" for title, address in shown.items()),
            "Stop with Ctrl-C.",
        )

    say("Starting the workbench ...")
    server.serve(opened, port, account() if name is None else signed(name, "--as"), ready)


def _describe_month(result: dict[str, Any]) -> list[str]:
    from spillover.monitoring.months import CHECKS

    raised = [*result["alerts"], *result["warnings"]]
    return [
        *["Simulated data."] * result["simulated"],
        table(
            ["check", "status"],
            [(CHECKS[name], status.replace("_", " ")) for name, status in result["checks"].items()],
        ),
        "",
        *(f"{alert['level'].capitalize()}: {alert['message']}" for alert in raised[:MOST_LINES]),
        *[f"... and {len(raised) - MOST_LINES} more."] * (len(raised) > MOST_LINES),
        f"{result['month'] or 'Undated book'}, version {result['version']}: {result['status']}.",
        *filter(None, [result["lacking"]]),
        f"Report: {result['report']}",
        "Next: spillover ui",
    ]


def _describe_demo(result: dict[str, Any], folder: Path) -> list[str]:
    from spillover.cli.ratings import describe_story
    from spillover.cli.training import describe_retrain

    rows = [
        (
            month["month"],
            "downturn" if month["downturn"] else "quiet",
            month["status"],
            len(month["alerts"]),
            rated["watchlist"],
            ", ".join(alert["column"] or alert["kind"] for alert in month["alerts"][:3]),
        )
        for month, rated in zip(result["months"], result["ratings"][1:], strict=True)
    ]
    here, last = f"--project {shlex.quote(str(folder))}", result["months"][-1]
    return [
        "",
        *(
            line
            for line in describe_retrain(result["retrain"], simulated=True)
            if not line.startswith("Next:")
        ),
        "",
        table(["month", "economy", "status", "alerts", "watchlist", "first alerts"], rows),
        "",
        *describe_story(result["story"]),
        "",
        f"Open:  {last['home']}",
        f"       {last['evidently_report']}",
        f"Next:  spillover ui {here}",
        f"       spillover watchlist {here}",
        f"       spillover serve {here}",
        f"Then:  {result['curl']}",
    ]
