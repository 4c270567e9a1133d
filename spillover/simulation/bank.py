"""The tidy tables as a bank would hold them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from spillover.data.tables import STATIC_DATE, TEXT, Book, Columns, Schema
from spillover.simulation.columns import words
from spillover.simulation.economy import Rows
from spillover.simulation.firms import OVERDRAFT
from spillover.simulation.scenario import Scenario

STATUS, DRAWN = "status", "drawn"
WITHDRAWN_SHARE = 0.03
RESTATED_SHARE = 0.04
# By then the next quarter's accounts are in.
RESTATED_AFTER_DAYS = (130, 300)
SECOND_ACCOUNT_SHARE = 0.4
LATE_ALIAS_SHARE, LATE_ALIAS_DAYS = 0.03, 90
SWEEP_SHARE = 0.1
FEED_MONTH = 6


def as_a_bank(
    scenario: Scenario, book: Book, loans: Rows, defaults: Rows, failed: pd.Series, rng: np.random.Generator
) -> tuple[Book, pd.Series]:
    """`failed` has the firm's id for each of `defaults`. Gives the book, and each application's status."""
    tidy, last = book.tables, pd.Timestamp(scenario.last_day)
    status = _decisions(loans, rng)
    applications = book.applications.drop(columns="default_date")
    applications.insert(3, "booked", (status == DRAWN).astype(float))
    aliases, payments = _by_account(tidy["firms"], tidy["payments"], rng)
    tables = tidy | {
        "applications": applications,
        "firms": _restated(tidy["firms"], rng),
        "payments": payments[payments["date"] >= scenario.first_day(first_feed_month(scenario))],
        "links": _declared(tidy["links"], applications, scenario),
        "defaults": _reported(defaults, failed),
        "aliases": aliases,
    }
    schema = book.schema.tables | {
        "applications": replace(book.schema.of("applications"), ignored=[STATUS]),
        "links": Columns(static=scenario.undated_links),
        "defaults": Columns(),
        "aliases": Columns(),
    }
    known = {
        name: rows[rows["date"] <= last].sort_values("date", kind="stable", ignore_index=True)
        for name, rows in tables.items()
    }
    return Book(known, Schema(schema)), status


def first_feed_month(scenario: Scenario) -> int:
    return min(FEED_MONTH, scenario.months // 4)


def _decisions(loans: Rows, rng: np.random.Generator) -> pd.Series:
    """The credit officer looks at the overdraft, and refuses every firm in default."""
    count = len(loans["firm"])
    declined = rng.random(count) < expit(0.5 * loans["conduct"][:, OVERDRAFT] - 2.1)
    codes = np.select([declined | loans["in_default"], rng.random(count) < WITHDRAWN_SHARE], [1, 2])
    return pd.Series(words([DRAWN, "declined", "withdrawn"], codes))


def _reported(defaults: Rows, firms: pd.Series) -> pd.DataFrame:
    """A row when the lender hears of a default, and another on the day of its cure."""
    began = pd.Series(defaults["date"])
    rows = pd.DataFrame({"firm_id": firms, "default_date": began, "date": began + _days(defaults["delay"])})
    cure = began + _days(defaults["lasts"])
    return pd.concat([rows, rows.assign(date=cure, cure_date=cure)[defaults["lasts"] > 0]])


def _restated(firms: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    months = firms["date"].to_numpy().astype("datetime64[M]")
    firms = firms.copy()
    firms.insert(2, "period_end", ((months - 1).astype("datetime64[D]") - 1).astype("datetime64[ns]"))
    again = firms[rng.random(len(firms)) < RESTATED_SHARE]
    again = again.assign(
        date=again["date"] + _days(rng.integers(*RESTATED_AFTER_DAYS, size=len(again))),
        leverage=(again["leverage"] * rng.lognormal(0.1, 0.2, len(again))).round(3),
        profit_margin=(again["profit_margin"] + rng.normal(-0.01, 0.02, len(again))).round(4),
    )
    still_filing = again["date"] <= again["firm_id"].map(firms.groupby("firm_id")["date"].max())
    return pd.concat([firms, again[still_filing]])


def _by_account(
    firms: pd.DataFrame, payments: pd.DataFrame, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The aliases, and the payments between account numbers, with sweeps between a firm's own two."""
    customers = firms.drop_duplicates("firm_id", ignore_index=True)[["firm_id", "date"]]
    count = len(customers)
    has_two = rng.random(count) < SECOND_ACCOUNT_SHARE
    # A customer's first account, then its second.
    numbers = pd.Series(10_000_000 + rng.permutation(2 * count)).astype(TEXT).radd("AC").array
    late = rng.integers(LATE_ALIAS_DAYS, size=2 * count) * (rng.random(2 * count) < LATE_ALIAS_SHARE)
    aliases = pd.concat([customers, customers], ignore_index=True)
    aliases.insert(0, "alias_id", numbers)
    aliases["date"] += _days(late)

    customer, ends = {}, {}
    for end in ("payer_id", "payee_id"):
        codes, ids = pd.factorize(payments[end])
        at = customer[end] = pd.Index(customers["firm_id"]).get_indexer(ids)[codes]
        second = has_two[at] & (rng.random(len(at)) < 0.5)
        ends[end] = payments[end].where(at < 0, numbers.take(at + count * second))
    payer = customer["payer_id"]
    swept = (payer >= 0) & has_two[payer] & (rng.random(len(payer)) < SWEEP_SHARE)
    sweeps = payments[swept].assign(
        payer_id=numbers.take(payer[swept] + count),
        payee_id=numbers.take(payer[swept]),
        amount=(payments["amount"][swept] * rng.uniform(2, 10, swept.sum())).round(-2) + 100,
    )
    return aliases[np.append(np.ones(count, bool), has_two)], pd.concat([payments.assign(**ends), sweeps])


def _declared(links: pd.DataFrame, applications: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    """A new customer's first owners come on the form of its first application."""
    first = applications.drop_duplicates("firm_id").set_index("firm_id")
    form = first[["application_id", "date"]].reindex(links["target_id"]).set_axis(links.index)
    founded = links["date"] == form["date"].to_numpy().astype("datetime64[M]")
    declared = founded & (links["date"] > scenario.first_day(0)) & ~(links["end_date"] < form["date"])
    links = links.assign(
        date=links["date"].mask(declared, form["date"]), application_id=form["application_id"].where(declared)
    )
    if not scenario.undated_links:
        return links
    return links.assign(date=links["date"].where(declared, STATIC_DATE))[declared | links["end_date"].isna()]


def _days(counts: np.ndarray) -> np.ndarray:
    return counts.astype("timedelta64[D]")
