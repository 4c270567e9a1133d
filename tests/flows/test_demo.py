import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from spillover.core.errors import InputError
from spillover.flows import demo

# The real command, on a smaller lender and for two months.
SMALL = """
from spillover.cli import main as cli
from spillover.flows import demo
demo.SCENARIO, demo.MONITORED_MONTHS = demo.Scenario(2500, 30, 7, downturn_month=-1, bank=True, failure_month=-2), 2
cli.main()
"""


@pytest.mark.system
def test_the_demo_goes_on_in_its_own_folder_from_quiet_to_downturn(tmp_path, monkeypatch):
    scenario = demo.Scenario(2500, 30, 7, downturn_month=-1, bank=True, failure_month=-2)
    monkeypatch.setattr(demo, "SCENARIO", scenario)
    folder = tmp_path / "demo"
    demo.prepare_folder(folder)
    with (folder / "spillover.toml").open("a") as settings:
        settings.write('\n[training]\ncandidates = ["xgboost"]\n')
    done = subprocess.run([sys.executable, "-c", SMALL, "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    months = [line.split()[1:3] for line in done.stdout.splitlines() if line.startswith("2020-0")]
    assert months[0] in (["quiet", "ok"], ["quiet", "warning"])
    assert months[1] == ["downturn", "alert"]
    suppliers, listed = re.search(
        r"a customer of (\d+) borrowers.* (\d+) of them were on", done.stdout
    ).groups()
    assert int(listed) >= 0.7 * int(suppliers) >= 15
    assert int(re.search(r"(\d+) of those were on the list first", done.stdout)[1]) > 0
    assert "spillover ui --project demo" in done.stdout
    token = folder / ".spillover" / "api.token"
    assert f"Bearer $(cat {token})" in done.stdout and token.read_text() not in done.stdout
    assert json.loads((folder / "request.json").read_text())["applications"][0]["date"] == "2020-07-01"
    with closing(sqlite3.connect(folder / ".spillover" / "prefect" / "prefect.db")) as prefect:
        artifacts = dict(prefect.execute("SELECT key, data FROM artifact"))
    assert "overdraft_use" in artifacts["monitor-2020-06"]


def test_the_demo_never_runs_in_another_project(tmp_path):
    (tmp_path / "spillover.toml").write_text("simulated = true")
    with pytest.raises(InputError, match="other than the demo"):
        demo.prepare_folder(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["spillover.toml"]
