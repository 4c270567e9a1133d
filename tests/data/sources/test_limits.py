"""Input past a limit is refused in a process that has little memory and little time."""

import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spillover.data import limits

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30 + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data.intake import review_book
try:
    print(*(finding.problem for finding in review_book(Project.open(sys.argv[1])).findings))
except InputError as error:
    print(error)
"""


def huge(path):
    with path.open("wb") as file:
        file.truncate(limits.TABLE_BYTES + 1)


def wide(path):
    path.write_text(",".join(f"c{number}" for number in range(300_000)) + "\n")


def long_cell(path):
    path.write_text(f"note,default\n{'x' * 200_000},1\n")


def endless_row(path):
    path.write_text("note,default\n" + "x" * 30_000_000)


def many_categories(path):
    pd.DataFrame(
        {"code": [f"c{number}" for number in range(limits.CATEGORIES + 1)] * 2, "default": 0}
    ).to_csv(path, index=False)


def many_cells(path):
    rows = pa.table({name: pa.nulls(1_000_000) for name in ["default", *map(str, range(99))]})
    with pq.ParquetWriter(path, rows.schema) as writer:
        for _ in range(11):
            writer.write_table(rows)


def far_cell(path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["BXX1000000"] = "default", 1
    workbook.save(path)


def swelling(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(limits.WORKBOOK_BYTES // 2**20 + 1):
            part.write(bytes(2**20))


@pytest.mark.parametrize(
    ("write", "name", "limit"),
    [
        (huge, "a.csv", "16 GiB"),
        (wide, "a.csv", "2,000"),
        (long_cell, "a.csv", "32,768 bytes"),
        (endless_row, "a.csv", "4 MiB"),
        (many_categories, "a.csv", "100,000"),
        (many_cells, "a.parquet", "1,000,000,000 cells"),
        (far_cell, "a.xlsx", "50,000,000 cells"),
        (swelling, "a.xlsx", "1 GiB"),
    ],
)
@pytest.mark.integration
def test_input_past_a_limit_is_refused(folder, write, name, limit):
    write(folder.root / name)
    folder.settle({"applications": name})
    run = subprocess.run([sys.executable, "-c", CAPPED, folder.root], capture_output=True, text=True)
    (folder.root / name).unlink()
    assert f"over the limit of {limit}" in run.stdout, run.stdout + run.stderr
