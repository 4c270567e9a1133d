"""A query on a database: SQLite for what every database shares, and a real PostgreSQL for the rest."""

import sqlite3
from contextlib import closing

import pytest
from pydantic import ValidationError

from spillover.core.errors import InputError
from spillover.core.settings import describe
from spillover.data.sources import warehouse
from tests.data.sources.reading import read, settings_of


@pytest.fixture
def ask(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "risk.db")) as database:
        database.executescript(
            "CREATE TABLE loans (firm_id, date, amount);"
            "INSERT INTO loans VALUES (7, NULL, NULL), ('007', '2021-03-04', 1), (8, NULL, 2.5);"
        )
    monkeypatch.setenv("RISK_URL", "sqlite:///risk.db")
    return lambda query: read(tmp_path, url_env="RISK_URL", query=query)


def test_a_column_may_show_its_type_in_a_late_batch(ask, monkeypatch):
    monkeypatch.setattr(warehouse, "BATCH_CELLS", 3)
    assert ask("-- Don't delete; ask Risk\nSELECT * FROM loans WHERE firm_id NOT LIKE '%:x;';") == {
        "firm_id": ["7", "007", "8"],
        "date": [None, "2021-03-04", None],
        "amount": [None, 1, 2.5],
    }
    assert ask("SELECT amount FROM loans WHERE 0") == {"amount": []}


@pytest.mark.parametrize(
    "query", ["DROP TABLE loans", "SELECT 1; DROP TABLE loans", "WITH x AS (SELECT 1) DELETE FROM loans"]
)
def test_only_one_select_is_sent(ask, query):
    with pytest.raises(InputError, match="one SELECT"):
        ask(query)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "RISK_URL is not set"),
        ("host=db password=hunter2", "not a database's URL"),
        ("sqlite://risk:a@hunter2@/risk", "written as %40"),
        ("nosuchbase://risk:hunter2@127.0.0.1/risk", "driver"),
        ("sqlite:///absent.db", "unable to open"),
    ],
)
def test_a_faulty_url_is_explained_and_never_shown(ask, monkeypatch, tmp_path, url, cause):
    monkeypatch.setenv("RISK_URL", url)
    with pytest.raises(InputError, match=cause) as refusal:
        ask("SELECT 1")
    assert "hunter2" not in str(refusal.value) and not (tmp_path / "absent.db").exists()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (
            {"url_env": "postgresql://risk:hunter2@db/risk", "query": "SELECT 1"},
            "name of an environment variable",
        ),
        ({"path": "s3://key:hunter2@bucket/loans.csv"}, "no password"),
        ({"path": "az://loans/all.csv?sig=hunter2"}, "no password"),
        ({"path": "loans.csv", "query": "SELECT 1"}, "either `path`"),
        ({"url_env": "RISK_URL"}, "needs a `query`"),
        ({}, "either `path`"),
    ],
)
def test_settings_name_one_source_and_hold_no_credential(given, cause):
    with pytest.raises(ValidationError) as refusal:
        settings_of(**given)
    message = describe(refusal.value, "spillover.toml")
    assert cause in message and "hunter2" not in message
