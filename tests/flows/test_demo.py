import json
import re
import sqlite3
from contextlib import closing

import pytest

from spillover.core.errors import InputError
from spillover.flows.demo import prepare_folder
from tests.support.demo import PRINTED


def test_the_demo_goes_on_in_its_own_folder_from_quiet_to_downturn(demo):
    folder, printed = demo.root, (demo.root.parent / PRINTED).read_text()
    months = [line.split()[1:3] for line in printed.splitlines() if line.startswith("2020-0")]
    assert months[0] in (["quiet", "ok"], ["quiet", "warning"])
    assert months[1] == ["downturn", "alert"]
    suppliers, listed = re.search(r"a customer of (\d+) borrowers.* (\d+) of them were on", printed).groups()
    assert int(listed) >= 0.7 * int(suppliers) >= 15
    assert int(re.search(r"(\d+) of those were on the list first", printed)[1]) > 0
    assert "spillover ui --project demo" in printed
    token = folder / ".spillover" / "api.token"
    assert f"Bearer $(cat {token})" in printed and token.read_text() not in printed
    assert json.loads((folder / "request.json").read_text())["applications"][0]["date"] == "2020-07-01"
    with closing(sqlite3.connect(folder / ".spillover" / "prefect" / "prefect.db")) as prefect:
        artifacts = dict(prefect.execute("SELECT key, data FROM artifact"))
    assert "overdraft_use" in artifacts["monitor-2020-06"]


def test_the_demo_never_runs_in_another_project(tmp_path):
    (tmp_path / "spillover.toml").write_text("simulated = true")
    with pytest.raises(InputError, match="other than the demo"):
        prepare_folder(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["spillover.toml"]
