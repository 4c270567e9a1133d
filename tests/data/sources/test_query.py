"""A DuckDB query reads its files as the plain reader does, and changes nothing."""

import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.data import limits
from spillover.data.sources import listing
from spillover.data.sources.files import would_read
from spillover.data.sources.query import copies
from tests.data.sources.reading import files_of, read, settings_of

FILES = {
    "de.csv": "Kredite\nKunde;Datum;Betrag;Branche\n007;03/04/2021;1.200;47.10\n7;25/03/2021;80,5;47.1\n",
    "ubo.csv": "person,cif,share,valid_from,valid_to\n1,7,25,2021-01-05,9999-12-31\n2.0,8,100,2021-02-01,\n",
    "times.csv": "id,at\n1,13/02/2021 9:05\n2,13/02/2021 10:00\n3,01/02/2021 23:00\n",
    "doubtful.csv": "id;day;amount\n1;03/04/2021;1.200\n",
    "dirty.csv": "id,amount\n1,5\n2,10\nTotal,see above\n",
    "footer.csv": "id|amount\n007|1,5\n1 row\n",
    "indexed.csv": ",id,id,\n5,6,7,\n",
    "pay/1.csv": "id,default_date,amount\n1,,1.5\n",
    "pay/2.csv": "AMOUNT;ID\n2,5;2\n",
}


@pytest.fixture
def root(tmp_path):
    # DuckDB would take these marks in a path for a glob, a list and the end of a string.
    (root := tmp_path / "it's [a], book" / "pay").mkdir(parents=True)
    for name, text in FILES.items():
        (root.parent / name).write_text(text)
    pd.DataFrame({"id": ["01"], "amount": [2.5]}).to_parquet(root.parent / "typed.parquet")
    return root.parent


ANSWERS = [
    (
        "SELECT Kunde AS firm_id, Datum AS date, Betrag * 2 AS x, Branche AS code FROM 'de.csv' ORDER BY Datum, code",
        {
            "firm_id": ["7", "007"],
            "date": ["2021-03-25", "2021-04-03"],
            "x": [161, 2400],
            "code": ["47.1", "47.10"],
        },
    ),
    (
        "SELECT max(Datum) + 1 AS date, sum(Betrag) AS x FROM read_csv('de.csv');",
        {"date": ["2021-04-04"], "x": [1280.5]},
    ),
    (
        "SELECT replace(Betrag, '.', '') AS code, strptime(Datum, '%d/%m/%Y') AS date FROM 'de.csv' LIMIT 1",
        {"code": ["1200"], "date": ["2021-04-03"]},
    ),
    (
        "SELECT 'P' || person AS code, share / 100 AS x FROM ubo.csv "
        "WHERE coalesce(valid_to, '9999-12-31') > valid_from",
        {"code": ["P1", "P2"], "x": [0.25, 1]},
    ),
    ("SELECT Betrag AS x FROM 'de.csv' JOIN 'ubo.csv' ON de.Kunde = ubo.cif", {"x": [80.5]}),
    ("""WITH t AS (SELECT id, "at" AS a FROM 'times.csv') SELECT id FROM t ORDER BY a""", {"id": [3, 1, 2]}),
    ("SELECT amount FROM 'dirty.csv' WHERE id <> 'Total'", {"amount": [5, 10]}),
    ("SELECT sum(try_cast(amount::VARCHAR AS INT)) AS x FROM 'dirty.csv'", {"x": [15]}),
    (
        "SELECT id AS code, 2 * amount AS x FROM read_csv('footer.csv', delim = '|', ignore_errors = true)",
        {"code": ["007"], "x": [3]},
    ),
    (
        "FROM read_csv('footer.csv', delim = '|', header = true, ignore_errors = true, decimal_separator = ',')",
        {"id": [7], "amount": [1.5]},
    ),
    ("FROM 'indexed.csv'", {"id": [6], "column2": [7]}),
    ("SELECT column0 FROM 'indexed.csv'", {"column0": [5]}),
    ("SELECT 'S' || Branche AS code FROM 'de.csv'", {"code": ["S47.10", "S47.1"]}),
    (
        "SELECT code FROM (UNPIVOT 'de.csv' ON Kunde, Branche INTO NAME n VALUE code) LIMIT 2",
        {"code": ["007", "47.10"]},
    ),
    (
        "SELECT share || '0' AS x FROM read_csv('ubo.csv', types = {'share': 'VARCHAR'}) WHERE share > '2'",
        {"x": [250]},
    ),
    ("SELECT filename AS code, -amount AS x FROM 'pay/2*'", {"code": ["pay/2.csv"], "x": [-2.5]}),
    ("SELECT id AS code, amount FROM 'typed.parquet'", {"code": ["01"], "amount": [2.5]}),
    (
        "SELECT code, x FROM (UNPIVOT 'ubo.csv' ON cif, share INTO NAME code VALUE x) WHERE person = 1",
        {"code": ["cif", "share"], "x": [7, 25]},
    ),
    ("SELECT id FROM 'pay/1.csv' WHERE default_date < DATE '2030-01-01'", {"id": []}),
]


