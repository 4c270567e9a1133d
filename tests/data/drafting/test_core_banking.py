"""`init` finds a core banking export's tables by their values, and asks about all that decides or leaks the label."""

import numpy as np
import pandas as pd
import pytest

from spillover.core.project import Project
from spillover.data.drafting import trial, write_draft
from spillover.data.drafting.values import sampling
from tests.support.books import read_book
from tests.support.core_export import core_export, write_opaque

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def export():
    return core_export(firms=200, months=18)


@pytest.fixture(autouse=True)
def untried(monkeypatch):
    """As for a large export. The tests that need the book read it themselves."""
    monkeypatch.setattr(trial, "MOST_LABELLING_ROWS", 0)


def test_files_and_headers_that_say_nothing_are_drafted_from_small_samples(export, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 2000)
    codes = {"status": {"drawn": "1", "declined": "2", "withdrawn": "3"}}
    lines = export["transactions"]
    lines = lines.assign(amount=lines["amount"].abs(), direction=np.where(lines["amount"] < 0, "DR", "CR"))
    files = write_opaque(
        export | {"applications": export["applications"].replace(codes), "transactions": lines}, tmp_path
    )
    draft = write_draft(tmp_path)
    settings, ignored = Project.open(tmp_path).settings, {}
    assert draft.unused == [] and "left to `validate`" in draft.guesses[len(files)]
    for name, table in settings.tables.given.items():
        part, headers = files[table.path]
        assert name == part or (table in settings.tables.firms and part not in dict(settings.tables))
        columns = {ours: headers[theirs] for ours, theirs in draft.tables[name]["columns"].items()}
        assert list(columns) == list(columns.values())
        assert set(export[part]) <= set(columns) or name == "applications" or table in settings.tables.firms
        assert table.is_static == ("date" not in columns) == (part == "customers")
        ignored[part] = {headers[header] for header in table.ignore}
        assert all(
            any(header in asked for asked in draft.questions if table.path in asked)
            for header in table.ignore
        )
    assert {part: names for part, names in ignored.items() if names} == {
        "applications": {"override", "rate", "closed_on", "closed_as"},
        "customers": {"name"},
    }
    _, headers = files[settings.tables.applications.path]
    assert (headers[settings.target.booked.column], settings.target.booked.values) == ("status", ("1",))
    assert (headers[settings.benchmark.column], settings.benchmark.higher_is) == ("score", "safer")
    assert "insolvent" in settings.target.default.statuses
    for subject in ("definition of default", "`statuses`", "`booked`", "[benchmark]"):
        assert subject in " ".join(draft.questions) and subject in (tmp_path / "spillover.toml").read_text()


def test_what_a_file_lacks_is_made_up_for_in_the_draft(export, tmp_path):
    tape, links = export["exposures"], export["links"]
    tape = tape[tape["facility_id"].isin(export["applications"]["application_id"])]
    balances = export["balances"].merge(
        export["aliases"][["alias_id", "firm_id"]].rename(columns={"alias_id": "account_id"})
    )
    export["applications"].to_csv(tmp_path / "loans.csv", index=False)
    for day, rows in tape.groupby("date"):
        rows.drop(columns=["firm_id", "date"]).to_csv(tmp_path / f"tape_{day:%Y%m}.csv", index=False)
    balances.to_csv(tmp_path / "balances.csv", index=False)
    export["bureau"].to_csv(tmp_path / "bureau.csv", index=False, header=False)
    links.to_csv(tmp_path / "owners.csv", index=False)
    links.drop(columns="weight").assign(relation="director").to_csv(tmp_path / "board.csv", index=False)
    draft = write_draft(tmp_path)
    assert any("bureau.csv: it has no header" in asked for asked in draft.questions)
    book = read_book(Project.open(tmp_path)).tables
    key = ["facility_id", "firm_id", "date"]
    assert set(book["exposures"][key].itertuples(index=False)) == set(tape[key].itertuples(index=False))
    assert (len(book["bureau"]), len(book["links"])) == (len(export["bureau"]), 2 * len(links))
    assert len(book["aliases"]) == balances["account_id"].nunique()


def test_without_a_file_of_applications_each_new_facility_is_a_loan(export, tmp_path):
    (tape := export["exposures"]).to_csv(tmp_path / "tape.csv", index=False)
    export["aliases"].drop(columns="date").to_csv(tmp_path / "accounts.csv", index=False)
    write_draft(tmp_path)
    book, first = read_book(Project.open(tmp_path)), tape.groupby("facility_id")["date"].min()
    loans = book.applications.set_index("application_id")["date"]
    assert loans.to_dict() == first[first > pd.Timestamp(tape["date"].min())].to_dict()
    assert book.schema.static == ["aliases"]
