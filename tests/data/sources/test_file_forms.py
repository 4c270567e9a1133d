"""A file as people save it gives the clean file's book, or a message that names the cause."""

import pandas as pd
import pytest

from spillover.core.errors import InputError
from tests.data.lender import Folder, assert_same, tables
from tests.support.books import read_book

ROWS = tables()["applications"]
CLEAN = ROWS.to_csv(index=False)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("clean")).read({"applications": CLEAN})


def saved(rows=ROWS, **options):
    return rows.to_csv(**{"index": False, **options})


def dressed(value):
    return f"${value:,.2f} "


FORMS = {
    "semicolons and decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "tabs": saved(sep="\t"),
    "a BOM and CRLF": "\ufeff" + saved(lineterminator="\r\n"),
    "every cell quoted": saved(quoting=1),
    "header case and spaces": saved(ROWS.rename(columns=lambda name: f" {name.replace('_', ' ').title()} ")),
    "a title": 'Loans, "August"\n\n' + CLEAN,
    "a padded title": "Loans" + "," * 8 + "\n" + "," * 8 + "\n" + CLEAN,
    "empty rows": CLEAN.replace("\nA0005", "\n\n  \n,,,,,,,,\nA0005") + "\n,,\n",
    "the header again": CLEAN.replace("\nA0005", "\n" + CLEAN.split("\n")[0] + "\nA0005"),
    "an index column": saved(index=True),
    "money": saved(ROWS.assign(amount=ROWS["amount"].map(dressed))),
    "percentages": saved(ROWS.assign(margin=ROWS["margin"].map("{:.0%}".format))),
    "brackets": saved(ROWS.assign(margin=ROWS["margin"].map(lambda x: f"({-x})" if x < 0 else x))),
    "yes and no": saved(ROWS.assign(secured=ROWS["secured"].map({1: "Yes", 0: "no"}))),
    "true and false": saved(ROWS.assign(secured=ROWS["secured"] == 1)),
    "N/A": saved(na_rep="N/A"),
    "question marks": saved(na_rep="?"),
    "short dates": saved(date_format="%d-%b-%y"),
    "day first": saved(date_format="%d/%m/%Y"),
    "day first with a short year": saved(date_format="%d/%m/%y"),
    "full-width letters and padding": CLEAN.replace("North", "Ｎorth\0", 3),
    "month first": saved(date_format="%m/%d/%Y"),
    "time zones": saved(date_format="%Y-%m-%dT23:30:00-05:00"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "another order": saved(ROWS.sample(frac=1, random_state=0).iloc[:, ::-1]),
}


def test_the_clean_file_is_read_as_written(clean):
    rows = clean.applications
    assert rows.dtypes.astype(str).tolist() == [
        *["string"] * 2,
        *["datetime64[ns]"] * 2,
        *["float64"] * 2,
        "string",
        *["float64"] * 2,
    ]
    for name in ROWS:
        pd.testing.assert_series_equal(rows[name], ROWS[name].astype(rows[name].dtype), check_exact=True)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_book(folder, clean, form):
    assert_same(folder.read({"applications": FORMS[form]}), clean)


@pytest.mark.parametrize("file", ["a.csv", "a.xlsx"])
def test_a_file_with_no_header_needs_its_columns_named(folder, clean, file):
    (ROWS.to_csv if file == "a.csv" else ROWS.to_excel)(folder.root / file, index=False, header=False)
    with pytest.raises(InputError, match=r"it has no header: row 1.*`column_names = .* 9 columns"):
        read_book(folder.settle({"applications": file}))
    with pytest.raises(InputError, match="it has 9 columns, and `column_names` has 8"):
        read_book(folder.settle({"applications": file}, applications=f"column_names = {list(ROWS)[1:]}"))
    names = f"column_names = {list(ROWS)}"
    assert_same(read_book(folder.settle({"applications": file}, applications=names)), clean)


def test_an_application_sees_nothing_from_its_own_month_where_only_months_are_given(folder):
    loans = "firm_id,date,default_date\nF,Sep-2016,Nov-2016\nG,Oct-2016,\n"
    book = folder.read({"applications": loans, "firms": "firm_id,date,leverage\nF,201609,1\nG,201608,2\n"})
    assert book.applications[["date", "default_date"]].iloc[0].tolist() == [
        pd.Timestamp("2016-09-01"),
        pd.Timestamp("2016-11-30"),
    ]
    assert book.tables["firms"]["date"].astype(str).tolist() == ["2016-08-31", "2016-09-30"]


def test_parquet_with_its_own_types(folder, clean):
    rows = ROWS.astype({"region": "category", "secured": bool, "margin": "float32", "staff": "Int64"})
    rows["date"] = (rows["date"] + pd.Timedelta(hours=1)).dt.tz_localize("Asia/Tokyo")
    rows["default_date"] = rows["default_date"].dt.date
    rows.sample(frac=1, random_state=0).to_parquet(folder.root / "a.parquet")
    assert_same(read_book(folder.settle({"applications": "a.parquet"})), clean)


def test_a_workbook_with_notes_and_a_title(folder, clean):
    with pd.ExcelWriter(folder.root / "a.xlsx") as workbook:
        pd.DataFrame({"Notes": ["From the core system"]}).to_excel(
            workbook, sheet_name="Read me", index=False
        )
        ROWS.to_excel(workbook, sheet_name="Loans", index=False, startrow=2, startcol=1, na_rep="N/A")
        workbook.sheets["Loans"]["A1"] = "Loans"
    assert_same(read_book(folder.settle({"applications": "a.xlsx"})), clean)


def test_two_sheets_of_the_table_need_a_choice(folder):
    with pd.ExcelWriter(folder.root / "a.xlsx") as workbook:
        ROWS[:5].to_excel(workbook, sheet_name="2020", index=False)
        ROWS[5:9].to_excel(workbook, sheet_name="2021", index=False)
    with pytest.raises(InputError, match=r"`sheet` to one of \['2020', '2021'\]"):
        read_book(folder.settle({"applications": "a.xlsx"}))
    assert (
        len(read_book(folder.settle({"applications": "a.xlsx"}, applications='sheet = "2021"')).applications)
        == 4
    )


def test_a_file_for_each_month_in_its_own_form(folder, clean):
    (folder.root / "loans").mkdir()
    for number, (month, rows) in enumerate(ROWS.groupby(ROWS["date"].dt.to_period("M"))):
        if number % 3 == 0:
            rows.iloc[:, ::-1].to_parquet(folder.root / f"loans/{month}.parquet")
        else:
            options = {"sep": ";", "decimal": ","} if number % 3 == 1 else {}
            rows.to_csv(folder.root / f"loans/{month}.csv", index=False, **options)
    (folder.root / "loans/2021-09.csv").write_text(CLEAN.split("\n")[0])
    (folder.root / "loans/~$open.xlsx").write_text("locked")
    assert_same(read_book(folder.settle({"applications": "loans/*"})), clean)


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_another_encoding_needs_its_name(folder, clean, encoding):
    (folder.root / "a.csv").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(InputError, match=r"a\.csv: it is not utf-8 text.*`encoding ="):
        read_book(folder.settle({"applications": "a.csv"}))
    assert_same(
        read_book(folder.settle({"applications": "a.csv"}, applications=f'encoding = "{encoding}"')), clean
    )


@pytest.mark.parametrize(("layout", "day"), [("%d/%m/%Y", "2021-04-03"), ("%m/%d/%Y", "2021-03-04")])
def test_ambiguous_dates_need_a_format(folder, layout, day):
    book = {"applications": "date,default\n03/04/2021,1\n05/06/2021,0\n"}
    with pytest.raises(InputError, match=r"(?s)`date`.*row 2.*03/04/2021.*date_format"):
        folder.read(book)
    assert folder.read(book, applications=f'date_format = "{layout}"').applications["date"][
        0
    ] == pd.Timestamp(day)


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ('size,default\n"1,200",1\n', ".", 1200),
        ('size,default\n"1,200",1\n', ",", 1.2),
        ("size;default\n1.200;1\n", ",", 1200),
    ],
)
def test_ambiguous_numbers_need_a_decimal_mark(folder, text, mark, value):
    with pytest.raises(InputError, match=r"(?s)`size`.*row 2.*decimal = "):
        folder.read({"applications": text})
    assert (
        folder.read({"applications": text}, applications=f'decimal = "{mark}"').applications["size"][0]
        == value
    )


