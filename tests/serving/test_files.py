import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.serving import files
from spillover.serving.files import score_file
from tests.support import spillover
from tests.support.scoring import applications, scored

COLUMNS = ["application_id", "pd", "grade", "model_version", "reason_1", "reason_2", "reason_3", "reason_4"]


@pytest.fixture
def rows(trained):
    return applications(trained).drop(columns="default_date").tail(30)


def test_the_command_scores_with_the_version_asked_for(contested, rows, tmp_path):
    rows.to_csv(tmp_path / "in.csv", index=False)
    arguments = ["score", "in.csv", "--out", "out.csv", "--project", contested.root, "--version", "2"]
    done = spillover(*arguments, "--no-reasons", "--json", cwd=tmp_path)
    found = pd.read_csv(tmp_path / "out.csv")
    assert (done["rows"], done["model_version"]) == (30, "2")
    assert list(found) == [
        *COLUMNS,
        "warnings",
        *(f"{name}_{n}" for n in "1234" for name in ("code", "value", "usual")),
    ]
    assert set(found["model_version"]) == {2} and found["reason_1"].isna().all()
    assert list(found["pd"]) == pytest.approx(
        list(scored(contested, rows, tmp_path, version="2")["pd"]), abs=1e-5
    )


def test_ordinary_ids_join_back_and_formulas_are_defused(trained, rows, tmp_path):
    ordinary = ["007", "7", "A-1/2", "NA", "1e5", 'say "hi", twice', "Ünï 贷", "12345678901234567890", "7"]
    formulas = ["=1+1", "@SUM(A1)", "+cmd|x"]
    found = scored(trained, rows.head(12).assign(application_id=ordinary + formulas), tmp_path)
    assert list(found["application_id"]) == ordinary + [f"'{formula}" for formula in formulas]


def test_a_file_is_scored_a_stretch_at_a_time(trained, rows, tmp_path, monkeypatch):
    whole = scored(trained, rows, tmp_path)
    monkeypatch.setattr(files, "CHUNK", 7)
    assert [
        len(part) for part in files.scored(files.file_scorer(trained), tmp_path / "in.csv", reasons=False)
    ] == [7, 7, 7, 7, 2]
    pd.testing.assert_frame_equal(scored(trained, rows[rows.columns[::-1]], tmp_path), whole, atol=1e-5)


@pytest.mark.parametrize("column", ["overdraft_use", "firm_id", "date"])
def test_a_missing_column_is_named_and_the_old_scores_stay(trained, rows, tmp_path, column):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError, match=f"no column `{column}`"):
        scored(trained, rows.drop(columns=column), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "old"


@pytest.mark.parametrize("out", ["new.csv", "payments.csv", "spillover.toml", "scores.parquet", "."])
def test_scores_never_overwrite_the_lenders_files(project, rows, out):
    rows.to_csv(project.root / "new.csv", index=False)
    with pytest.raises(InputError, match="Choose another"):
        score_file(project, project.root / "new.csv", project.root / out)
