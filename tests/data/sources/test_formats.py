"""Packed files, SAS, old workbooks, and text under any ending."""

import gc
import gzip
import io
import zipfile
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import xlwt

from spillover.core.errors import InputError
from spillover.data.drafting.survey import survey
from spillover.data.sources import sas
from spillover.data.sources.base import Request
from spillover.data.sources.formats import open_source
from tests.data.sources.reading import read, settings_of

TEXT = b"firm_id;date;amount\n007;25/03/2021;1.200,5\n8;01/04/2021;\n"
ROWS = {"firm_id": ["007", "8"], "date": ["2021-03-25", "2021-04-01"], "amount": [1200.5, None]}
# 300 made-up loans, written with the ReadStat library.
SAS = gzip.decompress((Path(__file__).parent / "files" / "loans.sas7bdat.gz").read_bytes())


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def xlsx():
    pd.DataFrame(ROWS).to_excel(saved := io.BytesIO(), index=False)
    return saved.getvalue()


def xls(error=False):
    workbook, day = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YY")
    workbook.add_sheet("Notes").write(0, 0, "Exported by Risk")
    sheet = workbook.add_sheet("Loans")
    for i, row in enumerate(
        [["Loans"], list(ROWS), ["007", date(2021, 3, 25), 1200.5], [8, date(2021, 4, 1)]]
    ):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell, *[day] * isinstance(cell, date))
    if error:
        sheet.row(3).set_cell_error(2, "#DIV/0!")
    workbook.save(saved := io.BytesIO())
    return saved.getvalue()


FORMS = {
    "loans.dat": lambda: TEXT,
    "LOANS": lambda: TEXT,
    "text.xls": lambda: TEXT,
    "unpacked.csv.gz": lambda: TEXT,
    "loans.csv.gz": lambda: gzip.compress(TEXT[:30]) + gzip.compress(TEXT[30:]),
    "loans.zip": lambda: zipped({"out/": "", "../out/loans.csv": TEXT, "__MACOSX/out/._loans.csv": "\0"}),
    "workbook.zip": lambda: zipped({"loans.xlsx": xlsx()}),
    "new.xls": xlsx,
    "old.xls": xls,
    "part-0.gz": lambda: gzip.compress(pd.DataFrame(ROWS).to_parquet()),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name]())
    assert read(tmp_path, path=name) == ROWS
    assert read(tmp_path, query=f"FROM '{name}'") == ROWS


def test_sas_keeps_its_dates_codes_and_encoding(tmp_path):
    (tmp_path / "loans.sas7bdat").write_bytes(SAS)
    rows = read(tmp_path, path="loans.sas7bdat", categorical=["region"])
    assert len(rows["date"]) == 300
    assert {name: cells[:3] for name, cells in rows.items()} == {
        "application_id": ["1", "2", "3"],
        "firm_id": ["0000", "0001", "0002"],
        "date": ["2021-01-01", "2021-01-02", "2021-01-03"],
        "default_date": ["2021-04-01", None, None],
        "amount": [None, 1.25, 2.25],
        "region": ["Süd", "North", None],
        "note": [None] * 3,
    }
    assert read(tmp_path, query="FROM 'loans.sas7bdat'", categorical=["region"]) == rows


def test_a_row_that_sas_has_deleted_stays_out_of_every_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(sas, "BATCH_CELLS", 7 * 40)
    marked, page = bytearray(SAS), 3 * 4096
    # The file's count of deleted rows, the page's flag, and the fifth bit after the page's 72 rows of 56 bytes.
    marked[SAS.find(b"\xf7" * 4) + 56], marked[page + 32], marked[page + 40 + 72 * 56] = 1, 0x80, 0b1000
    (tmp_path / "loans.sas7bdat").write_bytes(marked)
    ids = read(tmp_path, path="loans.sas7bdat", categorical=["region"])["application_id"]
    assert ids == [str(number) for number in range(1, 301) if number != 5]


FAULTS = {
    "cut.csv.gz": (lambda: gzip.compress(TEXT)[:-6], "cut short"),
    "cut.zip": (lambda: zipped({"a.csv": TEXT})[:-30], "cut short"),
    "cut.xls": (lambda: xls()[:1500], "cut short"),
    "cut.sas7bdat": (lambda: SAS[:-100], "cut short"),
    "page.sas7bdat": (lambda: SAS[:-4096], "cut short"),
    "two.zip": (lambda: zipped({"a.csv": TEXT, "b.csv": TEXT}), "2 files, a.csv, b.csv"),
    "twice.gz": (lambda: gzip.compress(gzip.compress(TEXT)), "packed once"),
    "page.xls": (lambda: b"<html><table><tr><td>firm_id", "not delimited text"),
    "loans.json": (lambda: b'[{"firm_id": 1, "amount": 2}]', "read_json"),
    "error.xls": (lambda: xls(error=True), "row 4.*#DIV/0!"),
    "swelling.gz": (lambda: gzip.compress(bytes(2**22)) * 20, "200 times its size"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, name):
    make, cause = FAULTS[name]
    (tmp_path / name).write_bytes(make())
    with pytest.raises(InputError, match=f"(?s){name}.*{cause}"):
        read(tmp_path, path=name)


@pytest.mark.parametrize("content", [TEXT, xlsx, lambda: SAS], ids=["text", "xlsx", "sas"])
def test_an_unpacked_copy_lasts_as_long_as_its_reader(tmp_path, content):
    (path := tmp_path / "loans.gz").write_bytes(gzip.compress(content() if callable(content) else content))
    batches = open_source(Request(path, "loans", "applications", settings_of(path="."), (), tmp_path)).batches
    gc.collect(0)
    assert len(next(batches([0])).rows) > 1
    del batches
    assert list(tmp_path.iterdir()) == [path]


def test_init_finds_tables_of_any_ending_and_passes_over_notes(tmp_path):
    (tmp_path / "pay").mkdir()
    for month in ("jan", "feb"):
        (tmp_path / "pay" / f"{month}.csv.gz").write_bytes(
            gzip.compress(b"payer,payee,date,amount\n1,2,2021-01-01,5")
        )
    (tmp_path / "loans.sas7bdat").write_bytes(SAS)
    (tmp_path / "loans.sas7bdat.bak").write_bytes(SAS + bytes(4096))
    (tmp_path / "FIRMS.D210401").write_bytes(TEXT)
    (tmp_path / "README").write_text("Loans, firms and payments.\nAsk Risk.\n")
    found = survey(tmp_path, "utf-8")
    assert {draft.table: draft.export.path for draft in found.tables} == {
        "applications": "loans.sas7bdat",
        "firms": "FIRMS.D210401",
        "payments": "pay/*.csv.gz",
    }
    assert not found.unused