@pytest.mark.parametrize(
    "text",
    [
        'size,rate,default\n"(1,200)",0.5,1\n',
        "size;rate;default\n-1.200;0,5;1\n",
        "size;rate;default\n-1.200;1.000.000;1\n",
    ],
)
def test_another_column_may_settle_the_decimal_mark(folder, text):
    assert folder.read({"applications": text}).applications["size"][0] == -1200


@pytest.mark.parametrize("name", ["amount", "secured"])
def test_a_stray_word_is_reported_with_its_row(folder, name):
    rows = ROWS.assign(secured=ROWS["secured"].map({1: "Y", 0: "N"})).astype({name: object})
    rows.loc[10, name] = "pending"
    text = "Title\n" + saved(rows).replace("\nA0005", "\n\n \nA0005")
    with pytest.raises(
        InputError, match=rf"(?s)applications.csv, column `{name}`.*in 1 row.*row 15: value = 'pending'"
    ):
        folder.read({"applications": text})
    book = folder.read({"applications": text}, applications='missing = ["Pending"]')
    assert book.applications[name].isna().tolist() == [row == 10 for row in range(len(ROWS))]


def test_amounts_in_two_currencies_are_not_taken_for_one(folder):
    book = {"applications": "size,default\n€5.50,1\n6.50 EUR,0\n7.50,0\n£8.50,0\n"}
    with pytest.raises(InputError, match=r"(?s)another currency than the rest, in 1 row.*row 5"):
        folder.read(book)
    assert len(folder.read(book, applications='accept = "mixed_currencies:size"').applications) == 4
    book["payments"] = "payer_id,payee_id,date,amount\nA,B,2020-01-01,€5\nA,B,2020-01-02,-£6\n"
    assert folder.findings(book, payments='accept = "mixed_currencies"')["negative"]


