"""Months that did not come, or came again under new dates."""

from collections.abc import Iterator, Mapping
from datetime import date
from itertools import groupby

import pandas as pd

from spillover.data.coverage.cadence import STEADY_MONTHS, STEADY_ROWS
from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.ordering import is_month
from spillover.data.storage.tables import StoredTable


def resent_months(payments: DeliveredTable) -> Iterator[Finding]:
    """A feed that stalled may send its last month again under new dates."""
    last = ""
    for month, span in payments.months.items():
        if (amounts := payments.summary(span).amounts) and amounts == last:
            yield Finding(
                payments.name,
                "month_resent",
                f"{month} has the same {span.stop - span.start:,} amounts as the month before it.",
                "Check that the feed did not send an old month again.",
                "amount",
                stops=False,
                rows=payments.cite(span),
            )
        last = amounts


def missing_months(delivery: DeliveredTable, accepted: StoredTable | None) -> Iterator[Finding]:
    """A gap stops the run when it is new. One that the first delivery had only warns.

    `accepted` is the table of the last accepted book.
    """

    def sizes(table: StoredTable) -> dict[str, int]:
        return table.month_end_sizes(delivery.as_of, delivery.settings.lag or 0) or table.sizes(
            delivery.as_of
        )

    counts, earlier = monthly_counts(sizes(delivery.stored)), sizes(accepted) if accepted else {}
    known = set(_gaps(monthly_counts(earlier))) if earlier else set()
    for first, last in _gaps(counts):
        months = str(first) if first == last else f"{first} to {last}"
        yield Finding(
            delivery.name,
            "month_missing",
            f"no rows in {months}, while the month before has {counts[first - 1]:,}.",
            "Add the missing rows.",
            "date",
            stops=bool(earlier) and (first, last) not in known,
            key=f"month_missing:{first}",
        )
    around = pd.concat([counts.shift(1), counts.shift(-1)], axis=1).min(axis=1, skipna=False)
    for month in counts.index[(counts > 0) & (around >= 100) & (counts < around / 4)]:
        problem = (
            f"{month} has {count(counts[month])}, and the months around it have {around[month]:,.0f} or more."
        )
        yield Finding(
            delivery.name, "month_thin", problem, "Check that all of it was delivered.", "date", False
        )


def future_rows(delivery: DeliveredTable, today: pd.Timestamp) -> Iterator[Finding]:
    for name in ("date", "default_date"):
        limit = today + pd.Timedelta(days=delivery.settings.lag or 0) if name == "date" else today
        if name in delivery and max(delivery.statistics[name].days, default=date.min) > limit.date():
            late = (delivery.read([name])[name] > limit).to_numpy()
            problem = f"a date after today, in {count(late.sum())}."
            remedy = "It stays hidden until that day. Check that the year is right."
            yield Finding(
                delivery.name, "future_date", problem, remedy, name, False, delivery.cite(late, [name])
            )


def monthly_counts(sizes: Mapping[str, int]) -> pd.Series:
    """The rows in every month from the first to the last."""
    sizes = {month: size for month, size in sizes.items() if is_month(month)}
    if not sizes:
        return pd.Series([], index=pd.PeriodIndex([], freq="M"), dtype=int)
    months = pd.period_range(min(sizes), max(sizes), freq="M")
    return pd.Series([sizes.get(str(month), 0) for month in months], index=months)


def _last_full(counts: pd.Series) -> pd.Period | None:
    """A few stray rows with a late date do not make a month."""
    full = counts[counts >= counts[counts > 0].tail(24).quantile(0.75) / 4]
    return full.index[-1] if len(full) else None


def _due(counts: pd.Series, month: pd.Period) -> bool:
    """Whether the months before lead one to expect rows in this one. A quiet season comes every year."""
    before = counts.reindex(pd.period_range(end=month - 1, periods=STEADY_MONTHS), fill_value=0)
    return bool((before >= STEADY_ROWS).all()) and counts.get(month - 12, STEADY_ROWS) > 0


def _gaps(counts: pd.Series) -> Iterator[tuple[pd.Period, pd.Period]]:
    inside = counts[: _last_full(counts)]
    for empty, run in groupby(inside.items(), key=lambda item: item[1] == 0):
        months = [month for month, _ in run]
        if empty and _due(counts, months[0]):
            yield months[0], months[-1]
