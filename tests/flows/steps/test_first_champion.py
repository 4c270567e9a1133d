"""A first version goes live by itself only if it has earned it. Otherwise the output says why, and what to do."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from typer.testing import CliRunner

from spillover.cli.registry import app
from spillover.cli.training import describe_retrain
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.flows import monthly
from spillover.flows.steps import audit, promoting
from spillover.flows.steps.recalibrating import recalibrate
from spillover.models.registry.versions import Registry
from spillover.monitoring.promotion.comparison import auc_of
from spillover.monitoring.reference import Reference
from spillover.monitoring.validation.rows import stored_rows

pytestmark = pytest.mark.integration

ROWS = 1_500
RANDOM = np.random.default_rng(0)
RISK, LENT = RANDOM.normal(size=ROWS), RANDOM.integers(10, 900, ROWS) * 100
BAD = RANDOM.random(ROWS) < expit(RISK - 1.2)
LOANS = pd.DataFrame({"amount": LENT, "leverage": RISK.round(3), "default": BAD.astype(int)})


def retrain(folder, loans, settings=""):
    loans.to_csv(folder / "loans.csv", index=False)
    (folder / "spillover.toml").write_text(f'[tables.applications]\npath = "loans.csv"\n{settings}\n')
    project = Project.open(folder)
    return project, monthly.retrain(project, date(2024, 1, 1), ["logistic"])


def said(result):
    return "\n".join(describe_retrain(result, simulated=False))


def test_a_model_that_leans_on_what_was_repaid_waits_for_a_person(tmp_path, monkeypatch):
    monkeypatch.setattr("spillover.flows.runtime.environment.prepare", lambda project: None)
    loans = LOANS.assign(repaid=(LENT * np.where(BAD, RANDOM.uniform(0.1, 0.9, ROWS), 1)).round())
    project, result = retrain(tmp_path, loans, "[promotion]\nautomatic = true\nauc_margin = 0.5")
    assert (result["champion"], result["gate"]["status"]) == (None, "suspected_leak")
    assert [set(leak["columns"]) for leak in result["leaks"]] == [{"repaid", "amount"}]
    assert audit.status(project)["versions"][0]["leaks"] == result["leaks"]
    assert said(result).index("`repaid`") < said(result).index("no dates")
    for text in (said(result), CliRunner().invoke(app, ["status", "--project", str(tmp_path)]).stdout):
        assert all(words in text for words in ("`repaid`", "no champion", "`ignore`", "--reason"))
    assert "<code>repaid</code>" in Path(result["report"]).read_text()

    with pytest.raises(InputError, match=r"`repaid`(?s:.*)--reason"):
        promoting.promote(project, "1", "approver-1")
    assert promoting.promote(project, "1", "approver-1", "It is what an earlier loan repaid")["override"]
    # Neither `automatic` nor a gate that is run again lets the same columns through.
    assert not recalibrate(project, "1", 0.28, "analyst-1")[1]
    promoting.promote(project, "2", "approver-1", "As before")
    assert promoting.preview(project, "1")["gate"]["status"] == "suspected_leak"


def test_the_same_book_gets_its_champion_once_the_settings_vouch_for_it(tmp_path):
    loans = LOANS.assign(score=(BAD + RANDOM.normal(0, 0.4, ROWS)).round(2))
    assert retrain(tmp_path, loans)[1]["champion"] is None
    result = retrain(tmp_path, loans, 'allow = ["score"]')[1]
    assert (result["champion"], result["leaks"]) == ("2", [])


def test_a_column_that_tells_only_about_older_loans_is_named_for_the_collapse(tmp_path):
    months = np.arange(ROWS) * 3 // ROWS
    late = np.where(months < 2, 1.6 * BAD, 0) + RANDOM.normal(size=ROWS)
    loans = LOANS.assign(date=[f"2020-0{month + 1}-15" for month in months], late=late.round(2))
    split = "[split]\nvalidation_from = 2020-02-01\ntest_from = 2020-03-01"
    result = retrain(tmp_path, loans.drop(columns="leverage"), split)[1]
    assert result["champion"] is None
    assert [(leak["kind"], leak["columns"]) for leak in result["leaks"]] == [("collapse", ["late"])]


def test_a_first_champion_needs_as_many_defaults_as_a_challenger(tmp_path):
    project, result = retrain(tmp_path, LOANS[:600])
    assert (result["champion"], result["gate"]["status"]) == (None, "insufficient_data")
    assert "`fewest_defaults`" in said(result)
    with pytest.raises(InputError, match=r"no champion(?s:.*)The gate needs 30"):
        Registry(project).get()
    assert retrain(tmp_path, LOANS[:600], "[promotion]\nfewest_defaults = 15")[1]["champion"] == "2"


def test_the_monitors_reference_counts_firms(trained):
    version = Registry(trained).get()
    rows, reference = stored_rows(trained, version), Reference.load(Registry(trained).evidence(version))
    failed = rows.query("split == 'validation' and default == 1")
    assert reference.calibration_defaults == failed["firm_id"].nunique() < len(failed)
    graded = rows.query("split == 'test'").assign(pd=lambda rows: rows["grade"].map(ord))
    assert (reference.auc, reference.auc_error) == pytest.approx(auc_of(graded))
