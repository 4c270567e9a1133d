"""A small, regular lender whose tables a test can spoil."""

from contextlib import closing

import numpy as np
import pandas as pd

from spillover.core.contracts import CONTRACTS, is_firm_feed
from spillover.core.project import Project
from spillover.data.intake import review_book
from tests.support.books import read_book, store_book

MONTHS = pd.period_range("2020-01", "2021-08", freq="M")
FIRMS = np.array([f"{number:04}" for number in range(1, 151)])


def tables(*names):
    """The named tables, and always the applications."""
    random = np.random.default_rng(0)

    def days(each):
        starts = MONTHS.to_timestamp().repeat(each)
        return (starts + pd.to_timedelta(random.integers(0, 28, len(starts)), "D")).sort_values()

    def firms(count):
        return random.choice(FIRMS, count)

    applied, paid, sued = days(40), days(120), days(2)
    count = len(applied)
    defaulted = pd.Series(applied + pd.to_timedelta(random.integers(30, 300, count), "D"))
    stated = pd.to_datetime(["2019-12-15", "2020-12-15"]).repeat(len(FIRMS))
    made = {
        "applications": {
            "application_id": [f"A{number:04}" for number in range(count)],
            "firm_id": firms(count),
            "date": applied,
            "default_date": defaulted.where((random.random(count) < 0.15) & (defaulted < "2021-09")),
            "amount": random.lognormal(10, 1, count).round(2),
            "margin": random.normal(0.1, 0.2, count).round(2) + 0.0,
            "secured": random.integers(0, 2, count),
            "region": random.choice(["North", "Süd", "温州市", "NA"], count),
            "staff": np.where(random.random(count) < 0.1, np.nan, random.integers(1, 50, count)),
        },
        "firms": {
            "firm_id": np.tile(FIRMS, 2),
            "date": stated,
            "leverage": random.random(len(stated)).round(4),
        },
        "payments": {
            "payer_id": firms(len(paid)),
            "payee_id": firms(len(paid)),
            "date": paid,
            "amount": random.lognormal(7, 1, len(paid)).round(2),
        },
        "links": {
            "source_id": [f"P{number}" for number in range(len(FIRMS))],
            "target_id": FIRMS,
            "relation": "owner",
            "date": pd.Timestamp("2019-06-01"),
            "end_date": pd.Series(pd.NaT, range(len(FIRMS))),
            "weight": 0.5,
        },
        "events": {
            "firm_id": firms(len(sued)),
            "date": sued,
            "cause": random.choice(["loan", "sale"], len(sued)),
        },
    }
    return {name: pd.DataFrame(made[name]) for name in dict.fromkeys(["applications", *names])}


def bank():
    """Outcomes in a table of their own, a status, and payments between accounts."""
    book = tables("firms", "payments")
    loans = book["applications"]
    failed = loans.dropna(subset="default_date").drop_duplicates("firm_id").head(40)
    book["defaults"] = failed[["firm_id", "default_date"]].assign(cure_date=pd.NaT).reset_index(drop=True)
    book["applications"] = loans.drop(columns="default_date").assign(
        Status=np.where(loans.index % 5, "Drawn", "Declined")
    )
    book["aliases"] = pd.DataFrame({"alias_id": [f"{n}-{f}" for n in "ab" for f in FIRMS]}).assign(
        firm_id=np.tile(FIRMS, 2), date=pd.Timestamp("2019-01-01")
    )
    paid = book["payments"]
    book["payments"] = paid.assign(payer_id="a-" + paid["payer_id"], payee_id="b-" + paid["payee_id"])
    return book


def in_month(rows, month):
    return rows["date"].dt.to_period("M") == month


def cut(book, day):
    """The tables as they would have been exported on that day."""
    kept = {name: rows[rows["date"] < day].copy() for name, rows in book.items()}
    outcomes = kept["applications"]["default_date"]
    kept["applications"]["default_date"] = outcomes.where(outcomes < day)
    return kept


class Folder:
    def __init__(self, root):
        self.root = root

    def write(self, book, **settings):
        """Each table is a frame, or the text of its file. Each keyword adds lines to that table's settings."""
        for name, rows in book.items():
            text = rows if isinstance(rows, str) else rows.to_csv(index=False)
            (self.root / f"{name}.csv").write_bytes(text.encode())
        return self.settle({name: f"{name}.csv" for name in book}, **settings)

    def settle(self, paths, **settings):
        def heading(name):
            is_one_of_several = is_firm_feed(name) and not paths.keys() <= CONTRACTS.keys()
            return f'[[tables.firms]]\nname = "{name}"' if is_one_of_several else f"[tables.{name}]"

        sections = [
            f'{heading(name)}\npath = "{path}"\n{settings.get(name, "")}\n' for name, path in paths.items()
        ]
        text = "".join(sections) + f"[target]\n{settings.get('target', '')}\n"
        (self.root / "spillover.toml").write_text(text, encoding="utf-8")
        return Project.open(self.root)

    def read(self, book, previous=None, **settings):
        project = self.write(book, **settings)
        return read_book(project, previous and store_book(project, previous))

    def findings(self, book, previous=None, **settings):
        """Whether each rule that was broken stops the run."""
        project = self.write(book, **settings)
        with closing(review_book(project, previous and store_book(project, previous))) as review:
            found = review.findings
        return {finding.rule: finding.stops for finding in sorted(found, key=lambda finding: finding.stops)}


def assert_same(book, other):
    assert book.schema == other.schema
    assert book.tables.keys() == other.tables.keys()
    for name, rows in book.tables.items():
        pd.testing.assert_frame_equal(rows, other.tables[name], check_exact=True)
