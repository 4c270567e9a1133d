"""Ids that do not match across tables, which would turn customers into strangers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from spillover.core.contracts import is_firm_feed
from spillover.data.checks.columns import periods
from spillover.data.checks.owners import clashing_numbers
from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.parties import Parties


def check_ids(deliveries: dict[str, DeliveredTable], parties: Parties) -> Iterator[Finding]:
    """`parties` is of the whole book, of which these deliveries are the first rows."""
    parties = parties.head({name: len(delivery) for name, delivery in deliveries.items()})
    applications = deliveries["applications"]
    if len(deliveries) > 1 and not {"firm_id", "date"} <= set(applications.statistics):
        problem = (
            "without both `firm_id` and `date`, an application cannot look anything up in the other tables."
        )
        remedy = "Name those columns in `columns` under [tables.applications]."
        yield Finding("applications", "no_lookup", problem, remedy, stops=False)
    if "firm_id" not in applications:
        return
    if "links" in deliveries:
        yield from clashing_numbers(deliveries["links"], parties)
    respelt = list(_respelt(deliveries, parties))
    yield from respelt
    feeds = list(filter(is_firm_feed, deliveries))
    for name, delivery in deliveries.items():
        # A lone feed is checked from the side of the applications.
        if feeds != [name] and not respelt and len(delivery):
            yield from _unmatched(delivery, parties)


def _respelt(deliveries: dict[str, DeliveredTable], parties: Parties) -> Iterator[Finding]:
    """Many ids that are another id but for leading zeros or case, as after a trip through a spreadsheet."""
    if len(pc.utf8_ltrim(pc.utf8_lower(parties.ids), "0").unique()) == len(parties.ids):
        return
    # Two spellings that an alias joins are one firm.
    counts = np.zeros(len(parties.ids), int)
    for column in (column for table in parties.resolved.values() for column in table.values()):
        np.add.at(counts, column, 1)
    table = pd.DataFrame({"id": pd.arrays.ArrowStringArray(parties.ids), "rows": counts})
    table["alias"] = table.index.isin(parties.aliases)
    table = table[(counts > 0) | table["alias"]].sort_values(
        ["alias", "rows", "id"], ascending=[False, False, True]
    )
    ids, used = table["id"], table["rows"] > 0
    plain = ids.str.lower().str.lstrip("0")
    rarer = np.zeros(len(counts), bool)
    # An unknown id that resembles an alias counts as respelt. A known firm's id that does is left alone.
    rarer[ids.index[plain.duplicated() & used]] = True
    rarer &= ~parties.known_to("aliases")
    rarer[ids.index[used][plain[used].duplicated()]] = True
    if rarer.sum() < 10:
        return
    for delivery in deliveries.values():
        for name, column in parties.resolved[delivery.name].items():
            if (odd := rarer[column]).any():
                first = column[odd.argmax()]
                example, usual = ids[first], ids[plain == plain[first]].iloc[0]
                months = [month for month, span in periods(delivery.months) if odd[span].mean() >= 0.05]
                yield Finding(
                    delivery.name,
                    "ids_respelt",
                    f"ids that differ from others only in leading zeros or case, such as {example!r} and "
                    f"{usual!r}, in {count(odd.sum())}. They would count as different firms.",
                    "Export ids as text, spelt the same way in every table and month.",
                    name,
                    stops=bool(months),
                    rows=delivery.cite(odd, [name]),
                    key="ids_respelt",
                )


def _unmatched(delivery: DeliveredTable, parties: Parties) -> Iterator[Finding]:
    known, where = parties.known_to(delivery.name), " or ".join(parties.homes_of(delivery.name))
    if not known.any():
        return
    first = delivery.contract.parties[0]
    matched = {name: known[numbers] for name, numbers in parties.resolved[delivery.name].items()}
    either = np.logical_or.reduce(list(matched.values()))
    remedy = "Use the same ids in every table, or tie account numbers to firms in [tables.aliases]. Check `columns`."
    if not either.any():
        example = parties.ids[known.argmax()].as_py()
        problem = f"none of its {count(len(either))} names a firm that is in {where}, whose ids are like {example!r}."
        rows = delivery.cite(slice(None))
        yield Finding(
            delivery.name,
            "ids_unmatched",
            problem,
            remedy,
            first,
            len(either) >= 10,
            rows,
            "ids_unmatched",
        )
        return
    # Which end of a link is the firm depends on the relation, and the mix of relations may change.
    for name, found in ({first: either} if delivery.name == "links" else matched).items():
        before: list[float] = []
        for month, span in periods(delivery.months):
            share, usual = found[span].mean(), np.median(before[-3:] or [0])
            if usual >= 0.3 and share < usual / 10:
                yield Finding(
                    delivery.name,
                    "ids_unmatched",
                    f"{share:.0%} of its rows name a firm that is in {where} from {month}, against {usual:.0%} before.",
                    remedy,
                    name,
                    # New customers may apply before their first statement arrives.
                    stops=delivery.name != "applications",
                    rows=delivery.cite(span.start + np.flatnonzero(~found[span]), [name]),
                    key=f"ids_unmatched:{month}",
                )
                before = []
            before.append(share)
