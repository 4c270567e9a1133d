"""Figures from the tape and from transactions, against slow sums and against the future."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.data.storage import tables as storage
from spillover.data.tables import Columns, Timing
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.feature_selection import select_features
from spillover.features.store.feature_version import latest_rows_folder
from tests.features.books import (
    assert_same,
    empty_project,
    examples_of,
    offline_of,
    random_book,
    sources,
    typed,
)

pytestmark = pytest.mark.integration

FIRMS = np.array([f"F{n}" for n in range(25)], object)
ENDS = pd.date_range("2020-03-31", "2021-07-31", freq="ME")
JUNE = pd.Timestamp("2021-06-01")


def with_only(book, **tables):
    """The book's applications and these tables."""
    schemas = {name: Columns() for name in tables} | {"applications": book.schema.of("applications")}
    if "exposures" in tables:
        schemas["exposures"] = Columns({"collateral": "number", "product": "category"})
    schema = replace(book.schema, tables=schemas)
    return replace(book, tables={"applications": book.applications} | tables, schema=schema)


def random_tape(rng):
    facility, day = (grid.ravel() for grid in np.meshgrid(np.arange(60), ENDS))
    late = rng.random(len(day)) < 0.3
    return typed(
        facility_id=[f"{n // 25}" for n in facility],
        firm_id=FIRMS[facility % 25],
        date=day,
        balance=rng.integers(-10, 900, len(day)),
        limit=rng.choice([np.nan, 1000], len(day)),
        arrears=late * rng.integers(1, 90, len(day)),
        days_past_due=late * rng.integers(1, 200, len(day)),
        status=rng.choice(["Active", "Active", "Active", "Repaid"], len(day)),
        collateral=rng.choice([np.nan, 5, 40], len(day)),
        product=rng.choice(["term", "card"], len(day)),
    )[rng.random(len(day)) < 0.7].reset_index(drop=True)


def random_days(rng, count):
    return pd.Timestamp("2020-02-01") + pd.to_timedelta(rng.integers(0, 547, count), "D")


def accounts(day="2019-01-01"):
    return typed(alias_id=[*("a" + FIRMS), *("b" + FIRMS)], firm_id=[*FIRMS, *FIRMS], date=day)


def random_lines(rng, count=2500):
    ids = accounts()["alias_id"].to_numpy(object)
    return typed(
        account_id=rng.choice(ids, count),
        date=random_days(rng, count),
        amount=rng.normal(0, 1000, count).round(2),
        counterparty_id=np.where(rng.random(count) < 0.6, None, rng.choice([*ids, "X1", "X2"], count)),
        code=rng.choice(["tax", "card", None], count),
    )


def core_book(seed, aliases=None):
    rng = np.random.default_rng(seed)
    tables = {"exposures": random_tape(rng), "transactions": random_lines(rng)}
    return with_only(
        random_book(seed, months=19), **tables, aliases=accounts() if aliases is None else aliases
    )


def spec_of(offline, book):
    rows = book.applications
    return select_features(offline, Applications.of(rows), rows["default_date"].notna().to_numpy(float))


def asking(day):
    return typed(firm_id=FIRMS, date=day, amount=1.0, region="north")


def slow_figures(book, firm):
    tape, lines = book.tables["exposures"], book.tables["transactions"]
    tape = tape[(tape["firm_id"] == firm) & tape["date"].between("2020-06-01", JUNE, "left")]
    now, then = (
        tape[(tape["date"] == day) & (tape["status"] == "Active")] for day in ("2021-05-31", "2021-02-28")
    )
    limited = now.dropna(subset="limit")
    own = lines["account_id"].str[1:] == firm
    lines = lines[own & (lines["counterparty_id"].fillna("").str[1:] != firm) & (lines["date"] < JUNE)]
    half, receipts = lines[lines["date"] >= "2020-12-01"], lines[lines["amount"] > 0]
    monthly = receipts.groupby(receipts["date"].dt.to_period("M"))["amount"].sum()
    monthly = monthly.reindex(pd.period_range("2020-06", "2021-05", freq="M"), fill_value=0)
    return {
        "tape.balance": now["balance"].clip(lower=0).sum(),
        "tape.limit_use": limited["balance"].clip(lower=0).sum() / max(limited["limit"].sum(), 1),
        "tape.days_past_due": max(now["days_past_due"], default=0),
        "tape.arrears_change_3m": now["arrears"].sum() - then["arrears"].sum(),
        "tape.worst_days_past_due_3m": max(tape["days_past_due"][tape["date"] > "2021-03-01"], default=0),
        "tape.worst_arrears_12m": tape.groupby("date")["arrears"].sum().max(),
        "tape.months_late_12m": tape["date"][tape["arrears"] > 0].nunique(),
        "tape.closed_12m": tape["facility_id"].nunique() - len(now),
        "tape.total.collateral": now["collateral"].sum(),
        "tape.count.product=term": (now["product"] == "term").sum(),
        "cash.money_in_1m": monthly.iloc[-1],
        "cash.money_in_12m": monthly.sum(),
        "cash.money_out_6m": -half["amount"].clip(upper=0).sum(),
        "cash.trend_in_3m": monthly.iloc[-3:].mean() / monthly.mean() - 1,
        "cash.volatility_12m": monthly.std(ddof=0) / monthly.mean(),
        "cash.days_since_receipt": (JUNE - receipts["date"].max()).days,
        "cash.count_6m.tax": (half["code"] == "tax").sum(),
        "cash.value_6m.tax": half["amount"][half["code"] == "tax"].abs().sum(),
    }


