"""The real `demo` command, on a smaller lender and for two months."""

import subprocess
import sys

# Beside the project's folder.
PRINTED = "demo.txt"
SMALL = """
from pathlib import Path
from spillover.cli import main as cli
from spillover.flows import demo
demo.SCENARIO, demo.MONITORED_MONTHS = demo.Scenario(2500, 30, 7, downturn_month=-1, bank=True, failure_month=-2), 2
demo.prepare_folder(Path("demo"))
with open("demo/spillover.toml", "a") as settings:
    settings.write('\\n[training]\\ncandidates = ["xgboost"]\\n')
cli.main()
"""


def run_small_demo(folder):
    done = subprocess.run(
        [sys.executable, "-c", SMALL, "demo"], cwd=folder.parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (folder.parent / PRINTED).write_text(done.stdout)
