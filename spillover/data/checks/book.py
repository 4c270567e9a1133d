"""Runs the checks that look beyond single rows, once every table has met its contract."""

from collections.abc import Iterator
from datetime import date

import pandas as pd

from spillover.core.contracts import section_of
from spillover.core.threads import side_by_side
from spillover.data.checks import columns, months, units
from spillover.data.checks.bank import declared_links
from spillover.data.checks.history import LASTING, rewritten
from spillover.data.checks.ids import check_ids
from spillover.data.checks.repeats import repeated_rows
from spillover.data.findings import Finding
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.ordering import spans_of
from spillover.data.parties import Parties
from spillover.data.storage.tables import StoredBook, StoredTable
from spillover.data.tables import MONEY_TABLES


def check_book(
    deliveries: dict[str, DeliveredTable],
    parties: Parties,
    previous: StoredBook | None,
    as_of: date,
    horizon_months: int,
) -> Iterator[Finding]:
    visible = {name: delivery.before(as_of) for name, delivery in deliveries.items()}
    accepted = previous.tables if previous else {}
    # A run for an old month is compared with the same months of the accepted book.
    earlier = {name: table.sizes(as_of) for name, table in accepted.items()}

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
        if not len(delivery):
            return
        yield from repeated_rows(delivery)
        yield from months.missing_months(delivery, accepted.get(name))
        if name in MONEY_TABLES:
            yield from months.resent_months(delivery)
        latest = _latest_period(accepted[name], earlier[name]) if earlier.get(name) else None
        yield from columns.emptied(delivery, latest)
        yield from units.changed_units(delivery, latest)
        yield from columns.misspelt_codes(delivery)

    checks = [*map(check_table, visible), check_ids(visible, parties)]
    if "links" in deliveries:
        checks.insert(-1, declared_links(deliveries["links"], deliveries["applications"], parties))
    for found in side_by_side(list, checks):
        yield from found
    for name in sorted(accepted.keys() - deliveries.keys()):
        problem = f"the last accepted book had {section_of(name)}, and the settings no longer do."
        remedy = "Models that read it will find nothing."
        if name in LASTING:
            remedy = "Restore it, or firms in default may get ordinary PDs."
        yield Finding(
            "applications", "table_gone", problem, remedy, stops=name in LASTING, key=f"table_gone:{name}"
        )


def _latest_period(table: StoredTable, sizes: dict[str, int]) -> pd.DataFrame:
    """The rows of the last period among these months, or all of them if they are too few for one."""
    first = next((month for month, _ in columns.periods(spans_of(sizes))[-1:]), "")
    months = [month for month in sizes if month >= first]
    return table.read(months=months).iloc[: sum(sizes[month] for month in months)]
