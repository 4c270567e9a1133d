"""The commands, settings and links that the docs show."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import typer

from scripts import reference
from spillover.cli import main as cli
from spillover.core.settings import Settings
from spillover.models.catalogue import parse_options
from tests.support import copy_project

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These run until stopped, take minutes, or need a live decision. Other tests run them; here they are parsed.
ONLY_PARSED = ("serve", "ui", "schedule", "demo", "bento", "replay", "services", "218000")
# All the commands of a page run in one process, which imports the libraries once and then stops collecting them.
RUNNER = """
import gc, shlex, sys
from spillover.cli import main as cli
for line in sys.argv[1:]:
    print("$", line, flush=True)
    assert not cli.app(shlex.split(line)[1:], standalone_mode=False), line
    gc.freeze()
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = [line.removeprefix(".venv/bin/") for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True) for line in lines if line.startswith("spillover ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_parse_settings_load_and_links_lead_somewhere(page):
    for _, name, *arguments in commands(page):
        typer.main.get_command(cli.app).commands[name].make_context(name, arguments)
    for block in blocks(page, "toml"):
        given = tomllib.loads(block)
        tables = {"applications": {"path": "loans.csv"}} | given.get("tables", {})
        for model, options in Settings.model_validate(given | {"tables": tables}).models.items():
            # A user's own model needs its module, and has a test of its own.
            if ":" not in model:
                parse_options(model, options)
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (linked := page.parent / (target or page.name)).exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


@pytest.mark.integration
def test_the_reference_is_what_the_code_says():
    for name, page in reference.pages().items():
        assert (reference.FOLDER / name).read_text() == page, "Run `make reference`."


@pytest.mark.system
def test_the_manual_runs_on_a_project(trained, tmp_path):
    folder = copy_project(trained, tmp_path / "demo").root
    loans = pd.read_csv(folder / "applications.csv")
    loans.tail(5).to_csv(folder / "new.csv", index=False)
    (folder / "my-book").mkdir()
    loans.to_csv(folder / "my-book" / "loans.csv", index=False)
    with (folder / "spillover.toml").open("a") as settings:
        # So that a page's `promote` passes the gate, whatever this small book makes of its challenger.
        settings.write(
            '[promotion]\nauc_margin = 0.5\nfewest_defaults = 2\n[training]\ncandidates = ["blend"]\n'
        )
    pages = (
        "models/training",
        "risk/model-risk",
        "models/catalogue",
        "risk/monitoring",
        "serving/endpoint",
        "data/tables",
    )
    lines = [line for page in pages for line in commands(ROOT / "docs" / f"{page}.md")]
    lines = dict.fromkeys(shlex.join(line) for line in lines if not set(line) & set(ONLY_PARSED))
    done = subprocess.run([sys.executable, "-c", RUNNER, *lines], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-2000:]
    (example,) = blocks(ROOT / "docs" / "python.md", "python")
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True)