@pytest.mark.parametrize(("query", "rows"), ANSWERS)
def test_ids_dates_and_decimals_keep_their_meaning(root, query, rows):
    assert read(root, query=query, categorical=["code"]) == rows


REFUSALS = {
    "SELECT day AS date FROM 'doubtful.csv'": "date_format",
    "SELECT amount FROM 'doubtful.csv'": "decimal",
    "SELECT max(day) AS date FROM 'doubtful.csv'": "doubtful.csv row 2.*date_format",
    "SELECT max(x) FROM (SELECT amount AS x FROM 'dirty.csv')": "dirty.csv row 4: 'see above'",
    "SELECT left(Datum, 2) FROM 'de.csv' WHERE Datum > '2021'": "out of order",
    "SELECT Kunde + 1 FROM 'de.csv'": "Codes are text",
    "SELECT Kunden FROM 'de.csv'": 'Candidate bindings: "Kunde"',
    "SELECT Kunde, Betrag AS kunde FROM 'de.csv'": "two columns named `kunde`",
    "FROM 'pay/*.csv'": "pay/2.csv has no column `default_date`",
    "FROM risk.loans": "url_env",
    "SELEC 1": "not valid SQL",
    "COPY (SELECT 1) TO 'de.csv'": "one SELECT",
    "SELECT 1; INSTALL httpfs": "one SELECT",
    "SELECT st_point(1, 2)": "no extension",
    "FROM read_xlsx('loans.xlsx')": "Name a file in quotes",
    "FROM 's3://key:secret@bucket/loans.csv'": "^(?!.*secret@).*no password",
}


@pytest.mark.parametrize("query", REFUSALS)
def test_a_doubtful_or_writing_query_is_refused(root, query):
    with pytest.raises(InputError, match=f"(?s){REFUSALS[query]}"):
        read(root, query=query)
    assert (root / "de.csv").read_text() == FILES["de.csv"]


def test_a_type_holds_for_all_rows_and_not_only_the_first(root, monkeypatch):
    monkeypatch.setattr(copies, "STRETCH_CELLS", 1)
    for number, row in enumerate(["7,1,", "007,2.5,3"]):
        (root / f"late{number}.csv").write_text(f"id,x,y\n{row}\n")
    rows = read(
        root, query="SELECT 'P' || id AS code, x * 2 AS x, -y AS y FROM 'late*'", categorical=["code"]
    )
    assert rows == {"code": ["P7", "P007"], "x": [2, 5], "y": [None, -3]}


def test_a_result_past_the_limit_stops_as_it_streams(root, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_CELLS", 1_000)
    with pytest.raises(InputError, match="conditions of its joins"):
        read(root, query="FROM range(1000000000000)")


def test_the_stamp_follows_the_query_its_settings_and_its_files(root, monkeypatch):
    def stamp(query="SELECT id FROM 'pay/*.csv'", **settings):
        return files_of(root, query=query, **settings)[0].stamp

    monkeypatch.setattr(listing, "SETTLE_SECONDS", -1)
    stamps = [stamp(), stamp("SELECT amount FROM 'pay/*.csv'"), stamp(decimal=",")]
    assert stamp() == stamps[0]
    for text in ("id\n3\n", "id\n34\n"):
        (root / "pay" / "3.csv").write_text(text)
        stamps.append(stamp())
    assert len(set(filter(None, stamps))) == 5
    assert not stamp("FROM 'ubo.csv' WHERE valid_from < current_date")


def test_a_file_that_a_query_reads_is_part_of_the_book(root):
    settings = settings_of(query="FROM 'ubo.csv', read_csv(['pay/*.csv'])")
    found = [would_read(root, settings, root / name) for name in ("ubo.csv", "pay/new.csv", "scores.csv")]
    assert found == [True, True, False]
