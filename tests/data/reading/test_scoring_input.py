import subprocess
import sys

import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data.input_schema import InputSchema
from spillover.data.reading import read_applications
from tests.data.lender import Folder

TRAINING = """Loan No,firm_id,Approved,Gross Amount,SIC,Secured,Sex,Term,default
A1,007,2020-01-05,100.5,0110,Yes,f,12,1
A2,008,2020-02-05,200,B,No,m,24,0
A3,008,2020-02-06,200,C,No,m,24,0
"""
SETTINGS = 'columns = { application_id = "Loan No", date = "Approved" }\n'
SETTINGS += 'protected = ["Sex"]\nignore = ["Term"]\nmissing = ["-999"]'


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("trained"))
    book = folder.read(
        {"applications": TRAINING, "firms": "firm_id,date,Leverage\n007,2019-01-01,0.5\n"},
        applications=SETTINGS,
    )
    return Project.open(folder.root), book


@pytest.fixture
def score(trained, tmp_path):
    def read(text, **options):
        (tmp_path / "new.csv").write_text(text)
        return list(
            read_applications(trained[0], tmp_path / "new.csv", InputSchema.of(trained[1].schema), **options)
        )

    return read


def test_the_training_file_is_read_as_in_training(trained, score):
    [rows] = score(TRAINING)
    pd.testing.assert_frame_equal(rows, trained[1].applications.drop(columns=["default", "sex"]))


def test_types_come_from_training_and_either_name_will_do(score):
    [rows] = score(
        "application_id,date,sic,SECURED,leverage,other\nX,2021-01-01,110,y,1,a\nX,2020-01-01,20,0,-999,b\n"
    )
    assert rows.drop(columns="date").fillna({"leverage": -1}).to_dict("list") == {
        "application_id": ["X", "X"],
        "sic": ["110", "20"],
        "secured": [1, 0],
        "leverage": [1, -1],
    }


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_long_file_is_streamed_in_order_and_numbered(trained, tmp_path, ending):
    rows, path = pd.DataFrame({"gross_amount": range(70_000), "note": "x" * 100}), tmp_path / f"new.{ending}"
    getattr(rows, f"to_{ending}")(path, index=False)
    chunks = list(read_applications(trained[0], path, InputSchema.of(trained[1].schema), chunk_rows=9_000))
    assert max(map(len, chunks)) == 9_000
    assert pd.concat(chunks).values.tolist() == [[str(number + 1), number] for number in range(70_000)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gross_amount\n1\nyes\n", r"(?s)new\.csv, column `gross_amount`.*row 3"),
        ("date,sic\n,1\n", "`date`: no value"),
        ("gross_amount\n", "no rows"),
        ("colour\nred\n", "none of the columns"),
    ],
)
def test_a_bad_file_names_its_fault(score, text, message):
    with pytest.raises(InputError, match=message):
        score(text)


def test_a_missing_file_is_the_users_to_mend(trained, tmp_path):
    for name in ("gone.csv", "gone.parquet", "gone.xlsx"):
        with pytest.raises(InputError, match="cannot be opened"):
            next(read_applications(trained[0], tmp_path / name, InputSchema.of(trained[1].schema)))


def test_scoring_does_not_load_great_expectations():
    code = "import sys, spillover.data.reading.applications; sys.exit('great_expectations' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
