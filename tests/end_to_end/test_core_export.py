"""Nine files from a core banking system reach a champion by `init` and `retrain` alone."""

import json

import pytest
from typer.testing import CliRunner

from spillover import Lender
from spillover.cli.main import app
from spillover.core.project import Project
from tests.support.core_export import core_export, write_opaque
from tests.support.scoring import as_json, in_process, post


def run(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


@pytest.mark.system
def test_an_export_reaches_a_champion_with_no_line_edited(tmp_path):
    write_opaque(core_export(firms=1800, months=32), tmp_path)
    drafted = run("init", tmp_path)
    assert drafted["needs"] == drafted["unused"] == []
    trained = run("retrain", "--project", tmp_path, "--model", "xgboost-graph", "--as-of", "2020-09-01")
    assert trained["champion"] == run("status", "--project", tmp_path)["champion"] is not None

    # Its PDs are those of training, from the bank's own file and over HTTP.
    project, lender = Project.open(tmp_path), Lender(tmp_path)
    expected = lender.predictions().set_index("application_id")["xgboost-graph"]
    loans = tmp_path / project.settings.tables.applications.path
    found = lender.score(loans, reasons=False).set_index("application_id")["pd"]
    assert (found[expected.index] - expected).abs().max() < 1e-5
    assert lender.features(loans).filter(regex=r"^history\.(tape|cash)\.").nunique().max() > 100
    rows = lender.table().query("application_id in @expected.index").tail(50).drop(columns="booked")
    with in_process(project) as client:
        scores = post(client, as_json(rows.astype({"date": str})))["scores"]
    assert [score["pd"] for score in scores] == pytest.approx(
        list(expected[rows["application_id"]]), abs=1e-5
    )
