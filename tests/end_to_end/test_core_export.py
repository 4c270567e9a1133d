"""Nine files from a core banking system reach a champion by `init` and `retrain` alone."""

import json

import pytest
from typer.testing import CliRunner

from spillover.cli.main import app
from tests.support.core_export import core_export, write_opaque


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
