"""What the settings and contracts do to a table's rows: which are left out, and when each counts as learned."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from spillover.core.contracts import is_firm_feed
from spillover.core.settings.table import TableSettings
from spillover.core.settings.tables import PaymentSettings, TransactionSettings
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, count
from spillover.data.reading.directions import signed_amounts
from spillover.data.reading.outcomes import date_bad_loans
from spillover.data.reading.transfers import apply_signs
from spillover.data.tables import STATIC_DATE


def prepare(delivery: Delivery, findings: list[Finding], earlier: pd.DataFrame | None = None) -> Delivery:
    """Ready for the contract's checks: every row has a `date`, as yet without its lag.

    The delivery has whole months. `earlier` has the rows of the month before them, where `looks_back`.
    """
    if isinstance(delivery.settings, PaymentSettings):
        return _without_zeros(apply_signs(delivery, delivery.settings, findings, earlier), findings)
    if isinstance(delivery.settings, TransactionSettings):
        months = np.asarray(final_dates(delivery)).astype("datetime64[M]")
        return signed_amounts(delivery, delivery.settings, months, findings)
    if delivery.name == "applications" and {"default", "default_date"} <= set(delivery.rows):
        return date_bad_loans(delivery, findings)
    if delivery.settings.is_static:
        findings += _unused_dates(delivery)
    elif delivery.name == "defaults":
        findings += _learned_early(delivery)
    if (dates := _dates(delivery)) is not None and not dates.equals(delivery.rows.get("date")):
        rows = delivery.rows.assign(date=dates)
        ours = [name for name in delivery.contract.columns if name in rows]
        delivery = replace(delivery, rows=rows[[*ours, *rows.columns.drop(ours)]].copy())
    if delivery.name in ("defaults", "aliases"):
        return delivery.without(delivery.rows.duplicated().to_numpy(), "repeats another row")
    return delivery


def looks_back(settings: TableSettings) -> bool:
    """Whether a month's rows depend on the month before, as when a transfer's legs lie on both sides of its start."""
    return isinstance(settings, PaymentSettings) and settings.negative_amounts in ("reverse", "absolute")


def final_dates(delivery: Delivery) -> pd.Series | None:
    """The `date` that each row will have in the book, whether or not it is prepared yet. None where there is none."""
    dates, days = _dates(delivery), delivery.settings.lag
    if dates is None or not days:
        return dates
    return dates.where(declared(delivery.rows), dates + pd.Timedelta(days=days))


def add_lag(delivery: Delivery) -> None:
    if delivery.settings.lag:
        delivery.rows["date"] = final_dates(delivery)


def declared(rows: pd.DataFrame) -> np.ndarray:
    """Marks the links that came on an application's form. They keep their own date, whatever the settings."""
    return (
        rows["application_id"].notna().to_numpy() if "application_id" in rows else np.zeros(len(rows), bool)
    )


def _dates(delivery: Delivery) -> pd.Series | None:
    rows = delivery.rows
    if delivery.settings.is_static:
        return rows.get("date", pd.Series(pd.NaT, rows.index, "datetime64[ns]")).where(
            declared(rows), STATIC_DATE
        )
    if delivery.name == "defaults":
        learned = rows.get("date", rows["default_date"])
        return learned.where(learned > rows["default_date"], rows["default_date"])
    return rows.get("date", rows.get("period_end") if is_firm_feed(delivery.name) else None)


def _unused_dates(extract: Delivery) -> Iterator[Finding]:
    rows = extract.rows
    if "date" in rows and (days := rows["date"][~declared(rows)].nunique()) > 1:
        problem = f"it has {days:,} different dates, which `static = true` sets aside."
        remedy = "If they are the days on which you learned the rows, remove `static`."
        yield Finding(extract.name, "dates_unused", problem, remedy, "date", stops=False)


def _learned_early(defaults: Delivery) -> Iterator[Finding]:
    rows = defaults.rows
    if "date" in rows and (early := (rows["date"] < rows["default_date"]).to_numpy()).any():
        problem = f"a default that was learned before it happened, in {count(early.sum())}."
        remedy = "It counts as learned on its `default_date`. Check that the two columns are not swapped."
        yield Finding("defaults", "learned_early", problem, remedy, "date", False, defaults.cite(early))


def _without_zeros(payments: Delivery, findings: list[Finding]) -> Delivery:
    zero = (payments.rows["amount"] == 0).to_numpy()
    if zero.any():
        problem = f"an amount of zero, in {count(zero.sum())}."
        remedy = "They are left out, as they show no trade."
        findings.append(Finding("payments", "zero", problem, remedy, "amount", False, payments.cite(zero)))
    return payments.without(zero, "amount of zero")
