"""Small random books, dense in ties and boundary dates, and a way to get their examples."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.data import versions
from spillover.data.tables import STATIC_DATE, TEXT, Book, Columns, Schema
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.store.materialise import materialise
from spillover.features.store.offline import OfflineStore
from spillover.features.store.online import OnlineStore
from spillover.features.store.point_in_time import PointInTime
from spillover.features.store.publishing import publish
from tests.support.books import store_book

START = pd.Timestamp("2020-01-01")
LATER = date(2030, 1, 1)
SCHEMA = Schema(
    {
        "applications": Columns({"amount": "number", "region": "category"}, ["region"]),
        "firms": Columns({"leverage": "number", "sector": "category"}, ["sector"]),
        "payments": Columns(),
        "links": Columns(),
        "events": Columns({"cause": "category"}),
    }
)


def typed(**columns):
    table = pd.DataFrame(columns)
    for name in table:
        if name.endswith("date"):
            table[name] = pd.to_datetime(table[name]).astype("datetime64[ns]")
        elif table[name].dtype == object:
            table[name] = table[name].astype(TEXT)
        else:
            table[name] = table[name].astype(float)
    return table


def random_book(seed, firms=25, months=14, first_month=0, rows=200):
    rng = np.random.default_rng(seed)
    ids = np.array([f"F{n}" for n in range(firms)], object)
    parties = np.append(ids, [f"P{n}" for n in range(8)])

    def dates(count):
        # Mostly the first and last days of months, where mistakes about time would show.
        starts = pd.to_datetime(np.datetime64(START, "M") + first_month + rng.integers(months, size=count))
        return starts + pd.to_timedelta(rng.choice([0, 0, 1, 14, 27, 28], count), "D")

    def after(days, share):
        return (days + pd.to_timedelta(rng.choice([0, 1, 30, 31, 200, 500], len(days)), "D")).where(
            rng.random(len(days)) < share
        )

    def numbers(count):
        return np.where(rng.random(count) < 0.15, np.nan, rng.normal(0, 3, count).round(2))

    applied, linked = dates(rows), dates(rows // 2)
    tables = {
        "applications": typed(
            application_id=[f"A{seed}-{n}" for n in range(rows)],
            firm_id=rng.choice(ids, rows),
            date=applied,
            default_date=after(applied, 0.08),
            amount=numbers(rows),
            region=rng.choice(["north", "south"], rows),
        ).drop_duplicates(["firm_id", "date"]),
        "firms": typed(
            firm_id=rng.choice(ids, rows // 2),
            date=dates(rows // 2),
            leverage=numbers(rows // 2),
            sector=rng.choice(["farm", "shop", None], rows // 2),
        ).drop_duplicates(["firm_id", "date"]),
        "payments": typed(
            payer_id=rng.choice(parties, rows * 2),
            payee_id=rng.choice(parties, rows * 2),
            date=dates(rows * 2),
            amount=rng.lognormal(5, 2, rows * 2).round(2) + 1,
        ),
        "links": typed(
            source_id=rng.choice(parties[-12:], rows // 2),
            target_id=rng.choice(parties, rows // 2),
            relation=rng.choice(["owner", "director"], rows // 2),
            date=linked,
            end_date=after(linked, 0.5),
            weight=rng.integers(1, 100, rows // 2),
        ).drop_duplicates(["source_id", "target_id", "relation", "date"]),
        "events": typed(
            firm_id=rng.choice(ids, rows // 2),
            date=dates(rows // 2),
            cause=rng.choice(["tax", "debt"], rows // 2),
        ),
    }
    return Book({name: table.reset_index(drop=True) for name, table in tables.items()}, SCHEMA)


def with_feeds(book, seed):
    """With three more feeds about firms, over the same days. Some accounts are tied late, or change hands."""
    rng, days = np.random.default_rng(seed), book.applications["date"].to_numpy()
    firms, accounts = (np.array([f"{kind}{n}" for n in range(25)], object) for kind in ("F", f"AC{seed}-"))
    count = len(days)
    tables = {
        "bureau": random_book(seed + 1).tables["firms"].assign(date=lambda rows: rng.choice(days, len(rows))),
        "balances": typed(
            firm_id=rng.choice([*accounts, "F0"], 2 * count),
            date=rng.choice(days, 2 * count),
            balance=rng.choice([np.nan, *range(-9, 9)], 2 * count),
            product=rng.choice(["current", "savings", None], 2 * count),
        ),
        "aliases": typed(
            alias_id=[*accounts, *accounts[:4]],
            firm_id=rng.choice(firms[:10], 29),
            date=np.where(rng.random(29) < 0.5, days.min(), rng.choice(days, 29)),
        ),
        "customers": typed(firm_id=firms[1:], date=STATIC_DATE, legal_form=rng.choice(["ltd", "sole"], 24)),
    }
    columns = {
        "bureau": SCHEMA.of("firms"),
        "balances": Columns({"balance": "number", "product": "category"}, by_account=True, account_months=1),
        "aliases": Columns(),
        "customers": Columns({"legal_form": "category"}, static=True),
    }
    unique = {name: rows.drop_duplicates([rows.columns[0], "date"]) for name, rows in tables.items()}
    return Book(book.tables | unique, replace(book.schema, tables=book.schema.tables | columns))


def with_tables(book, **tables):
    return replace(book, tables=book.tables | tables)


def joined(book, other):
    return with_tables(
        book, **{n: pd.concat([t, other.tables[n]], ignore_index=True) for n, t in book.tables.items()}
    )


def empty_project(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spillover.toml").write_text('[tables.applications]\npath = "applications.csv"\n')
    return Project.open(folder)


def stored(project, book):
    return versions.open_book(project, store_book(project, book))


def offline_of(project, book, as_of=LATER):
    return OfflineStore(project, materialise(project, stored(project, book), as_of))


def online(offline):
    publish(offline.project, offline.feature_version)
    return OnlineStore(offline.project, offline.feature_version)


def sources(offline):
    """The same feature version as files, training and the endpoint each read it."""
    return [offline, PointInTime(offline.project, offline.feature_version), online(offline)]


def examples_of(rows, source, spec):
    return assemble(Applications.of(rows), source, source.feature_version, spec)


def assert_same(left, right):
    """Everything that a model can read is equal."""
    for part in ("table", "periods", "members"):
        np.testing.assert_allclose(getattr(left, part), getattr(right, part), rtol=1e-5, atol=1e-6)
    assert left.categories.tolist() == right.categories.tolist()
    assert left.edges.starts.tolist() == right.edges.starts.tolist()
    for read in (
        lambda e: e.edges.cells["relation"],
        lambda e: e.edges.cells["share"],
        lambda e: e.edges.cells["weight"],
        lambda e: e.neighbours.profiles[e.edges.cells["node"]],
        lambda e: e.neighbours.recent.take(e.edges.cells["node"]).cells["months"],
        lambda e: e.neighbours.records[e.neighbours.recent.take(e.edges.cells["node"]).cells["record"]],
    ):
        np.testing.assert_allclose(read(left), read(right), rtol=1e-6)
