"""Runs the checks that look beyond single rows, once every table has met its contract."""

from collections.abc import Iterator
from datetime import date

import pandas as pd

from spillover.core.threads import side_by_side
from spillover.data.checks import columns, months
from spillover.data.checks.bank import declared_links
from spillover.data.checks.history import LASTING, rewritten
from spillover.data.checks.ids import check_ids
from spillover.data.checks.leaks import check_leaks
from spillover.data.checks.repeats import repeated_rows
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding
from spillover.data.ordering import month_slices, rows_before
from spillover.data.parties import Parties
from spillover.data.versions import Stored, StoredTable


def check_book(
    deliveries: dict[str, Delivery],
    parties: Parties,
    previous: Stored | None,
    as_of: date,
    horizon_months: int,
) -> Iterator[Finding]:
    visible = {name: delivery.before(as_of) for name, delivery in deliveries.items()}
    accepted = previous.tables if previous else {}
    earlier = {name: dates for name, table in accepted.items() if (dates := _dates(table, as_of)) is not None}

    def check_table(name: str) -> Iterator[Finding]:
        delivery = visible[name]
        yield from months.future_rows(deliveries[name], pd.Timestamp(max(as_of, date.today())))
        if previous and name in accepted:
            yield from columns.vanished(delivery, previous)
            # Each extract replaces the last.
            if not (delivery.columns.static or previous.schema.of(name).static):
                yield from rewritten(
                    deliveries[name],
                    accepted[name],
                    not previous.schema.has_application_ids,
                    horizon_months,
                    as_of,
                )
        if delivery.rows.empty:
            return
        yield from repeated_rows(delivery)
        yield from months.missing_months(delivery, earlier.get(name))
        if name == "payments":
            yield from months.resent_months(delivery)
        latest = _latest_period(accepted[name], earlier[name]) if name in earlier else None
        yield from columns.emptied(delivery, latest)
        yield from columns.changed_units(delivery, latest)
        yield from columns.misspelt_codes(delivery)

    checks = [
        *map(check_table, visible),
        check_ids(visible, parties),
        check_leaks(visible, parties, horizon_months),
    ]
    if "links" in deliveries:
        checks.insert(-2, declared_links(deliveries["links"], deliveries["applications"], parties))
    for found in side_by_side(list, checks):
        yield from found
    for name in sorted(accepted.keys() - deliveries.keys()):
        problem = f"the last accepted book had [tables.{name}], and the settings no longer do."
        remedy = "Models that read it will find nothing."
        if name in LASTING:
            remedy = "Restore it, or firms in default may get ordinary PDs."
        yield Finding(
            "applications", "table_gone", problem, remedy, stops=name in LASTING, key=f"table_gone:{name}"
        )


def _dates(table: StoredTable, as_of: date) -> pd.DataFrame | None:
    """A run for an old month is compared with the same months of the accepted book."""
    dates = table.read(["date"]) if "date" in table.layout else pd.DataFrame(index=range(table.size))
    return dates.iloc[:rows] if (rows := rows_before(dates, as_of)) else None


def _latest_period(table: StoredTable, dates: pd.DataFrame) -> pd.DataFrame:
    """The rows of the last period among `dates`, or all of them if they are too few for one."""
    dates = dates.iloc[next((span for _, span in columns.periods(dates)[-1:]), slice(None))]
    return table.read(months=month_slices(dates)).iloc[: len(dates)]
