"""Cells and rows that a file holds and that a reader could silently lose."""

import openpyxl
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.data.drafting.draft import write_draft
from tests.data.lender import tables
from tests.support.books import read_book

LOANS = tables()["applications"].head(60)
ERRORS = ["#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"]


def workbook(folder, cells, **settings):
    """The loans under a title on a second sheet, with these cells, by column, in the sheet's row 9."""
    path = folder.root / "loans.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"Notes": ["#REF!"]}).to_excel(writer, sheet_name="Notes", index=False)
        LOANS.to_excel(writer, sheet_name="Loans", index=False, startrow=2, startcol=1)
    book = openpyxl.load_workbook(path)
    for column, cell in cells.items():
        book["Loans"].cell(9, LOANS.columns.get_loc(column) + 2, cell)
    book.save(path)
    return folder.settle({"applications": path.name}, **settings)


def test_an_excel_error_stops_the_run_in_every_kind_of_column(folder):
    cells = dict(zip(["firm_id", "date", "default_date", "amount", "secured", "region"], ERRORS, strict=True))
    with pytest.raises(InputError) as stop:
        read_book(workbook(folder, cells))
    for column, error in cells.items():
        assert f"`{column}`: a spreadsheet's error in place of a value, in 1 row" in str(stop.value)
        assert f"row 9: value = '{error}'" in str(stop.value)


def test_an_error_is_no_value_only_where_the_lender_says_so(folder):
    cells = {"amount": "#DIV/0!", "margin": "#N/A", "region": "#REF!"}
    project = workbook(folder, cells, applications='ignore = ["region"]\nmissing = { amount = ["#DIV/0!"] }')
    rows = read_book(project).applications
    assert rows["amount"].isna().tolist() == rows["margin"].isna().tolist() == [i == 5 for i in range(60)]


def test_a_formula_that_was_never_calculated_is_not_a_blank(folder):
    with pytest.raises(InputError, match=r"(?s)`default_date`: a formula that was never calculated.*row 9"):
        read_book(workbook(folder, {"default_date": "=D9+30"}))


@pytest.mark.parametrize("error", ["#SPILL!", "#BEZUG!", "#¡REF!", "########", "Err:502"])
def test_an_error_saved_as_text_is_neither_a_code_nor_a_status(folder, error):
    text = f"region,status,default\n#1,drawn,0\n{error},{error},1\n"
    with pytest.raises(InputError, match=r"(?s)`booked`: a spreadsheet's error.*`region`: a spreadsheet's"):
        folder.read({"applications": text}, target='booked = { column = "status", values = ["drawn"] }')


def payments(separator, position, notes):
    rows = tables("payments")["payments"].astype(str)
    rows.insert(position, "note", [notes.get(i, "invoice") for i in rows.index])
    return "\n".join(separator.join(row) for row in [list(rows), *rows.to_numpy().tolist()]) + "\n"


@pytest.mark.parametrize(("separator", "position", "closed"), [("\t", 4, 2000), (",", 0, 101), (";", 2, 103)])
def test_a_stray_quote_hides_no_rows(folder, separator, position, closed):
    book = tables() | {"payments": payments(separator, position, {100: '"Harbour Holdi', closed: 'pipe 3"'})}
    with pytest.raises(
        InputError, match=rf"row 102 opens a quote.*next {closed - 100:,} row.*`quotes = false`"
    ):
        folder.read(book)
    assert len(folder.read(book, payments="quotes = false").tables["payments"]) == 2400


def test_init_drafts_a_table_with_a_stray_quote_and_says_what_it_needs(folder):
    tables()["applications"].to_csv(folder.root / "loans.csv", index=False)
    (folder.root / "payments.tsv").write_text(payments("\t", 4, {100: '"Harbour Holdi', 200: 'pipe 3"'}))
    assert "`quotes = false` under [tables.payments]" in write_draft(folder.root).needs[0]


def test_a_note_may_span_lines(folder):
    address = '"Harbour Ltd\nUnit 4, 12 High St, Leeds, West Yorkshire, UK"'
    book = tables() | {"payments": payments(",", 4, {100: address})}
    assert len(folder.read(book).tables["payments"]) == 2400
    book["payments"] = payments(",", 4, {100: '"Replaces\n0001,0002,2020-01-05,10.5,invoice"'})
    assert len(folder.read(book, payments="quotes = true").tables["payments"]) == 2400


def test_two_currencies_in_a_few_cells_of_a_long_column(folder):
    amounts = [f"{i}.50" for i in range(20_000)]
    amounts[3:23] = ["10.50 EUR"] * 12 + ["USD 10.50"] * 8
    with pytest.raises(InputError, match="another currency than the rest, in 8 rows"):
        folder.read({"applications": pd.DataFrame({"size": amounts, "default": 0})})
