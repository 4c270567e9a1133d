"""Ids that do not match across tables, which would turn customers into strangers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from book.checks.columns import periods
from book.delivery import Delivery
from book.findings import Finding, count
from book.tables import TEXT


def check_ids(deliveries: dict[str, Delivery]) -> Iterator[Finding]:
    applications = deliveries["applications"]
    if len(deliveries) > 1 and not {"firm_id", "date"} <= set(applications.rows):
        problem = (
            "without both `firm_id` and `date`, an application cannot look anything up in the other tables."
        )
        remedy = "Name those columns in `columns` under [tables.applications]."
        yield Finding("applications", "no_lookup", problem, remedy, stops=False)
    if "firm_id" not in applications.rows:
        return
    counts = {name: _counts(delivery) for name, delivery in deliveries.items()}
    respelt = list(_respelt(deliveries, counts))
    yield from respelt
    for name, delivery in deliveries.items():
        others = [other for other in ("applications", "firms") if other != name and other in deliveries]
        if others and name != "firms" and not respelt and len(delivery.rows):
            known = pd.concat([counts[other] for other in others]).index.unique()
            yield from _unmatched(delivery, known, " or ".join(others)) if len(known) else ()


def _counts(delivery: Delivery) -> pd.Series:
    """How often each id occurs."""
    return _total([delivery.rows[name].value_counts(sort=False) for name in delivery.contract.parties])


def _total(counts: list[pd.Series]) -> pd.Series:
    return pd.concat(counts).groupby(level=0).sum()


def _among(ids: pd.Series, known: pd.Index) -> np.ndarray:
    # Pandas would pass the known ids through Python one by one.
    return np.asarray(pc.is_in(pa.array(ids), pa.array(known.astype(TEXT).array)))


def _respelt(deliveries: dict[str, Delivery], counts: dict[str, pd.Series]) -> Iterator[Finding]:
    """Many ids that are another id but for leading zeros or case, as after a trip through a spreadsheet."""
    ids = (
        _total(list(counts.values()))
        .sort_values(ascending=False, kind="stable")
        .index.to_series()
        .astype(TEXT)
    )
    plain = ids.str.lower().str.lstrip("0")
    rarer = ids[plain.duplicated()]
    if len(rarer) < 10:
        return
    for delivery in deliveries.values():
        for name in delivery.contract.parties:
            odd = _among(delivery.rows[name], pd.Index(rarer))
            if odd.any():
                example = delivery.rows[name].iloc[odd.argmax()]
                usual = ids[plain == plain[example]].iloc[0]
                months = [month for month, span in periods(delivery.rows) if odd[span].mean() >= 0.05]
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


def _unmatched(delivery: Delivery, known: pd.Index, where: str) -> Iterator[Finding]:
    parties = delivery.contract.parties
    matched = {name: _among(delivery.rows[name], known) for name in parties}
    either = np.logical_or.reduce(list(matched.values()))
    remedy = "Use the same ids in every table, and check `columns`."
    if not either.any():
        problem = f"none of its {count(len(either))} names a firm that is in {where}, whose ids are like {known[0]!r}."
        rows = delivery.cite(slice(None))
        yield Finding(
            delivery.name,
            "ids_unmatched",
            problem,
            remedy,
            parties[0],
            len(either) >= 10,
            rows,
            "ids_unmatched",
        )
        return
    # Which end of a link is the firm depends on the relation, and the mix of relations may change.
    for name, found in ({parties[0]: either} if delivery.name == "links" else matched).items():
        before: list[float] = []
        for month, span in periods(delivery.rows):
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
