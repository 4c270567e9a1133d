"""How far each feed is complete, and so which month's snapshot a book can give."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.errors import InputError
from spillover.data.coverage import feed_coverage
from spillover.data.tables import Book, Schema, Timing
from spillover.flows.steps.validating import validate
from tests.data.lender import tables

START, END = "2021-01-01", "2023-12-31"
NEW_YEAR, MUCH_LATER = date(2024, 1, 2), date(2025, 6, 1)
DECEMBER, JANUARY = date(2023, 12, 1), date(2024, 1, 1)


def each(days, rows=10):
    return pd.DatetimeIndex(days).repeat(rows)


def daily(end=END, rows=10):
    return each(pd.date_range(START, end), rows)


def by_chance(monthly, seed=0, end=END):
    days, random = pd.date_range(START, end), np.random.default_rng(seed)
    return days.repeat(random.poisson(monthly / 30.4, len(days)))


def coverage(as_of=NEW_YEAR, timing=None, **feeds):
    """Applications come every day of the three years, unless they are given."""
    dated = {
        name: pd.DataFrame({"date": days.sort_values()})
        for name, days in ({"applications": daily()} | feeds).items()
    }
    return feed_coverage(Book(dated, Schema({}, timing=timing or {})), as_of)


def business_days(end=END):
    return pd.bdate_range(START, end)


def without(days, unwanted):
    return days[~unwanted(days)]


WHOLE = {
    "every day": daily(),
    "business days, in a month that ends on a Sunday": each(business_days()),
    "a first long weekend": daily("2023-12-28"),
    "a holiday of a week, in a feed that closed for Easter": without(
        daily("2023-12-24"), lambda days: (days >= "2023-04-07") & (days <= "2023-04-10")
    ),
    "a holiday of a week, in a feed's first year": each(pd.date_range("2023-03-01", "2023-12-24")),
    "a shutdown every December": without(daily(), lambda days: (days.month == 12) & (days.day > 18)),
    "weekly batches": each(pd.date_range(START, END, freq="W-MON"), 100),
    "month-end batches": each(pd.date_range(START, END, freq="ME"), 100),
    "batches on the first": each(pd.date_range(START, END, freq="MS"), 100),
    "a batch that came early": each([*pd.date_range(START, "2023-11-30", freq="ME"), "2023-12-05"], 100),
    "quarterly statements": each(pd.date_range(START, "2023-10-01", freq="QS"), 500),
    "a filing season": without(daily(), lambda days: (days.month < 3) | (days.month > 9)),
    "a sparse feed that has been quiet": by_chance(3, end="2023-09-30"),
    "a business that halved": daily("2023-10-31", 5).append(daily(rows=5)),
}


@pytest.mark.parametrize("feed", WHOLE)
def test_an_ordinary_feed_holds_nothing_back(feed):
    found = coverage(payments=WHOLE[feed])
    assert (found.snapshot_month, found.waits_for) == (JANUARY, [])


@pytest.mark.parametrize("monthly", [5, 15, 25, 60])
def test_chance_alone_holds_nothing_back(monthly):
    for seed in range(15):
        found = coverage(applications=by_chance(monthly, seed), events=by_chance(monthly, seed + 100))
        assert found.snapshot_month == JANUARY


LATE = {
    "a month": (daily("2023-11-30"), "2023-11-30"),
    "five days of a feed that never pauses": (daily("2023-12-26"), "2023-12-26"),
    "half of a month that is twice as busy": (
        daily("2023-12-15").append(each(pd.date_range("2023-12-01", "2023-12-15"))),
        "2023-12-15",
    ),
    "half a month": (daily("2023-12-15"), "2023-12-15"),
    "half a month of business days": (each(business_days("2023-12-15")), "2023-12-15"),
    "half a month of two rows a day": (daily("2023-12-15", 2), "2023-12-15"),
    "two weekly batches": (each(pd.date_range(START, "2023-12-12", freq="W-MON"), 100), "2023-12-11"),
    "a month-end batch": (each(pd.date_range(START, "2023-11-30", freq="ME"), 100), "2023-11-30"),
    "with post-dated rows": (daily("2023-12-15").append(each(["2023-12-22", "2023-12-31"], 3)), "2023-12-15"),
    "all but a trickle": (daily("2023-11-30", 20).append(daily(rows=1)), "2023-11-30"),
}


@pytest.mark.parametrize("feed", LATE)
@pytest.mark.parametrize("as_of", [NEW_YEAR, MUCH_LATER])
def test_the_snapshot_waits_for_a_steady_feed_that_ends_early(feed, as_of):
    days, through = LATE[feed]
    found = coverage(as_of, payments=days, firms=daily())
    assert (found.snapshot_month, found.waits_for) == (DECEMBER, ["payments"])
    assert found.feeds["payments"].complete_through == date.fromisoformat(through)
    assert found.feeds["firms"].complete_through == date.fromisoformat(END)


def test_a_book_exported_in_mid_month_gives_no_snapshot_of_the_next():
    found = coverage(MUCH_LATER, applications=daily("2023-12-15"), events=by_chance(4, end="2023-12-15"))
    assert (found.snapshot_month, found.waits_for, found.reach) == (DECEMBER, [], date(2023, 12, 15))


def test_the_snapshot_does_not_wait_for_applications():
    assert coverage(applications=daily("2022-12-31"), payments=daily()).snapshot_month == JANUARY


@pytest.mark.parametrize("applications", [daily(), by_chance(6)])
def test_a_lag_is_no_sign_of_a_later_delivery(applications):
    statements = daily() + pd.Timedelta(days=180)
    found = coverage(MUCH_LATER, {"firms": Timing(lag_days=180)}, applications=applications, firms=statements)
    assert found.snapshot_month == JANUARY


@pytest.mark.parametrize("table", ["applications", "events", "payments"])
@pytest.mark.parametrize("typed", ["2024-01-20", "2024-11-03", "2032-11-03", "2012-11-03"])
def test_one_mistyped_year_changes_nothing(table, typed):
    feeds = {"applications": by_chance(50), "events": by_chance(2), "payments": by_chance(400)}
    mistyped = feeds | {table: feeds[table].append(each([typed], 1))}
    assert coverage(MUCH_LATER, **mistyped) == coverage(MUCH_LATER, **feeds)


def test_a_mistyped_year_does_not_carry_a_sparse_book_forward():
    events = by_chance(2).append(each(["2024-11-03"], 1))
    assert coverage(MUCH_LATER, applications=by_chance(8), events=events).snapshot_month == JANUARY


def test_rows_from_the_as_of_date_on_change_nothing():
    as_of = date(2023, 6, 14)
    assert coverage(as_of, payments=daily()) == coverage(
        as_of, applications=daily("2023-06-13"), payments=daily("2023-06-13")
    )


def test_a_table_of_few_defaults_is_seen_to_stall_in_the_end():
    found = coverage(defaults=by_chance(10, end="2023-06-30"))
    assert found.feeds["defaults"].complete_through == date(2023, 6, 30)
    assert found.snapshot_month == JANUARY


@pytest.mark.parametrize(
    ("payments", "declared", "month"),
    [
        (daily("2023-12-15"), "2023-12-31", JANUARY),
        (daily("2023-06-15"), "2099-12-31", JANUARY),
        (daily(), "2023-12-30", DECEMBER),
        (by_chance(3), "2023-11-30", DECEMBER),
    ],
)
def test_what_the_lender_declares_overrules_the_rows(payments, declared, month):
    found = coverage(MUCH_LATER, {"payments": Timing(complete_through=declared)}, payments=payments)
    assert (found.snapshot_month, found.feeds["payments"].basis) == (month, "declared")


def test_validate_and_its_page_show_each_feeds_coverage(folder):
    book = tables("payments", "events")
    book["payments"] = book["payments"].query("date <= '2021-08-12'")
    project = folder.write(book, events="complete_from = 2020-03-01")
    result = validate(project, date(2021, 9, 2))
    assert result["coverage"] == {
        "applications": {"complete_from": "2020-01-01", "complete_through": "2021-08-31", "basis": "steady"},
        "payments": {"complete_from": "2020-01-01", "complete_through": "2021-08-12", "basis": "steady"},
        "events": {"complete_from": "2020-03-01", "complete_through": "2021-08-31", "basis": "sparse"},
    }
    (warning,) = result["warnings"]
    assert (
        warning["rule"] == "stale_feed" and "`complete_through` under [tables.payments]" in warning["message"]
    )
    assert "2021-08-12 <span" in (project.reports / "data-quality.html").read_text()


@pytest.mark.parametrize(
    "lines",
    [
        "complete_from = 2021-02-01\ncomplete_through = 2021-01-01",
        "static = true\ncomplete_from = 2021-01-01",
    ],
)
def test_a_declaration_that_can_mean_nothing_is_refused(folder, lines):
    with pytest.raises(InputError, match="complete"):
        folder.write(tables("firms"), firms=lines).settings  # noqa: B018
