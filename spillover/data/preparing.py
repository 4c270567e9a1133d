"""What the settings and contracts do to a table's rows: which are left out, and when each counts as learned."""

from dataclasses import replace

import numpy as np
import pandas as pd

from spillover.core.settings.tables import PaymentSettings
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, count
from spillover.data.reading.outcomes import date_bad_loans
from spillover.data.reading.transfers import apply_signs
from spillover.data.tables import STATIC_DATE


def prepare(delivery: Delivery, findings: list[Finding]) -> Delivery:
    """Ready for the contract's checks: every row has a `date`, as yet without its lag."""
    if isinstance(delivery.settings, PaymentSettings):
        return _without_zeros(apply_signs(delivery, delivery.settings, findings), findings)
    if delivery.name == "applications" and {"default", "default_date"} <= set(delivery.rows):
        return date_bad_loans(delivery, findings)
    if delivery.settings.is_static:
        return _always_held(delivery, findings)
    if delivery.name == "firms" and "date" not in delivery.rows:
        return _dated(delivery, delivery.rows["period_end"])
    if delivery.name == "defaults":
        delivery = _learned_by(delivery, findings)
    if delivery.name in ("defaults", "aliases"):
        return delivery.without(delivery.rows.duplicated().to_numpy(), "repeats another row")
    return delivery


def add_lag(delivery: Delivery) -> None:
    if days := delivery.settings.lag:
        rows = delivery.rows
        rows["date"] = rows["date"].where(declared(rows), rows["date"] + pd.Timedelta(days=days))


def declared(rows: pd.DataFrame) -> np.ndarray:
    """Marks the links that came on an application's form. They keep their own date, whatever the settings."""
    return (
        rows["application_id"].notna().to_numpy() if "application_id" in rows else np.zeros(len(rows), bool)
    )


def _dated(delivery: Delivery, dates: pd.Series) -> Delivery:
    rows = delivery.rows.assign(date=dates)
    ours = [name for name in delivery.contract.columns if name in rows]
    return replace(delivery, rows=rows[[*ours, *rows.columns.drop(ours)]].copy())


def _always_held(extract: Delivery, findings: list[Finding]) -> Delivery:
    dates = extract.rows.get("date", pd.Series(pd.NaT, extract.rows.index, "datetime64[ns]"))
    stored = ~declared(extract.rows)
    if (days := dates[stored].nunique()) > 1:
        problem = f"it has {days:,} different dates, which `static = true` sets aside."
        remedy = "If they are the days on which you learned the rows, remove `static`."
        findings.append(Finding(extract.name, "dates_unused", problem, remedy, "date", stops=False))
    return _dated(extract, dates.mask(stored, STATIC_DATE))


def _learned_by(defaults: Delivery, findings: list[Finding]) -> Delivery:
    happened = defaults.rows["default_date"]
    learned = defaults.rows.get("date", happened)
    if (early := (learned < happened).to_numpy()).any():
        problem = f"a default that was learned before it happened, in {count(early.sum())}."
        remedy = "It counts as learned on its `default_date`. Check that the two columns are not swapped."
        findings.append(
            Finding("defaults", "learned_early", problem, remedy, "date", False, defaults.cite(early))
        )
    return _dated(defaults, learned.where(learned > happened, happened))


def _without_zeros(payments: Delivery, findings: list[Finding]) -> Delivery:
    zero = (payments.rows["amount"] == 0).to_numpy()
    if zero.any():
        problem = f"an amount of zero, in {count(zero.sum())}."
        remedy = "They are left out, as they show no trade."
        findings.append(Finding("payments", "zero", problem, remedy, "amount", False, payments.cite(zero)))
    return payments.without(zero, "amount of zero")
