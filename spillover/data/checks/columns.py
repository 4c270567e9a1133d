"""Columns that went empty, changed units, vanished, or spell one code in several ways."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.core.contracts import squashed
from spillover.data.delivery import Delivery
from spillover.data.findings import Finding, count, setting
from spillover.data.ordering import month_slices
from spillover.data.reading.headers import names_of
from spillover.data.versions import Stored

PERIOD_ROWS = 30
# Cents, thousands and percentages are 100 or 1,000 times out. No economy moves a whole column this far.
UNIT_FACTOR = 40
# A sample of this size places a column's quartiles far more closely than `UNIT_FACTOR` needs.
SIZE_ROWS = 2000


def periods(rows: pd.DataFrame) -> list[tuple[str, slice]]:
    """Runs of whole months with enough rows to judge, each under its first month, oldest first."""
    found, end = [], len(rows)
    for month, span in reversed(month_slices(rows).items()):
        if end - span.start >= PERIOD_ROWS:
            found.append((month, slice(span.start, end)))
            end = span.start
    return found[::-1]


def changed_units(delivery: Delivery, earlier: pd.DataFrame | None) -> Iterator[Finding]:
    """Columns whose values jumped by `UNIT_FACTOR`. `earlier` is the last period of the accepted book."""
    spans = periods(delivery.rows)
    ours = [name for name in ("amount",) if name in delivery.contract.columns]
    for name in [*ours, *delivery.columns.numbers]:
        values = delivery.rows[name].to_numpy()
        # Without dates, the only earlier period is the last delivery.
        undated = "date" not in delivery.rows or delivery.columns.static
        undated = undated and earlier is not None and name in earlier.select_dtypes(float)
        delivered = _size(earlier[name].to_numpy()) if earlier is not None and undated else None
        history = [] if delivered is None else [delivered]
        for month, span in spans:
            if (size := _size(values[span])) is None:
                continue
            # Two periods back as well, since the change may fall inside a period.
            for before in history[-2:]:
                if (size / before >= UNIT_FACTOR).all() or (before / size >= UNIT_FACTOR).all():
                    yield Finding(
                        delivery.name,
                        "units_changed",
                        f"its typical size goes from {before[1]:,.6g} to {size[1]:,.6g}"
                        f"{'' if undated else f' in {month}'}, as if its units had changed.",
                        "Export it in one unit throughout.",
                        name,
                        rows=delivery.cite(span, [name]),
                        key=f"units_changed:{name}:{month}",
                    )
                    history = []
                    break
            history.append(size)


def _size(values: np.ndarray) -> np.ndarray | None:
    sizes = np.abs(values[np.abs(values) > 0])
    sizes = sizes[:: len(sizes) // SIZE_ROWS + 1]
    return np.quantile(sizes, [0.25, 0.5, 0.75]) if len(sizes) >= 20 else None


def emptied(delivery: Delivery, earlier: pd.DataFrame | None) -> Iterator[Finding]:
    """A column that empties stops the run, unless it was so in the first delivery or the last accepted one."""
    spans = periods(delivery.rows)
    for name in delivery.columns.features:
        present = delivery.rows[name].notna().to_numpy()
        was_filled = earlier is not None and name in earlier and bool(earlier[name].notna().mean() > 0.02)
        shares = [present[span].mean() for _, span in spans]
        quiet = next((i for i, share in enumerate(reversed(shares)) if share > 0.02), len(shares))
        if not present.any():
            month, problem, span = "all", "it has no values.", slice(0, len(present))
        elif 0 < quiet < len(shares) and (usual := np.mean(shares[:-quiet][-3:])) >= 0.5:
            month, span = spans[-quiet][0], slice(spans[-quiet][1].start, len(present))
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


def vanished(delivery: Delivery, previous: Stored) -> Iterator[Finding]:
    columns = delivery.columns
    accounted = {*delivery.rows, *columns.ignored, *names_of(delivery.settings.ignore)}
    if delivery.numbered and "application_id" not in names_of(delivery.settings.ignore):
        accounted.remove("application_id")
    # An optional column counts too: with its header renamed, a book would quietly lose its dates or its firms.
    had = set(previous.tables[delivery.name].layout) - {
        "default",
        "default_date",
        "booked",
        *previous.schema.of(delivery.name).protected,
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


def misspelt_codes(delivery: Delivery) -> Iterator[Finding]:
    protected = [name for name, kind in delivery.columns.protected.items() if kind == "category"]
    for name in [*delivery.columns.categories, *protected, *({"relation"} & set(delivery.contract.columns))]:
        counts = delivery.rows[name].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        codes = counts.index.to_series()
        plain = codes.map(lambda code: (code[:1] == "-", squashed(code).rstrip(".")))
        if len(rarer := codes[plain.duplicated()]):
            odd = delivery.rows[name].isin(rarer).to_numpy()
            usual = codes[plain.map(plain[rarer.iloc[0]].__eq__)].iloc[0]
            yield Finding(
                delivery.name,
                "code_spelling",
                f"codes that differ only in case, spacing or a period, such as {rarer.iloc[0][:40]!r} and "
                f"{usual[:40]!r}, in {count(odd.sum())}.",
                "They count as different codes. If they are the same, spell them alike.",
                name,
                stops=False,
                rows=delivery.cite(odd, [name]),
            )


def _ignoring(delivery: Delivery, name: str) -> str:
    return setting("ignore", [*delivery.settings.ignore, name], delivery.name)
