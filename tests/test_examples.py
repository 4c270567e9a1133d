"""The example notebook runs from top to bottom."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

TOUR = Path(__file__).parents[1] / "examples" / "tour.ipynb"
# The tour's text would be wrong or its tables empty without these.
CHECKS = """
assert run["gate_passed"]
assert test.query("default == 1")["pd"].mean() > test["pd"].mean()
assert scores["reason_1"].iloc[0]
assert (changes["reach"] == "reachable").any()
assert attributions.loc[scores.index[0]].sum() > attributions.loc[scores.index[-1]].sum()
"""


@pytest.mark.system
def test_the_tour_runs_and_stores_no_output(tmp_path, monkeypatch):
    notebook = nbformat.read(TOUR, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    # Otherwise the user's own kernels and start-up files would be read.
    for variable in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    NotebookClient(notebook, config=Config(KernelManager={"ip": "127.0.0.1"})).execute(cwd=tmp_path)
