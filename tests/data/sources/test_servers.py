"""Tables in a real PostgreSQL and a real S3 server."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

from spillover.core.errors import InputError
from spillover.core.project import Project
from tests.data.lender import assert_same, tables
from tests.data.sources.reading import files_of, read
from tests.support import servers
from tests.support.books import read_book

SETTINGS = """
[tables.applications]
url_env = "WAREHOUSE_URL"
query = "SELECT * FROM applications"
[tables.payments]
path = "s3://book/payments/*.csv.gz"
[tables.links]
query = '''
SELECT 'P' || person AS source_id, cif AS target_id, 'owner' AS relation, since AS date,
    NULL AS end_date, share / 100 AS weight
FROM 's3://book/ubo.csv'
'''
"""
WRONG = "wr0ng-s3cret"


@pytest.fixture(scope="module")
def postgres(system_tier):
    with servers.postgres() as server:
        engine = sqlalchemy.create_engine(
            server.url.replace("://", "+psycopg://"), poolclass=sqlalchemy.NullPool
        )
        tables()["applications"].to_sql("applications", engine, index=False)
        yield server


@pytest.fixture(scope="module")
def s3(system_tier):
    with servers.s3() as server:
        book = tables("payments", "links")
        (folder := server.folder / "book" / "payments").mkdir(parents=True)
        for year, rows in book["payments"].groupby(book["payments"]["date"].dt.year):
            rows.to_csv(folder / f"{year}.csv.gz", index=False)
        owners = book["links"].assign(
            person=range(150), cif=book["links"]["target_id"], since="1.6.2019", share="50,0"
        )
        owners[["person", "cif", "since", "share"]].to_csv(folder.parent / "ubo.csv", index=False, sep=";")
        yield server


@pytest.fixture(autouse=True)
def environment(postgres, s3, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (s3.environment | {"WAREHOUSE_URL": postgres.url}).items():
        monkeypatch.setenv(name, value)


def ask(root, query, **settings):
    return read(root, url_env="WAREHOUSE_URL", query=query, **settings)


def test_the_book_is_the_one_that_files_give_and_no_credential_is_kept(folder, tmp_path_factory):
    root = tmp_path_factory.mktemp("remote")
    (root / "spillover.toml").write_text(SETTINGS)
    assert_same(read_book(Project.open(root)), folder.read(tables("payments", "links")))

    def refresh(**changed):
        command = [Path(sys.executable).with_name("spillover"), "refresh", "--project", root]
        return subprocess.run(command, env=os.environ | changed, capture_output=True)

    refused = refresh(
        AWS_SECRET_ACCESS_KEY=WRONG, WAREHOUSE_URL=os.environ["WAREHOUSE_URL"].replace("s3cret", WRONG)
    )
    said = b" ".join((refused.stdout + refused.stderr).split())
    assert (
        refused.returncode == 2 and b"password authentication failed" in said and b"cannot be fetched" in said
    )
    done = refresh()
    assert done.returncode == 0, done.stderr
    kept = [path for path in root.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]
    assert not kept and b"s3cret" not in said + done.stdout + done.stderr


def test_postgresql_types_keep_their_values(tmp_path):
    query = """
        SELECT 12345678901234567890123::numeric AS firm_id, '2021-03-04 23:30+00'::timestamptz AS date,
            '00000000-0000-0000-0000-000000000007'::uuid AS application_id, 1.200::numeric(9, 3) AS amount,
            0.1::real AS margin, 'NaN'::numeric AS cover, true AS secured, '007'::char(5) AS code,
            '{"a": 1}'::json AS note WHERE 'x' NOT LIKE '%:y' AND $$;'$$ <> ''
    """
    assert ask(tmp_path, query, timezone="Europe/Madrid", decimal=",", categorical=["code", "note"]) == {
        "application_id": ["00000000-0000-0000-0000-000000000007"],
        "firm_id": ["12345678901234567890123"],
        "date": ["2021-03-05"],
        "amount": [1.2],
        "margin": [0.1],
        "cover": [None],
        "secured": [1],
        "code": ["007"],
        "note": ["{'a': 1}"],
    }


def test_a_select_cannot_write_and_its_rows_come_through_a_cursor(postgres, tmp_path):
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute("CREATE SEQUENCE loan_numbers")
    with pytest.raises(InputError, match="read-only transaction"):
        ask(tmp_path, "SELECT nextval('loan_numbers')")
    assert ask(tmp_path, "SELECT count(*) AS cursors FROM pg_cursors WHERE name <> ''") == {"cursors": [1]}


def test_an_objects_stamp_changes_with_it_alone(s3, tmp_path):
    def listed():
        return {file.name: file.stamp for file in files_of(tmp_path, path="s3://book/events/**/*.gz")}

    (folder := s3.folder / "book" / "events" / "2021").mkdir(parents=True)
    for name in ("a.gz", "b.gz"):
        (folder / name).write_bytes(gzip.compress(b"firm_id\n1\n"))
    before = listed()
    (folder / "b.gz").write_bytes(gzip.compress(b"firm_id\n2\n"))
    changed = [name for name, stamp in listed().items() if stamp != before[name]]
    assert all(before.values()) and changed == ["s3://book/events/2021/b.gz"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("s3://book/payments/*.xls", "No file matches"),
        ("s3://book/absent.csv", "no such bucket, folder or file"),
        ("s3://absent/*.csv", "no such bucket, folder or file"),
    ],
)
def test_what_the_store_lacks_is_named(tmp_path, path, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, path=path)
