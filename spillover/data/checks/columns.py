"""Columns that went empty, vanished, or spell one code in several ways."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from spillover.core.contracts import squashed
from spillover.data import limits
from spillover.data.findings import Finding, count, setting
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.reading.headers import names_of
from spillover.data.storage.tables import StoredBook

PERIOD_ROWS = 30


def periods(months: Mapping[str, slice]) -> list[tuple[str, slice]]:
    """Runs of whole months with enough rows to judge, each under its first month, oldest first."""
    found, end = [], max((span.stop for span in months.values()), default=0)
    for month, span in reversed(list(months.items())):
        if end - span.start >= PERIOD_ROWS:
            found.append((month, slice(span.start, end)))
            end = span.start
    return found[::-1]


def emptied(delivery: DeliveredTable, earlier: pd.DataFrame | None) -> Iterator[Finding]:
    """A column that empties stops the run, unless it was so in the first delivery or the last accepted one."""
    spans = periods(delivery.months)
    for name in [*measured(delivery), *delivery.columns.features]:
        was_filled = earlier is not None and name in earlier and bool(earlier[name].notna().mean() > 0.02)
        shares = [delivery.summary(span).filled[name] / (span.stop - span.start) for _, span in spans]
        quiet = next((i for i, share in enumerate(reversed(shares)) if share > 0.02), len(shares))
        if not any(delivery.summary(span).filled[name] for span in delivery.months.values()):
            month, problem, span = "all", "it has no values.", slice(0, len(delivery))
        elif 0 < quiet < len(shares) and (usual := np.mean(shares[:-quiet][-3:])) >= 0.5:
            month, span = spans[-quiet][0], slice(spans[-quiet][1].start, len(delivery))
            problem = f"it is blank from {month} on, and was {usual:.0%} filled before."
        else:
            continue
        yield Finding(
            delivery.name,
            "column_empty",
            problem,
            f"Export it again or, if it is gone for good, set {_ignoring(delivery, name)}.",
            name,
            stops=was_filled,
            rows=delivery.cite(span, [name]) if was_filled or month != "all" else pd.DataFrame(),
            key=f"column_empty:{name}:{month}",
        )


def vanished(delivery: DeliveredTable, previous: StoredBook) -> Iterator[Finding]:
    columns = delivery.columns
    accounted = {*delivery.statistics, *columns.ignored, *names_of(delivery.settings.ignore)}
    if delivery.numbered and "application_id" not in names_of(delivery.settings.ignore):
        accounted.remove("application_id")
    # An optional column counts too: with its header renamed, a book would quietly lose its dates or its firms.
    had = set(previous.tables[delivery.name].layout) - {
        "default",
        "default_date",
        "booked",
        *previous.schema.of(delivery.name).protected,
        previous.schema.of(delivery.name).benchmark,
    }
    if not previous.schema.has_application_ids:
        had.discard("application_id")
    for name in sorted(had - accounted):
        yield Finding(
            delivery.name,
            "column_gone",
            "the last accepted book had it, and this delivery does not.",
            f"Export it under its old name or, if it is gone for good, set {_ignoring(delivery, name)}.",
            name,
        )


def misspelt_codes(delivery: DeliveredTable) -> Iterator[Finding]:
    protected = [name for name, kind in delivery.columns.protected.items() if kind == "category"]
    ours = [
        name for name, kind in delivery.contract.columns.items() if kind == "category" and name in delivery
    ]
    for name in [*delivery.columns.categories, *protected, *ours]:
        codes = pd.Series(delivery.statistics[name].commonest, dtype=object)
        plain = codes.map(lambda code: (code[:1] == "-", squashed(code).rstrip(".")))
        rarer = codes[plain.duplicated()]
        if len(rarer) and (odd := delivery.read([name])[name].isin(rarer).to_numpy()).any():
            usual = codes[plain.map(plain[rarer.index[0]].__eq__)].iloc[0]
            yield Finding(
                delivery.name,
                "code_spelling",
                f"codes that differ only in case, spacing or a period, such as {rarer.iloc[0][:40]!r} and "
                f"{usual[:40]!r}, in {count(odd.sum())}.",
                "They may count as different codes. If they are the same, spell them alike.",
                name,
                stops=False,
                rows=delivery.cite(odd, [name]),
            )


def too_many_categories(delivery: DeliveredTable) -> Iterator[Finding]:
    for column, summary in delivery.statistics.items():
        most = limits.RELATIONS if (delivery.name, column) == ("links", "relation") else limits.CATEGORIES
        most = limits.CODES if delivery.name in ("transactions", "exposures") else most
        if len(summary.codes) > most:
            problem = f"{len(summary.codes):,} different values is over the limit of {most:,}."
            remedy = "Use coarser codes, or list a feature in `ignore`."
            yield Finding(delivery.name, "too_many_categories", problem, remedy, column)


def measured(delivery: DeliveredTable) -> list[str]:
    return [name for name in delivery.contract.measured if name in delivery]


def _ignoring(delivery: DeliveredTable, name: str) -> str:
    return setting("ignore", [*delivery.settings.ignore, name], delivery.name)