def test_the_lenders_names_and_outcome_words(folder):
    book = folder.read(
        {"applications": "X1,X2,X3,X4\nLoan No,Status,SIC,Sex\n007,CHGOFF,10,f\n7,p i f,20,m\n8,,20,m\n"},
        applications='columns = { application_id = "loan no", default = "Status" }\n'
        'categorical = ["SIC"]\nprotected = ["SEX"]',
        target='bad = ["CHGOFF"]\ngood = ["PIF"]',
    )
    assert book.applications.fillna({"default": -1}).to_dict("list") == {
        "application_id": ["007", "7", "8"],
        "default": [1, 0, -1],
        "sex": ["f", "m", "m"],
        "sic": ["10", "20", "20"],
    }
    assert book.schema.of("applications").features == {"sic": "category"}


def test_dates_that_may_start_with_a_short_year_need_a_format(folder, clean):
    book = {"applications": saved(date_format="%y/%m/%d")}
    with pytest.raises(InputError, match="ambiguous_date"):
        folder.read(book)
    assert_same(folder.read(book, applications='date_format = "%y/%m/%d"'), clean)


def test_outcome_codes_are_never_guessed(folder):
    book = {"applications": "size,default\n5,1\n6,2\n"}
    with pytest.raises(InputError, match=r"(?s)not 1, 0 or a listed word \('2'\).*`bad` or `good`"):
        folder.read(book)
    with pytest.raises(InputError, match=r"listed word \('1'\)"):
        folder.read(book, target="bad = [2]")
    assert folder.read(book, target="bad = [2]\ngood = [1]").applications["default"].tolist() == [0, 1]


def test_an_open_end_date_is_blank(folder):
    book = tables("links")
    book["links"]["end_date"] = "9999-12-31"
    assert folder.read(book).tables["links"]["end_date"].isna().all()


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_truncated_file_is_refused(folder, ending):
    path = folder.root / f"a.{ending}"
    {"csv": ROWS.to_csv, "parquet": ROWS.to_parquet, "xlsx": ROWS[:50].to_excel}[ending](path, index=False)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=rf"a\.{ending}: .*cut short"):
        read_book(folder.settle({"applications": path.name}))


@pytest.mark.parametrize("text", ['default,size\n0,"1,500.50"\n1,"2,5', 'default,note\n0,"open\n1,b\n1,c\n'])
def test_a_quote_that_is_never_closed_is_refused(folder, text):
    with pytest.raises(InputError, match="never closed"):
        folder.read({"applications": text})
