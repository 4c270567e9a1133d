"""Several feeds about firms, each as of its own date, and the sums over a firm's accounts."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from spillover.data.storage import tables as storage
from spillover.data.tables import Columns, Timing
from tests.features.books import examples_of, random_book, typed, with_feeds, with_tables

NAN = np.nan


def naive_balance(book, firm, day, month):
    """The sum, its product and the day that it describes, following the manual word for word."""
    aliases = sorted(book.tables["aliases"].itertuples(), key=lambda alias: alias.date)

    def holder(row):
        own = [alias for alias in aliases if alias.alias_id == row.firm_id]
        alias = ([alias for alias in own if alias.date <= row.date][-1:] or own[:1] or [None])[0]
        known = alias and alias.date <= day
        return (alias.firm_id, max(alias.date, row.date)) if known else (row.firm_id, row.date)

    rows = sorted(book.tables["balances"].itertuples(), key=lambda row: row.date)
    latest = {row.firm_id: row for row in rows if row.date <= day and holder(row)[0] == firm}.values()
    if not latest or max(holder(row)[1] for row in latest) < month - pd.DateOffset(months=2):
        return NAN, None, pd.NaT
    newest, one_day = max(row.date for row in latest), pd.Timedelta(days=1)
    counted = [row for row in latest if row.date + one_day + pd.DateOffset(months=1) - one_day > newest]
    figures = [row.balance for row in counted if not math.isnan(row.balance)]
    products = sorted((newest - row.date, row.product) for row in counted if row.product is not pd.NA)
    return sum(figures) if figures else NAN, products[0][1] if products else None, newest


@pytest.mark.integration
def test_each_feed_equals_a_slow_join_of_its_own(prepared, monkeypatch):
    # Excerpts of a few months, so that earlier rows are carried forward.
    monkeypatch.setattr(storage, "BATCH_CELLS", 300)
    book = with_feeds(random_book(7, rows=120), 7)
    offline, spec = prepared(book)
    examples = examples_of(book.applications, offline, spec)
    table, legal_forms = examples.frame(), book.tables["customers"].set_index("firm_id")["legal_form"]
    for row, application in enumerate(book.applications.itertuples()):
        firm, day = application.firm_id, application.date
        balance, product, newest = naive_balance(book, firm, day, day.replace(day=1))
        expected = {"balance": balance, "history.age.balances": (day - newest).days}
        for feed, age in (("firms", "history.statement_age"), ("bureau", "history.age.bureau")):
            rows = book.tables[feed]
            seen = rows[(rows["firm_id"] == firm) & (rows["date"] <= day)].sort_values("date")
            expected[f"{feed}.leverage"] = seen["leverage"].iloc[-1] if len(seen) else NAN
            expected[age] = (day - seen["date"].max()).days
        assert table.loc[row, list(expected)].to_dict() == pytest.approx(expected, abs=1e-4, nan_ok=True)
        texts = dict(zip((column.name for column in spec.categories), examples.categories[row], strict=True))
        assert (texts["product"], texts["legal_form"]) == (product, legal_forms.get(firm))
        start = day.replace(day=1)
        for node in examples.edges.take(np.array([row])).cells["node"][:2]:
            theirs = naive_balance(book, examples.neighbours.ids[node], start - pd.Timedelta(days=1), start)[
                0
            ]
            seen = examples.neighbours.profiles[node, spec.profile.index("balance")]
            assert seen == pytest.approx(math.asinh(theirs), abs=1e-4, nan_ok=True)
    # The two feeds' groups of one name are kept apart.
    assert not table["group.firms.sector.share"].equals(table["group.bureau.sector.share"])
    assert "history.age.customers" not in table


@pytest.mark.parametrize(
    ("columns", "sums"),
    [
        ({"by_account": True, "account_months": 1}, [111, 122, 26, 1026, NAN]),
        # Mapped as `firm_id`: a row under the firm's own id is the whole firm's, and holds until the next.
        ({"account_months": 1}, [111, 122, 26, 1000, 1000]),
    ],
)
def test_an_account_counts_until_its_next_row_is_due(prepared, columns, sums):
    book, lag = random_book(0, rows=30), pd.Timedelta(days=30)
    balances = typed(
        firm_id=["MID", "END", "CLOSED", "MID", "END", "F"],
        date=["2020-01-15", "2020-01-31", "2020-01-31", "2020-02-15", "2020-02-29", "2020-03-01"],
        balance=[1, 10, 100, 12, 14, 1000],
    )
    tables = book.schema.tables | {
        "balances": Columns({"balance": "number"}, **columns),
        "aliases": Columns(),
    }
    book = with_tables(
        replace(book, schema=replace(book.schema, tables=tables, timing={"balances": Timing(lag.days)})),
        balances=balances.assign(date=balances["date"] + lag),
        aliases=typed(alias_id=["MID", "END", "CLOSED"], firm_id="F", date="2019-01-01"),
    )
    offline, spec = prepared(book)
    days = pd.to_datetime(["2020-01-31", "2020-02-28", "2020-02-29", "2020-03-01", "2020-06-01"]) + lag
    found = examples_of(typed(firm_id="F", date=days, amount=1, region="north"), offline, spec)
    np.testing.assert_array_equal(found.column("balance"), sums)
