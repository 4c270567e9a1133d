"""The `spillover` command."""

import gc
import json
import logging
import sys

import typer

from spillover.cli import (
    curves,
    cutoff,
    intake,
    maintenance,
    monitoring,
    network,
    portfolio,
    ratings,
    reasons,
    registry,
    scheduling,
    services,
    serving,
    shared,
    simulation,
    studies,
    training,
)
from spillover.cli.topics import ByTopic
from spillover.core.errors import InputError

app = typer.Typer(
    help="Predict which small firms will default, from their own figures and from the firms around them.",
    epilog="Start with `spillover demo`, or with `spillover init` in the folder of your exports. "
    "`spillover COMMAND --help` gives a command's options.",
    cls=ByTopic,
    # Typer would otherwise wrap at 80 columns in any terminal.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (
    simulation,
    intake,
    training,
    serving,
    reasons,
    ratings,
    curves,
    cutoff,
    portfolio,
    monitoring,
    scheduling,
    registry,
    network,
    studies,
    services,
    maintenance,
):
    app.add_typer(group.app)


@app.callback()
def _before(context: typer.Context) -> None:
    # A slip in spillover.toml must not keep a bad champion in service.
    shared.EMERGENCY.set(context.invoked_subcommand in ("status", "audit", "rollback"))


def main() -> None:
    # The libraries' imports make millions of objects that last, and each full collection would walk them all.
    gc.set_threshold(2000, 10, 500)
    try:
        app()
    except InputError as error:
        _fail(str(error), 2)
    except Exception as error:
        logging.getLogger("spillover").exception("the command failed")
        _fail(f"{type(error).__name__}: {error}\nThe traceback is in .spillover/spillover.log.", 1)
    finally:
        # So would those that Python runs as it exits.
        gc.freeze()


def _fail(message: str, status: int) -> None:
    typer.echo(message, err=True)
    if "--json" in sys.argv:
        typer.echo(json.dumps({"error": message}))
    sys.exit(status)