def test_figures_equal_slow_sums_in_training_files_and_the_online_store(tmp_path):
    book = core_book(0)
    offline = offline_of(empty_project(tmp_path), book, JUNE.date())
    spec = spec_of(offline, book.before(JUNE.date()))
    first, *others = (examples_of(asking("2021-06-15"), source, spec) for source in sources(offline))
    for examples in others:
        assert_same(first, examples)
    expected = pd.DataFrame([slow_figures(book, firm) for firm in FIRMS]).add_prefix("history.")
    pd.testing.assert_frame_equal(first.frame()[list(expected)], expected, check_dtype=False, rtol=1e-5)
    assert first.column("neighbours.payer.history.tape.days_past_due").max() > 0

    # The transactions begin in February, and the tape at the end of March.
    february, march = (
        examples_of(asking(day), offline, spec).frame() for day in ("2020-02-20", "2020-03-20")
    )
    assert february.filter(regex="history.(cash|tape)").isna().all(axis=None)
    assert march.filter(like="history.tape").isna().all(axis=None)
    np.testing.assert_allclose(
        march["history.cash.money_in_12m"], 12 * march["history.cash.money_in_1m"], 1e-5
    )


@pytest.mark.parametrize("lag", [0, 10])
def test_no_later_row_changes_a_figure_and_neither_does_the_cache(tmp_path, monkeypatch, lag):
    rng = np.random.default_rng(lag)
    book = core_book(
        lag, accounts(random_days(rng, 50).where(rng.random(50) < 0.4, pd.Timestamp("2019-01-01")))
    )
    tape = book.tables["exposures"]
    tape["date"] += pd.Timedelta(days=lag)
    book = replace(book, schema=replace(book.schema, timing={"exposures": Timing(lag)}))
    whole = offline_of(empty_project(tmp_path / "whole"), book)
    spec, stepwise = spec_of(whole, book), empty_project(tmp_path / "stepwise")
    monkeypatch.setattr(storage, "BATCH_CELLS", 1500)
    for day in (date(2021, 3, 17), date(2021, 5, 2)):
        known = book.before(day)
        rows = known.applications
        assert_same(examples_of(rows, offline_of(stepwise, known, day), spec), examples_of(rows, whole, spec))
    assert len(list(latest_rows_folder(stepwise).glob("money.totals*.parquet"))) >= 12


def test_a_transfer_counts_once_however_it_was_booked(tmp_path):
    rng, count = np.random.default_rng(0), 900
    payers, payees = rng.choice(FIRMS, (2, count))
    days, amounts = random_days(rng, count), rng.lognormal(7, 1, count).round(2)
    paid = typed(payer_id=payers, payee_id=payees, date=days, amount=amounts)
    # The payer's statement names the payee's other account, and the payee's leg may come days later or not at all.
    debits = typed(account_id="a" + payers, date=days, amount=-amounts, counterparty_id="b" + payees)
    credited = days + pd.to_timedelta(rng.integers(0, 4, count) * (rng.random(count) < 0.5), "D")
    credits = typed(account_id="a" + payees, date=credited, amount=amounts, counterparty_id=payers)
    lines = pd.concat([debits[(credited > days) | (np.arange(count) % 9 > 0)], credits], ignore_index=True)
    book = random_book(0, months=19)
    plain, *others = (
        offline_of(empty_project(tmp_path / str(at)), with_only(book, aliases=accounts(), **tables))
        for at, tables in enumerate(
            [{"payments": paid}, {"transactions": lines}, {"transactions": lines, "payments": paid[::2]}]
        )
    )
    spec = spec_of(plain, book)
    assert "history.cash.volatility_6m" in spec.history
    expected = examples_of(book.applications, plain, spec).frame().filter(regex="^network")
    assert expected["network.payments.payer"].max() > 5
    for offline in others:
        found = examples_of(book.applications, offline, spec).frame()
        pd.testing.assert_frame_equal(found[list(expected)], expected, rtol=1e-5)
